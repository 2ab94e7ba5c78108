//! Rank-one steps with a run in each lane, and `θ` so short that it stays in registers.

use surestep_simd::{Arithmetic, InstructionSet, Isa, Vectorised};

use crate::batch::LEAST_WIDTH;
use crate::pass::update;

/// The most coordinates. Two vectors of each fill 24 of the 32 registers of AVX-512.
const MOST: usize = 12;

/// Whether `θ` can stay in registers.
pub(crate) fn fits(dimension: usize, width: usize) -> bool {
    dimension <= MOST && width >= LEAST_WIDTH
}

/// Work that is compiled once for each instruction set and each dimension.
pub(crate) trait Resident {
    fn run<S: Isa, const D: usize>(self, simd: S);
}

/// Runs `work` for a dimension that [`fits`].
pub(crate) fn run(instructions: InstructionSet, dimension: usize, work: impl Resident) {
    macro_rules! by_dimension {
        ($($size:literal)*) => {
            match dimension {
                $($size => instructions.run(Sized::<_, $size>(work)),)*
                _ => instructions.run(Sized::<_, MOST>(work)),
            }
        };
    }
    by_dimension!(1 2 3 4 5 6 7 8 9 10 11);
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

/// The vectors of runs that move in turn, each hiding the latency of the others.
pub(crate) const fn together(dimension: usize, registers: usize) -> usize {
    if registers > 16 && 3 * dimension + 8 <= registers {
        3
    } else {
        2
    }
}

/// Adds `gain·z` to `theta`, and returns `target − vᵀ·theta`. `entries` gives the entries of `z`
/// and `v`, from the last to the first.
#[inline(always)]
pub(crate) fn pass<A: Arithmetic, const D: usize>(
    simd: A,
    theta: &mut [A::V; D],
    mut total: Option<&mut [A::V; D]>,
    gain: A::V,
    target: A::V,
    mut entries: impl FnMut(usize) -> (A::V, A::V),
) -> A::V {
    // Several chains of products shorten their latency. The first also holds the target.
    let chains = D.div_ceil(3).min(3);
    let mut parts = [target; 3];
    for k in 0..D {
        let j = D - 1 - k;
        let part = &mut parts[k % chains];
        let (direction, regressor) = entries(j);
        let total = total.as_mut().map(|total| &mut total[j]);
        update(simd, &mut theta[j], total, gain, direction);
        *part = match k {
            _ if k % chains == 0 => simd.sub_product(regressor, theta[j], *part),
            _ if k < chains => simd.mul(regressor, theta[j]),
            _ => simd.add_product(regressor, theta[j], *part),
        };
    }
    let mut error = parts[0];
    for &part in parts[1..chains].iter().rev() {
        error = simd.sub(error, part);
    }
    error
}
