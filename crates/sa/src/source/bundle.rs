//! Sixteen paths side by side.

use surestep_simd::Lanes;

/// Up to sixteen [`Path`](super::Path)s, one to a lane, which are followed with vector instructions. Each makes the
/// draws that it would make alone.
pub trait Bundle {
    /// Moves every chain, and returns the coefficients of the step.
    fn advance(&mut self) -> BundledUpdate<'_>;
}

/// An [`Update`](crate::Update) in each lane. Every vector has the problem's dimension.
#[derive(Clone, Copy, Debug)]
pub enum BundledUpdate<'a> {
    /// The columns of `Ā`, and then `b̄`.
    Dense(&'a [Lanes]),
    /// `Ā = direction·regressorᵀ` and `b̄ = reward·direction`.
    RankOne {
        /// The trace, times any weight.
        direction: &'a [Lanes],
        /// `v`, which is `ψ(x) − γ·ψ(y)` for TD.
        regressor: &'a [Lanes],
        /// The reward, or a filter's desired output.
        reward: &'a Lanes,
    },
}

impl BundledUpdate<'_> {
    /// One step of (1). A dense one rounds as [`Update::learn`](crate::Update::learn) does.
    #[inline(always)]
    pub fn learn(&self, step: f64, theta: &mut [Lanes], scratch: &mut [Lanes]) {
        match *self {
            Self::RankOne {
                direction,
                regressor,
                reward,
            } => {
                let mut gain = *reward;
                for (&entry, &x) in regressor.iter().zip(&*theta) {
                    gain = gain - entry * x;
                }
                add_scaled(theta, gain * step, direction);
            }
            Self::Dense(columns) => {
                let d = theta.len();
                for (weight, &entry) in scratch.iter_mut().zip(&*theta) {
                    *weight = entry * -step;
                }
                let (fours, rest) = theta.as_chunks_mut::<4>();
                for (index, entries) in fours.iter_mut().enumerate() {
                    add_drift(entries, &columns[4 * index..], step, scratch);
                }
                for (index, entry) in (d - d % 4..).zip(rest) {
                    add_drift(
                        std::array::from_mut(entry),
                        &columns[index..],
                        step,
                        scratch,
                    );
                }
            }
        }
    }
}

/// Adds the first `N` rows of `step·b̄ + Ā·weights`.
#[inline(always)]
fn add_drift<const N: usize>(
    entries: &mut [Lanes; N],
    columns: &[Lanes],
    step: f64,
    weights: &[Lanes],
) {
    let d = weights.len();
    let mut sums = *entries;
    add_scaled(&mut sums, step.into(), &columns[d * d..][..N]);
    for (j, &weight) in weights.iter().enumerate() {
        add_scaled(&mut sums, weight, &columns[j * d..][..N]);
    }
    *entries = sums;
}

#[inline(always)]
pub(super) fn add_scaled(out: &mut [Lanes], scale: Lanes, x: &[Lanes]) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = *out + scale * x;
    }
}
