//! Writes the data of a step into the lanes of a machine.

use std::ops::Range;

use surestep_rule::{Input, Machine, Program};

use crate::{Observation, Row};

/// The data of one step.
#[derive(Clone, Copy)]
pub struct Datum<'a> {
    /// The features, the real part of the reward or desired output, and the weight.
    pub observation: Observation<'a>,
    /// The imaginary part of a complex desired output.
    pub imaginary: f64,
}

impl Datum<'_> {
    /// Makes this the datum of `lag` steps ago in these lanes, as far as the program reads it.
    #[inline(always)]
    pub fn write<const L: usize>(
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
