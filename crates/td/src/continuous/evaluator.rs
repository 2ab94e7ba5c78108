//! Evaluates a list of functions, taking each from earlier ones where that saves a transcendental.

use super::Function;
use super::function::{SINE, angle};

/// Writes one feature or a few. Indices point to features already written.
#[derive(Clone, Debug)]
enum Step {
    Direct(Function),
    /// The cosine and sine of this frequency.
    Phasor(Vec<f64>),
    /// The cosine and sine of the sum of two phasors' angles.
    Rotate(usize, usize),
    /// A feature times a coordinate.
    Raise(usize, usize),
    /// A feature with the sign of a coordinate.
    Sign(usize, usize),
    Bumps(BumpRow),
}

/// Bumps of one width at evenly spaced centres. The ratios of neighbours are geometric.
#[derive(Clone, Debug)]
struct BumpRow {
    count: usize,
    first: Vec<f64>,
    spacing: Vec<f64>,
    /// `1/‖spacing‖²`.
    scale: f64,
    /// `1/(2·width²)`.
    sharpness: f64,
    /// The factor from one ratio of neighbours to the next.
    bend: f64,
}

impl BumpRow {
    /// The longest row at the head of `functions`, if it saves any exponentials.
    fn find(functions: &[Function]) -> Option<Self> {
        let Function::Bump {
            centre: first,
            width,
        } = functions.first()?
        else {
            return None;
        };
        let centre = |k: usize| match functions.get(k) {
            Some(Function::Bump {
                centre,
                width: same,
            }) if same == width => Some(centre),
            _ => None,
        };
        let spacing = |k: usize| {
            Some(
                centre(k)?
                    .iter()
                    .zip(first)
                    .map(|(to, from)| (to - from) / k as f64)
                    .collect::<Vec<_>>(),
            )
        };
        let gap = spacing(1)?;
        let is_even = |k: &usize| {
            let is_near = |other: Vec<f64>| {
                other
                    .iter()
                    .zip(&gap)
                    .all(|(a, b)| (a - b).abs() <= 1e-14 * width)
            };
            spacing(*k).is_some_and(is_near)
        };
        let count = 1 + (1..).take_while(is_even).count();
        let (spacing, sharpness) = (spacing(count - 1)?, 0.5 / (width * width));
        let scale = angle(&spacing, &spacing).recip();
        let bend = (-2.0 * sharpness / scale).exp();
        let is_useful = count > 3 && scale.is_normal() && bend > 0.0;
        is_useful.then(|| Self {
            count,
            first: first.clone(),
            spacing,
            scale,
            sharpness,
            bend,
        })
    }

    /// Works outwards from the nearest centre, so that every factor is at most 1.
    #[inline]
    fn evaluate(&self, x: &[f64], out: &mut [f64]) {
        let offsets = || {
            x.iter()
                .zip(&self.first)
                .map(|(x, first)| x - first)
                .zip(&self.spacing)
        };
        let place = self.scale * offsets().map(|(offset, gap)| offset * gap).sum::<f64>();
        let nearest = ((place + 0.5) as usize).min(self.count - 1);
        let distance: f64 = offsets()
            .map(|(offset, gap)| (offset - nearest as f64 * gap).powi(2))
            .sum();
        let peak = (-self.sharpness * distance).exp();
        let (lean, curve) = (2.0 * (place - nearest as f64), self.sharpness / self.scale);
        let (before, after) = out[..self.count].split_at_mut(nearest);
        after[0] = peak;
        let fall = |side: f64| (peak, (curve * (side * lean - 1.0)).exp());
        let step = |(value, ratio): (f64, f64), entry: &mut f64| {
            // Stopping short of the subnormal numbers keeps the products fast.
            *entry = if value < 1e-150 || ratio < 1e-150 {
                0.0
            } else {
                value * ratio
            };
            (
                *entry,
                if *entry == 0.0 {
                    0.0
                } else {
                    ratio * self.bend
                },
            )
        };
        after[1..].iter_mut().fold(fall(1.0), step);
        before.iter_mut().rev().fold(fall(-1.0), step);
    }
}

#[derive(Clone, Debug)]
pub(super) struct Evaluator {
    /// Each with the index of the first feature that it writes.
    steps: Vec<(usize, Step)>,
}

impl Evaluator {
    pub(super) fn new(functions: &[Function]) -> Self {
        let (mut steps, mut phasors) = (Vec::new(), Vec::new());
        let mut index = 0;
        while let Some(function) = functions.get(index) {
            if let Some(frequency) = phasor(&functions[index..]) {
                steps.push((
                    index,
                    rotation(frequency, &phasors)
                        .unwrap_or_else(|| Step::Phasor(frequency.to_vec())),
                ));
                phasors.push((index, frequency));
                index += 2;
            } else if let Some(row) = BumpRow::find(&functions[index..]) {
                let count = row.count;
                steps.push((index, Step::Bumps(row)));
                index += count;
            } else {
                steps.push((
                    index,
                    derive(function, &functions[..index])
                        .unwrap_or_else(|| Step::Direct(function.clone())),
                ));
                index += 1;
            }
        }
        Self { steps }
    }

    #[inline]
    pub(super) fn evaluate(&self, x: &[f64], out: &mut [f64]) {
        for &(at, ref step) in &self.steps {
            match *step {
                Step::Direct(ref function) => out[at] = function.at(x),
                Step::Phasor(ref frequency) => {
                    (out[at + 1], out[at]) = angle(frequency, x).sin_cos()
                }
                Step::Rotate(a, b) => {
                    (out[at], out[at + 1]) = (
                        out[a] * out[b] - out[a + 1] * out[b + 1],
                        out[a + 1] * out[b] + out[a] * out[b + 1],
                    );
                }
                Step::Bumps(ref row) => row.evaluate(x, &mut out[at..]),
                Step::Raise(parent, coordinate) => out[at] = out[parent] * x[coordinate],
                Step::Sign(parent, coordinate) => out[at] = out[parent].copysign(x[coordinate]),
            }
        }
    }
}

/// The frequency of a cosine that is followed by its sine.
fn phasor(functions: &[Function]) -> Option<&[f64]> {
    match functions {
        [
            Function::Wave {
                frequency,
                phase: 0.0,
            },
            Function::Wave {
                frequency: same,
                phase: SINE,
            },
            ..,
        ] => (frequency == same).then_some(frequency),
        _ => None,
    }
}

/// A pair of earlier phasors whose frequencies add up to this one. The earliest pair is the middle
/// one of a harmonic series, which keeps chains of dependent products short.
fn rotation(frequency: &[f64], earlier: &[(usize, &[f64])]) -> Option<Step> {
    /// Only this many are searched, which bounds the work for unrelated frequencies.
    const RECENT: usize = 64;
    let earlier = &earlier[earlier.len().saturating_sub(RECENT)..];
    let adds_up = |a: &[f64], b: &[f64]| {
        (0..frequency.len())
            .all(|i| (a[i] + b[i] - frequency[i]).abs() <= 2.0 * f64::EPSILON * frequency[i].abs())
    };
    let mut pairs = (0..earlier.len()).flat_map(|a| (0..=a).map(move |b| (earlier[a], earlier[b])));
    pairs
        .find(|(a, b)| adds_up(a.1, b.1))
        .map(|(a, b)| Step::Rotate(a.0, b.0))
}

fn derive(function: &Function, earlier: &[Function]) -> Option<Step> {
    let find = |parent: Function| earlier.iter().position(|function| *function == parent);
    match *function {
        Function::Monomial { ref powers } => {
            let (coordinate, mut powers) =
                (powers.iter().rposition(|&power| power > 0)?, powers.clone());
            powers[coordinate] -= 1;
            Some(Step::Raise(
                find(Function::Monomial { powers })?,
                coordinate,
            ))
        }
        Function::Power {
            coordinate,
            exponent,
            signed: true,
        } => Some(Step::Sign(
            find(Function::Power {
                coordinate,
                exponent,
                signed: false,
            })?,
            coordinate,
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derived_features_equal_the_direct_ones() {
        let grid = (0..60).map(|k| vec![f64::from(k / 20) - 1.0, 0.3 * f64::from(k % 20) - 3.0]);
        let functions = [
            Function::fourier(2, 40, 0.3).unwrap(),
            Function::polynomial(2, 4).unwrap(),
            Function::power_growth(2, &[0.25, 0.7]).unwrap(),
            Function::radial(&grid.collect::<Vec<_>>(), 0.4).unwrap(),
        ]
        .concat();
        let evaluator = Evaluator::new(&functions);
        let count = |is_kind: fn(&Step) -> bool| {
            evaluator
                .steps
                .iter()
                .filter(|step| is_kind(&step.1))
                .count()
        };
        assert_eq!(count(|step| matches!(step, Step::Phasor(_))), 2);
        assert_eq!(count(|step| matches!(step, Step::Bumps(_))), 3);
        for x in [
            [1.7, -0.6],
            [0.1, 3.2],
            [-0.9, -3.4],
            [0.0, 900.0],
            [0.0, -900.0],
        ] {
            let mut out = vec![f64::NAN; functions.len()];
            evaluator.evaluate(&x, &mut out);
            for (function, value) in functions.iter().zip(out) {
                let tolerance = 1e-14 * (1.0 + value.abs()) * (5.0 + x[1].abs());
                assert!(
                    (function.at(&x) - value).abs() < tolerance,
                    "{function} at {x:?}"
                );
            }
        }
    }
}
