use surestep_linalg::dot;

use super::Simulation;
use super::samples::Layout;
use crate::Error;

/// A replica has diverged once `‖θ − θ*‖` is a million times the largest of 1, `‖θ_0‖` and `‖θ*‖`.
const DIVERGENCE_FACTOR: f64 = 1e12;

/// A checked simulation, with what every way of running it needs.
pub(super) struct Job<'a> {
    pub(super) plan: &'a Simulation<'a>,
    pub(super) theta_star: &'a [f64],
    pub(super) layout: Layout,
    pub(super) progress: &'a (dyn Fn(u64) + Sync),
}

impl<'a> Job<'a> {
    pub(super) fn new(
        plan: &'a Simulation<'a>,
        progress: &'a (dyn Fn(u64) + Sync),
    ) -> Result<Self, Error> {
        let layout = Layout::new(plan.checkpoints.len(), plan.lsa.prediction_loss().is_some());
        Ok(Self {
            plan,
            theta_star: plan.lsa.theta_star()?,
            layout,
            progress,
        })
    }

    pub(super) fn values_per_replica(&self) -> usize {
        self.layout.len().saturating_mul(self.plan.schedules.len())
    }

    /// The squared error past which a replica counts as diverged.
    pub(super) fn divergence_threshold(&self) -> f64 {
        let theta0 = self.plan.lsa.theta0();
        let scale = dot(theta0, theta0)
            .max(dot(self.theta_star, self.theta_star))
            .max(1.0);
        (DIVERGENCE_FACTOR * scale).min(f64::MAX)
    }

    /// Measures `error = θ − θ*` into one run's record, at a checkpoint or one past the last for
    /// the average.
    pub(super) fn measure(&self, error: &[f64], mark: usize, record: &mut [f64]) {
        let lsa = self.plan.lsa;
        let loss = lsa.prediction_loss().map_or(0.0, |loss| loss.at(error));
        self.layout
            .write(record, mark, lsa.span().recurrent_squared_norm(error), loss);
    }
}
