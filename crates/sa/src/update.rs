use surestep_linalg::{Matrix, dot};
use surestep_simd::Real;

use crate::Row;

/// One datum of TD or LMS, before the trace is applied.
///
/// With `u` the features and `v = u − discount·next_features`, the update is
/// `z ← weight·(decay·z + u)` and `θ += α·z·(reward − vᵀθ)`: equation (40).
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    /// TD's `ψ(x)`, or a filter's input window.
    pub features: Row<'a>,
    /// TD's `ψ(y)`. `None` at the end of an episode, and for a filter.
    pub next_features: Option<Row<'a>>,
    /// The discount `γ`.
    pub discount: f64,
    /// The reward, or a filter's desired output.
    pub reward: f64,
    /// The importance ratio, or the normalisation of NLMS; otherwise 1.
    pub weight: f64,
    /// Whether the trace is cleared after this update.
    pub reset: bool,
}

impl<'a> Observation<'a> {
    /// A sample for an LMS filter.
    #[inline]
    pub fn regression(input: Row<'a>, desired: f64) -> Self {
        Self {
            features: input,
            next_features: None,
            discount: 0.0,
            reward: desired,
            weight: 1.0,
            reset: true,
        }
    }

    /// An on-policy transition. Without next features it ends the episode.
    #[inline]
    pub fn transition(
        features: Row<'a>,
        reward: f64,
        next_features: Option<Row<'a>>,
        discount: f64,
    ) -> Self {
        let reset = next_features.is_none();
        Self {
            features,
            next_features,
            discount,
            reward,
            weight: 1.0,
            reset,
        }
    }

    /// `vᵀx`.
    #[inline(always)]
    pub fn regressor_dot(&self, x: &[f64]) -> f64 {
        match self.next_features {
            Some(next) => self.features.dot(x) - self.discount * next.dot(x),
            None => self.features.dot(x),
        }
    }

    /// Adds `scale·v` to `out`.
    #[inline(always)]
    pub fn add_regressor_to(&self, scale: f64, out: &mut [f64]) {
        self.features.add_to(scale, out);
        if let Some(next) = self.next_features {
            next.add_to(-scale * self.discount, out);
        }
    }
}

/// The coefficients `Ā(Z)` and `b̄(Z)` of one step of (1).
///
/// # Panics
/// Its methods are inner loops: every slice passed to them must have the problem's dimension.
#[derive(Clone, Copy, Debug)]
pub enum Update<'a> {
    /// Any matrix and vector.
    Dense {
        /// `Ā(Z)`.
        matrix: &'a Matrix,
        /// `b̄(Z)`.
        vector: &'a [f64],
    },
    /// `Ā = weight·direction·vᵀ` and `b̄ = weight·reward·direction`: equation (42).
    RankOne {
        /// `decay·z + u`, the trace before this step's weight.
        direction: Row<'a>,
        /// The datum, which gives `v`, the reward and the weight.
        observation: Observation<'a>,
    },
}

impl Update<'_> {
    /// Adds `scale·(forcing·b̄ − Ā·x)` to `out`.
    #[inline(always)]
    pub fn add_drift(&self, scale: f64, forcing: f64, x: &[f64], out: &mut [f64]) {
        match self {
            Update::Dense { matrix, vector } => {
                Row::Dense(vector).add_to(scale * forcing, out);
                add_product(matrix, -scale, x, out);
            }
            Update::RankOne {
                direction,
                observation,
            } => {
                direction.add_to(scale * gain(observation, forcing, x), out);
            }
        }
    }

    /// `θ ← θ + α·(b̄ − Ā·θ)`, one step of (1).
    #[inline(always)]
    pub fn learn(&self, step: f64, theta: &mut [f64], scratch: &mut [f64]) {
        self.advance(step, 1.0, theta, scratch);
    }

    /// `x ← (I − α·Ā)·x`, one factor of the product `Γ`.
    #[inline(always)]
    pub fn contract(&self, step: f64, x: &mut [f64], scratch: &mut [f64]) {
        self.advance(step, 0.0, x, scratch);
    }

    #[inline(always)]
    fn advance(&self, step: f64, forcing: f64, x: &mut [f64], scratch: &mut [f64]) {
        if let Update::RankOne {
            direction,
            observation,
        } = self
        {
            direction.add_to(step * gain(observation, forcing, x), x);
        } else {
            scratch.copy_from_slice(x);
            self.add_drift(step, forcing, scratch, x);
        }
    }
}

#[inline(always)]
fn gain(observation: &Observation<'_>, forcing: f64, x: &[f64]) -> f64 {
    observation.weight * (forcing * observation.reward - observation.regressor_dot(x))
}

/// Adds `scale·matrix·x` to `out`, with no allocation and no dispatch, as `d` is often tiny.
#[inline(always)]
pub(crate) fn add_product<T: Real>(matrix: &Matrix, scale: f64, x: &[T], out: &mut [T]) {
    let mut done = 0;
    if size_of::<T>() == size_of::<f64>() {
        add_rows::<T, 16>(matrix, scale, x, out, &mut done);
        add_rows::<T, 8>(matrix, scale, x, out, &mut done);
    }
    add_rows::<T, 4>(matrix, scale, x, out, &mut done);
    add_rows::<T, 2>(matrix, scale, x, out, &mut done);
    add_rows::<T, 1>(matrix, scale, x, out, &mut done);
}

/// Goes on past the rows that are `done`, while `N` are left, with their sums in registers.
#[inline(always)]
fn add_rows<T: Real, const N: usize>(
    matrix: &Matrix,
    scale: f64,
    x: &[T],
    out: &mut [T],
    done: &mut usize,
) {
    while let Some(entries) = out[*done..].first_chunk_mut::<N>() {
        let mut sums = *entries;
        for (j, &entry) in x[..matrix.ncols()].iter().enumerate() {
            let weight = entry * scale;
            let column = &matrix.col_as_slice(j)[*done..][..N];
            for k in 0..N {
                sums[k] = sums[k] + weight * column[k];
            }
        }
        (*entries, *done) = (sums, *done + N);
    }
}

/// `xᵀ·matrix·x`.
pub(crate) fn quadratic_form(matrix: &Matrix, x: &[f64]) -> f64 {
    x.iter()
        .enumerate()
        .map(|(j, entry)| entry * dot(matrix.col_as_slice(j), x))
        .sum()
}
