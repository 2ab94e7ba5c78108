//! What runs learn from.

use surestep_sa::Schedule;

use crate::catalogue::Listed;
use crate::record::Record;
use crate::table::Table;

/// A step that gives a path another past, as a jump in a recording does. A past other than zeros at
/// the first step counts too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jump {
    /// The index of the step among those that are prepared.
    pub step: usize,
    /// The index of the path.
    pub path: usize,
}

/// Several paths of data, which take each step together.
pub trait Paths {
    /// Goes on by one to `most` steps, and says how many. Their data can be read until the next call.
    fn prepare(&mut self, most: usize) -> usize;

    /// A path's datum of `lag` steps before one of those, as far back as the rule looks.
    fn record(&self, step: usize, path: usize, lag: usize) -> Record;

    /// Where the records' rows are.
    fn table(&self) -> Table<'_>;

    /// The jumps among those steps. Each path's are in order.
    fn jumps(&self) -> &[Jump] {
        &[]
    }

    /// The same records as indices into a catalogue, which spares copying them.
    fn listed(&self) -> Option<Listed<'_>> {
        None
    }
}

/// The sizes of some consecutive steps.
#[derive(Clone, Copy, Debug)]
pub struct Sizes<'a> {
    /// By step and by schedule, and then [`PADDING`](Self::PADDING) more.
    pub values: &'a [f64],
    /// The distance between the sizes of two steps, which is 0 if they do not change.
    pub stride: usize,
}

impl Sizes<'_> {
    /// The numbers that are read past the last size, to fill a vector.
    pub const PADDING: usize = surestep_simd::LINE;

    /// The [`values`](Self::values) for the steps with these numbers, which count from 1.
    pub fn list(schedules: &[Schedule], numbers: impl Iterator<Item = u64>) -> Vec<f64> {
        let sizes = numbers.flat_map(|number| schedules.iter().map(move |own| own.step(number)));
        sizes.chain([0.0; Self::PADDING]).collect()
    }

    pub(crate) fn after(self, steps: usize) -> Self {
        Self {
            values: &self.values[steps * self.stride..],
            ..self
        }
    }
}
