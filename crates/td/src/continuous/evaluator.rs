//! Evaluates a list of functions, taking each from earlier ones where that saves a transcendental.

use surestep_simd::Real;

use super::function::{SINE, angle};
use super::{Function, Reward};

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
}

#[derive(Clone, Debug)]
pub(super) struct Evaluator {
    /// Each with the index of the first feature that it writes.
    steps: Vec<(usize, Step)>,
}

impl Evaluator {
    pub(super) fn new(functions: &[Function]) -> Self {
        let mut steps = Vec::new();
        let mut phasors = Vec::new();
        let mut index = 0;
        while let Some(function) = functions.get(index) {
            if let Some(frequency) = phasor(&functions[index..]) {
                let direct = || Step::Phasor(frequency.to_vec());
                steps.push((index, rotation(frequency, &phasors).unwrap_or_else(direct)));
                phasors.push((index, frequency));
                index += 2;
            } else {
                let step = derive(function, &functions[..index]);
                steps.push((index, step.unwrap_or(Step::Direct(function.clone()))));
                index += 1;
            }
        }
        Self { steps }
    }

    #[inline(always)]
    pub(super) fn evaluate<T: Real>(&self, x: &[T], out: &mut [T]) {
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
                Step::Raise(parent, coordinate) => out[at] = out[parent] * x[coordinate],
                Step::Sign(parent, coordinate) => {
                    out[at] = out[parent].zip(x[coordinate], f64::copysign)
                }
            }
        }
    }
}

/// A reward whose monomials cost only as much as their degrees.
#[derive(Clone, Debug, Default)]
pub(super) struct RewardEvaluator {
    monomials: Vec<(f64, Vec<usize>)>,
    rest: Reward,
}

impl RewardEvaluator {
    pub(super) fn new(reward: &Reward) -> Self {
        let mut sorted = Self::default();
        for term in &reward.terms {
            match term.1.factors() {
                Some(factors) => sorted.monomials.push((term.0, factors)),
                None => sorted.rest.terms.push(term.clone()),
            }
        }
        sorted
    }

    #[inline(always)]
    pub(super) fn at<T: Real>(&self, x: &[T]) -> T {
        let mut sum = T::from(0.0);
        for (coefficient, factors) in &self.monomials {
            let mut product = T::from(*coefficient);
            for &i in factors {
                product = product * x[i];
            }
            sum = sum + product;
        }
        sum + self.rest.at(x)
    }
}

/// The frequency of a cosine that is followed by its sine.
fn phasor(functions: &[Function]) -> Option<&[f64]> {
    let Some(Function::Wave {
        frequency,
        phase: 0.0,
    }) = functions.first()
    else {
        return None;
    };
    let sine = Function::Wave {
        frequency: frequency.clone(),
        phase: SINE,
    };
    (functions.get(1) == Some(&sine)).then_some(frequency)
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
            let coordinate = powers.iter().rposition(|&power| power > 0)?;
            let mut powers = powers.clone();
            powers[coordinate] -= 1;
            find(Function::Monomial { powers }).map(|parent| Step::Raise(parent, coordinate))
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
