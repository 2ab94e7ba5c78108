//! From values to positions, and where the ticks go.

use std::f64::consts::LN_10;

use itertools::Itertools;
use surestep_answer::number;

/// About this many labelled ticks fit along an axis on a phone.
const TICKS: f64 = 5.0;

/// A labelled axis. Unless told otherwise it spans the data.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Axis {
    pub(super) label: String,
    logarithmic: bool,
    range: Option<(f64, f64)>,
}

impl Axis {
    /// An axis on which equal differences are equal lengths.
    pub fn linear(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            logarithmic: false,
            range: None,
        }
    }

    /// An axis on which equal ratios are equal lengths.
    pub fn log(label: impl Into<String>) -> Self {
        Self {
            logarithmic: true,
            ..Self::linear(label)
        }
    }

    /// Shows only `lower` to `upper`. Lines that leave the range are cut at its edge.
    pub fn range(mut self, lower: f64, upper: f64) -> Self {
        self.range = Some((lower, upper));
        self
    }

    /// The coordinate in which the axis is straight. On a logarithmic one, −∞ stands for all up to zero.
    pub(super) fn straighten(&self, value: f64) -> f64 {
        match self.logarithmic {
            true if value < 0.0 => f64::NEG_INFINITY,
            true => value.ln(),
            false => value,
        }
    }

    /// Lays the axis between two positions, so that it shows `values`.
    pub(super) fn fit(&self, values: Vec<f64>, from: f64, to: f64) -> Scale<'_> {
        let values = match self.range {
            Some((lower, upper)) => vec![lower, upper],
            None => values,
        };
        let straight = values.into_iter().map(|value| self.straighten(value));
        let shown = straight.filter(|value| value.abs() < 1e300);
        let (lower, upper) = shown.minmax().into_option().unwrap_or((0.0, 1.0));
        let size = if self.logarithmic {
            1.0
        } else {
            lower.abs().max(upper.abs())
        };
        let margin = match upper - lower {
            _ if size == 0.0 => 1.0,
            width if width <= 1e-6 * size => size / 2.0,
            _ if self.range.is_some() => 0.0,
            width => 0.04 * width,
        };
        Scale {
            axis: self,
            lower: lower - margin,
            upper: upper + margin,
            from,
            to,
        }
    }
}

/// The least and the greatest of the values that a logarithmic axis can show.
pub(crate) fn positive_range(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let range = values.filter(|&value| value > 0.0).minmax().into_option();
    range.map_or([f64::INFINITY, 0.0], Into::into)
}

/// An axis with its range, in straightened coordinates, and its place on the page.
pub(super) struct Scale<'a> {
    axis: &'a Axis,
    pub lower: f64,
    pub upper: f64,
    from: f64,
    to: f64,
}

impl Scale<'_> {
    /// The position of a straightened coordinate. Far ones are brought near enough for any renderer.
    pub fn place(&self, straight: f64) -> f64 {
        let share = (straight - self.lower) / (self.upper - self.lower);
        self.from + share.clamp(-100.0, 100.0) * (self.to - self.from)
    }

    /// The position of a value.
    pub fn position(&self, value: f64) -> f64 {
        self.place(self.axis.straighten(value))
    }

    /// The position and text of each tick.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let first = self.lower / LN_10;
        let last = self.upper / LN_10;
        let values = match (self.axis.logarithmic, last - first) {
            (false, _) => round_numbers(self.lower, self.upper, 0.0),
            (true, ..1.0) => round_numbers(self.lower.exp(), self.upper.exp(), 0.0),
            (true, ..2.2) => (first.floor() as i32..=last.floor() as i32)
                .flat_map(|decade| [1.0, 3.0].map(|digit| digit * 10f64.powi(decade)))
                .filter(|value| (self.lower..=self.upper).contains(&value.ln()))
                .collect(),
            (true, _) => round_numbers(first, last, 1.0)
                .into_iter()
                .map(|power| 10f64.powf(power))
                .collect(),
        };
        let plain = values
            .iter()
            .all(|value| *value == 0.0 || (0.999e-3..1.001e4).contains(&value.abs()));
        let text = |value: f64| match number::round(value, 8) {
            0.0 => "0".to_owned(),
            value if plain => format!("{value}"),
            value => format!("{value:e}"),
        };
        values
            .into_iter()
            .map(|value| (self.position(value), text(value).replace('-', "−")))
            .collect()
    }
}

/// The multiples, within a range, of 1, 2 or 5 times a power of ten that is at least `least_gap`.
fn round_numbers(lower: f64, upper: f64, least_gap: f64) -> Vec<f64> {
    let wanted = ((upper - lower) / (TICKS + 1.0)).max(least_gap);
    let power = 10f64.powf(wanted.log10().floor());
    let mut gaps = [1.0, 2.0, 5.0].iter().map(|digit| digit * power);
    let gap = gaps.find(|&gap| gap >= wanted).unwrap_or(10.0 * power);
    let multiples = (lower / gap - 1e-9).ceil() as i64..=(upper / gap + 1e-9).floor() as i64;
    multiples
        .take(2 * TICKS as usize)
        .map(|multiple| multiple as f64 * gap)
        .collect()
}
