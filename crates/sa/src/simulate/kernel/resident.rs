//! Rank-one steps with a run in each lane, and `θ` so short that it stays in registers.

use super::LEAST_WIDTH;
use crate::simulate::simd::{Arithmetic, InstructionSet, Isa, Vectorised};
use crate::simulate::step_sizes::Stretch;

/// The most coordinates. Two vectors of each fill 24 of the 32 registers of AVX-512.
const MOST: usize = 12;

/// The dimension rounded up to an even one, if `θ` can stay in registers.
pub(super) fn stored(dimension: usize, width: usize) -> Option<usize> {
    (dimension <= MOST && width >= LEAST_WIDTH).then_some(dimension.next_multiple_of(2))
}

/// Work that is compiled once for each instruction set and each stored dimension.
pub(super) trait Resident {
    fn run<S: Isa, const D: usize>(self, simd: S);
}

/// Runs `work` for a dimension that [`stored`] gave.
pub(super) fn run(instructions: InstructionSet, stored: usize, work: impl Resident) {
    match stored {
        2 => instructions.run(Sized::<_, 2>(work)),
        4 => instructions.run(Sized::<_, 4>(work)),
        6 => instructions.run(Sized::<_, 6>(work)),
        8 => instructions.run(Sized::<_, 8>(work)),
        10 => instructions.run(Sized::<_, 10>(work)),
        _ => instructions.run(Sized::<_, MOST>(work)),
    }
}

struct Sized<W, const D: usize>(W);

impl<W: Resident, const D: usize> Vectorised for Sized<W, D> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if const { S::WIDTH >= LEAST_WIDTH } {
            self.0.run::<S, D>(simd);
        }
    }
}

/// `θ += size·direction·(target − regressorᵀθ)`.
pub(super) struct Step<'a, V, E, const D: usize> {
    pub(super) direction: &'a [E; D],
    pub(super) regressor: &'a [E; D],
    pub(super) target: V,
    pub(super) size: V,
}

/// Takes the steps of a stretch. `spread` makes a vector of an entry. An `odd` dimension is one
/// short of `D`, and the last coordinate then stays zero.
#[inline(always)]
pub(super) fn take_steps<'a, A: Arithmetic, E: Copy + 'a, const D: usize>(
    simd: A,
    stored: &mut [A::V; D],
    total: &mut [A::V; D],
    odd: bool,
    stretch: &Stretch<'_>,
    spread: impl Fn(E) -> A::V,
    step: impl Fn(usize) -> Step<'a, A::V, E, D>,
) {
    let (mut theta, mut index) = (*stored, 0);
    // Odd and even steps have their own code, which spares moves between registers.
    while index < stretch.len {
        if !stretch.is_even(index) {
            let step = step(index);
            let gain = gain(simd, &theta, &step, &spread);
            for (j, entries) in theta.iter_mut().enumerate() {
                if j + 1 < D || !odd {
                    *entries = simd.add_product(gain, spread(step.direction[j]), *entries);
                }
            }
            index += 1;
            if index == stretch.len {
                break;
            }
        }
        let step = step(index);
        let gain = gain(simd, &theta, &step, &spread);
        for j in 0..D {
            if j + 1 < D || !odd {
                let sum = simd.add(total[j], theta[j]);
                theta[j] = simd.add_product(gain, spread(step.direction[j]), theta[j]);
                total[j] = simd.add(sum, theta[j]);
            }
        }
        index += 1;
    }
    *stored = theta;
}

/// The product is summed in up to three chains, as its latency sets the pace.
#[inline(always)]
fn gain<A: Arithmetic, E: Copy, const D: usize>(
    simd: A,
    theta: &[A::V; D],
    step: &Step<'_, A::V, E, D>,
    spread: &impl Fn(E) -> A::V,
) -> A::V {
    let (chains, mut parts) = ((D / 2).min(3), [step.target; 3]);
    for j in 0..D {
        let (entry, part) = ((*spread)(step.regressor[j]), &mut parts[j % chains]);
        *part = match j {
            _ if j % chains == 0 => simd.sub_product(entry, theta[j], *part),
            _ if j < chains => simd.mul(entry, theta[j]),
            _ => simd.add_product(entry, theta[j], *part),
        };
    }
    let mut error = parts[0];
    for &part in parts[1..chains].iter().rev() {
        error = simd.sub(error, part);
    }
    simd.mul(step.size, error)
}
