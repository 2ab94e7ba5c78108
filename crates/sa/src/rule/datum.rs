//! Writes the data of a step into the lanes of a machine.

use std::ops::Range;

use surestep_rule::{Input, Machine, Program};

use crate::{Observation, Row};

/// The data of one step.
#[derive(Clone, Copy)]
pub(super) struct Datum<'a> {
    pub(super) observation: Observation<'a>,
    /// The imaginary part of a complex desired output.
    pub(super) imaginary: f64,
}

/// A [`Datum`] that outlives its path.
#[derive(Clone, Default)]
pub(super) struct StoredDatum {
    pub(super) features: Vec<f64>,
    pub(super) next: Option<Vec<f64>>,
    pub(super) reward: [f64; 2],
    pub(super) weight: f64,
    pub(super) reset: bool,
}

impl StoredDatum {
    pub(super) fn new(datum: Datum<'_>, dimension: usize) -> Self {
        let seen = datum.observation;
        Self {
            features: seen.features.to_vec(dimension),
            next: seen.next_features.map(|next| next.to_vec(dimension)),
            reward: [seen.reward, datum.imaginary],
            weight: seen.weight,
            reset: seen.reset,
        }
    }

    pub(super) fn get(&self) -> Datum<'_> {
        let observation = Observation {
            next_features: self.next.as_deref().map(Row::Dense),
            weight: self.weight,
            reset: self.reset,
            ..Observation::regression(Row::Dense(&self.features), self.reward[0])
        };
        Datum {
            observation,
            imaginary: self.reward[1],
        }
    }
}

impl Datum<'_> {
    /// Makes this the datum of `lag` steps ago in these lanes, as far as the program reads it.
    #[inline(always)]
    pub(super) fn write<const L: usize>(
        &self,
        program: &Program,
        machine: &mut Machine<L>,
        lag: usize,
        lanes: Range<usize>,
    ) {
        let seen = &self.observation;
        let is_read = |input: Input| program.depth(input) >= Some(lag);
        if is_read(Input::Features) {
            let line = machine.line_mut(Input::Features, lag);
            write_row(Some(seen.features), line, lanes.clone());
        }
        if is_read(Input::Next) {
            let line = machine.line_mut(Input::Next, lag);
            write_row(seen.next_features, line, lanes.clone());
        }
        for (input, value) in [
            (Input::Reward, seen.reward),
            (Input::ImaginaryReward, self.imaginary),
            (Input::Rho, seen.weight),
            (Input::Continues, f64::from(!seen.reset)),
        ] {
            if is_read(input) {
                fill(&mut machine.line_mut(input, lag)[0], &lanes, value);
            }
        }
    }
}

#[inline(always)]
fn write_row<const L: usize>(row: Option<Row<'_>>, line: &mut [[f64; L]], lanes: Range<usize>) {
    if let Some(Row::Dense(values)) = row {
        for (entry, &value) in line.iter_mut().zip(values) {
            fill(entry, &lanes, value);
        }
        return;
    }
    for entry in &mut *line {
        fill(entry, &lanes, 0.0);
    }
    if let Some(row) = row {
        row.for_each(|index, value| fill(&mut line[index], &lanes, value));
    }
}

/// One lane and all lanes are the common cases, and each is a single store. Any other is a blend.
#[inline(always)]
fn fill<const L: usize>(entry: &mut [f64; L], lanes: &Range<usize>, value: f64) {
    match lanes.len() {
        1 => entry[lanes.start] = value,
        count if count == L => *entry = [value; L],
        _ => {
            for (lane, entry) in entry.iter_mut().enumerate() {
                *entry = if lanes.contains(&lane) { value } else { *entry };
            }
        }
    }
}
