//! The key `log`: transitions in a table or a `.npz` archive, between states or rows of features.

mod actions;
mod archive;
mod features;
mod lookalikes;
mod marks;
mod names;
mod next;
mod record;
mod states;
mod status;
mod steps;

use surestep_formats::{Error, Format, Header, Key, Text, Value};
use surestep_problem::Problem;

use self::archive::Archive;
use self::record::Log;
use super::section::Section;

pub(super) fn load(section: &Section, file: &Key<Value>) -> Result<Problem, Error> {
    let columns = section.columns.as_deref().cloned().unwrap_or_default();
    let layout = features::FeatureColumns::of(section)?;
    let lacking = |header: &Header| match &layout {
        Some(layout) => layout.lacking(header, &columns),
        None => states::lacking(header, &columns),
    };
    let input = file.open()?;
    let mut log: Box<dyn Log> = match input.format {
        Format::Text | Format::Frame => Box::new(Text::new(input)?.with_header(lacking)?),
        Format::Npz => Box::new(Archive::open(input, &columns)?),
        _ => return Err(input.wrong_format("a table or a .npz archive")),
    };
    match &layout {
        Some(layout) => features::load(section, layout, log.as_mut(), &columns),
        None => states::load(section, log.as_mut(), &columns),
    }
}
