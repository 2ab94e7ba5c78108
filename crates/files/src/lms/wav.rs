//! WAV files, whose channels stand for columns.

use std::io::BufReader;

use hound::{SampleFormat, WavReader};

use super::keys::Keys;
use crate::domain::Domain;
use crate::error::Error;
use crate::input::Input;
use crate::keys::{Document, Key, Value};
use crate::{array, limits};

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(
        "this is not a whole WAV file of integer or 32-bit float samples ({0}); \
         from NumPy, save it with astype(\"float32\")"
    )]
    Wav(hound::Error),
    #[error("there is no channel {index}: the file has {channels}, counted from 0")]
    NoSuchChannel { index: usize, channels: usize },
}

/// The input and the desired output, and a note on their scale.
pub(super) fn read(
    document: &Document,
    keys: &Key<Keys>,
    file: Input,
) -> Result<([Vec<f64>; 2], String), Error> {
    let place = file.place();
    let mut reader = WavReader::new(BufReader::new(file.bytes))
        .map_err(|error| place.error(Cause::Wav(error)))?;
    let spec = reader.spec();
    let channels = usize::from(spec.channels);
    limits::SAMPLES.check(reader.duration() as usize, || place.clone())?;
    let mut chosen = vec![match keys.input {
        None if channels == 1 => 0,
        _ => channel(
            document,
            document.require(keys, "input", &keys.input)?,
            channels,
        )?,
    }];
    chosen.extend(
        keys.desired
            .as_ref()
            .map(|key| channel(document, key, channels))
            .transpose()?,
    );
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
        let value = sample.map_err(|error| place.error(Cause::Wav(error)))?;
        for (_, samples) in chosen
            .iter()
            .zip(&mut samples)
            .filter(|(channel, _)| **channel == at)
        {
            if !value.is_finite() {
                let index = vec![samples.len(), at];
                return Err(place.error(array::Cause::WrongEntry {
                    index,
                    expected: "a finite sample",
                    value,
                }));
            }
            samples.push(value);
        }
    }
    Ok((samples, note))
}

/// `"left"`, `"right"` or a number from 0.
fn channel(document: &Document, value: &Key<Value>, channels: usize) -> Result<usize, Error> {
    let index = match value.as_text().map(str::to_lowercase).as_deref() {
        Some("left") => 0,
        Some("right") => 1,
        Some(other) => other.parse().map_err(|_| {
            document.wrong(value, "\"left\", \"right\" or a channel's number, from 0")
        })?,
        None => document.number(value, Domain::WHOLE)? as usize,
    };
    if index < channels {
        Ok(index)
    } else {
        Err(document
            .place(value)
            .error(Cause::NoSuchChannel { index, channels }))
    }
}
