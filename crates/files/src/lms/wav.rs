//! WAV files, whose channels stand for columns.

use std::io::BufReader;

use hound::{SampleFormat, WavReader};

use super::series::Series;
use crate::document::{Section, Value};
use crate::files::Input;
use crate::{Cause, Error, limits};

pub(super) fn read(section: &Section<'_>, file: Input) -> Result<Series, Error> {
    let place = file.place();
    let mut reader =
        WavReader::new(BufReader::new(file.bytes)).map_err(|error| place.error(error))?;
    let spec = reader.spec();
    let channels = usize::from(spec.channels);
    limits::SAMPLES.check(reader.duration() as usize, || place.clone())?;
    let mut chosen = vec![match section.get("input") {
        None if channels == 1 => 0,
        _ => channel(section.require("input")?, channels)?,
    }];
    chosen.extend(section.optional("desired", |value| channel(value, channels))?);
    let bits = spec.bits_per_sample;
    let full_scale = 2f64.powi(i32::from(bits) - 1);
    let (interleaved, note): (Box<dyn Iterator<Item = hound::Result<f64>>>, _) = match spec
        .sample_format
    {
        SampleFormat::Int => (
            Box::new(
                reader
                    .samples::<i32>()
                    .map(|sample| Ok(f64::from(sample?) / full_scale)),
            ),
            format!(
                "The {bits}-bit samples are divided by {full_scale}, to lie in [−1, 1]. Steps apply at that scale."
            ),
        ),
        SampleFormat::Float => (
            Box::new(reader.samples::<f32>().map(|sample| sample.map(f64::from))),
            "The samples are floats, whose full scale is [−1, 1]. Steps apply at that scale."
                .to_owned(),
        ),
    };
    let mut samples = [Vec::new(), Vec::new()];
    for (sample, at) in interleaved.zip((0..channels).cycle()) {
        let value = sample.map_err(|error| place.error(error))?;
        for (_, samples) in chosen
            .iter()
            .zip(&mut samples)
            .filter(|(channel, _)| **channel == at)
        {
            if !value.is_finite() {
                let index = vec![samples.len(), at];
                return Err(place.error(Cause::WrongEntry {
                    index,
                    expected: "a finite sample",
                    value,
                }));
            }
            samples.push(value);
        }
    }
    let [input, desired] = samples;
    let desired = (chosen.len() == 2).then_some(desired);
    Ok(Series {
        file: place.file,
        name: "x".to_owned(),
        input,
        desired,
        notes: vec![note],
    })
}

/// `"left"`, `"right"` or a number from 0.
fn channel(value: Value<'_>, channels: usize) -> Result<usize, Error> {
    let index = match value.as_text().map(str::to_lowercase).as_deref() {
        Some("left") => 0,
        Some("right") => 1,
        Some(other) => other
            .parse()
            .map_err(|_| value.wrong("\"left\", \"right\" or a channel's number, from 0"))?,
        None => usize::try_from(value.whole()?).unwrap_or(usize::MAX),
    };
    if index < channels {
        Ok(index)
    } else {
        Err(value.error(Cause::NoSuchChannel { index, channels }))
    }
}
