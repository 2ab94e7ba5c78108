//! The error bound that follows from a certificate, of the shape of (24).
//!
//! The Poisson equation splits the noise as `ε_n = ξ_n + h(X_{n−1}) − h(X_n)`, with `ξ` a martingale
//! difference. Then `u_n = θ̃_n + α_n·h(X_n)` follows the error's own recursion, forced by `α_n·ξ_n`
//! and by `(α_n − α_{n−1})·h + α_n·α_{n−1}·A_n·h`. The second force is of a higher order, and is summed
//! by Minkowski's inequality. The first goes through the Lyapunov function: `P_α` is within `O(α)` of
//! a constant, so its cross term with `ξ` is `O(α²)`.

use surestep_linalg::{dot, norm};
use surestep_markov::{Distribution, PoissonSolver, Target};
use surestep_sa::check::check_range;
use surestep_sa::{EdgeModel, Row, Schedule};

use super::constants::Certificate;
use super::search::times_to_recur;
use crate::Error;
use crate::stability::worst_mean;

/// The steps are summed in blocks. Each is as long as the steps before it, divided by this.
const BLOCKS_PER_FOLD: u64 = 200;

impl Certificate {
    /// A proved bound on `E‖θ_n − θ*‖²` after `steps` steps: a start that is forgotten at the rate
    /// `r`, plus a multiple of `α_n`. `model` is the one that was certified.
    ///
    /// It holds from every state, and is far above the exact error: it charges all the noise to the
    /// slowest direction, at the noisiest state, and multiplies by `C`.
    ///
    /// # Errors
    /// The schedule rises somewhere, or starts above [`step`](Self::step). Also
    /// [`Error::PathDependent`].
    pub fn error_bound(
        &self,
        model: &EdgeModel,
        schedule: &Schedule,
        steps: u64,
    ) -> Result<f64, Error> {
        let first = schedule.largest_step();
        let is_covered = first <= self.step() && schedule.is_non_increasing();
        let expected = "the first, and at most the certified step";
        check_range("the largest step", first, expected, is_covered)?;
        if model.reads_frozen_directions() {
            return Err(Error::PathDependent);
        }
        let (spread, offset) = noise_sizes(model)?;
        let norms = model.coefficients().edge_norms();
        let gain = worst_mean(model, |edge| norms[edge].powi(2)).sqrt();
        let decay = 0.5 * self.rate();
        let largest = self.largest;
        let cross =
            (spread * (self.slope + largest * gain)).powi(2) / (decay * self.smallest * largest);

        let mut variance = 0.0;
        let mut remainder = 0.0;
        let mut done = 0;
        while done < steps {
            let length = (done / BLOCKS_PER_FOLD).clamp(1, steps - done);
            let high = schedule.step(done.max(1));
            let low = schedule.step(done + length);
            let lost = -(-decay * low * length as f64).exp_m1();
            let terms = lost / -(-decay * low).exp_m1();
            variance =
                variance * (1.0 - lost) + terms * high * high * (spread * spread + high * cross);
            remainder =
                remainder * (1.0 - lost) + offset * (high - low + terms * high * high * gain);
            done += length;
        }
        let elapsed = schedule.sum(0, steps);
        let start = (norm(model.initial_error()) + first * offset) * (-decay * elapsed).exp();
        // Noise on a transient state comes with a chance that falls geometrically.
        let wait = times_to_recur(model)?.into_iter().fold(0.0, f64::max);
        let fading = (-decay.min(0.25 / (wait * first)) * (elapsed - first)).exp();
        let early = first * spread * wait.sqrt() * (1.0 + 4.0 * wait) * fading;
        let carried = self.constant().sqrt() * (start + early + remainder + f64::sqrt(variance));
        Ok((carried + schedule.step(steps.max(1)) * offset).powi(2))
    }
}

/// Bounds on the conditional root mean square of `ξ`, and on `‖h‖`.
fn noise_sizes(model: &EdgeModel) -> Result<(f64, f64), Error> {
    let chain = model.chain();
    let d = model.dimension();
    let coefficients = model.coefficients();
    let mut h = vec![0.0; chain.kernel().states() * d];
    for (index, edge) in chain.kernel().edges().iter().enumerate() {
        coefficients.add_offset(index, 1.0, edge.probability, &mut h[edge.from * d..][..d]);
    }
    PoissonSolver::new(chain.kernel(), chain.stationary())?.solve_many(&mut h);
    let squares: Vec<f64> = h.chunks_exact(d).map(|h| dot(h, h)).collect();
    let offset = squares.iter().copied().fold(0.0, f64::max).sqrt();
    let h_at = |state: usize| &h[state * d..][..d];
    // The variance and the mean of h after a restart.
    let after = |law: &Distribution| {
        let mut mean = vec![0.0; d];
        let mut square = 0.0;
        for (state, share) in law.iter() {
            Row::Dense(h_at(state)).add_to(share, &mut mean);
            square += share * squares[state];
        }
        ((square - dot(&mean, &mean)).max(0.0), mean)
    };
    let restarts: Vec<_> = chain.kernel().restarts().iter().map(after).collect();
    let power = worst_mean(model, |index| {
        let edge = chain.kernel().edges()[index];
        let (variance, mut xi) = match edge.to {
            Target::State(state) => (0.0, h_at(state).to_vec()),
            Target::Restart(restart) => restarts[restart].clone(),
        };
        Row::Dense(h_at(edge.from)).add_to(-1.0, &mut xi);
        coefficients.add_offset(index, 1.0, 1.0, &mut xi);
        variance + dot(&xi, &xi)
    });
    Ok((power.sqrt(), offset))
}
