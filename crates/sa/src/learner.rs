use surestep_linalg::Matrix;

use crate::Error;
use crate::check::{check_finite, check_index, check_size};
use crate::{Observation, Row, Schedule, Trace, TraceRule, Update};

/// Runs (1) one step at a time on a user's own stream, and keeps the Polyak–Ruppert average.
///
/// A step without a trace costs only as much as its features have entries. A refused datum
/// changes nothing.
///
/// ```
/// use surestep_sa::{Learner, Observation, Row, Schedule};
///
/// let mut filter = Learner::new(vec![0.0], Schedule::constant(0.125)?)?;
/// filter.observe(Observation::regression(Row::Dense(&[2.0]), 4.0))?;
/// assert_eq!(filter.theta(), [1.0]);
/// # Ok::<(), surestep_sa::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Learner {
    schedule: Schedule,
    trace: Trace,
    steps: u64,
    theta: Vec<f64>,
    /// `Σ (k − 1)·(θ_k − θ_{k−1})`, which gives the average without a pass over `θ` at each step.
    lag: Vec<f64>,
    change: Vec<f64>,
}

impl Learner {
    /// A learner that starts from `theta0`, with no trace.
    pub fn new(theta0: Vec<f64>, schedule: Schedule) -> Result<Self, Error> {
        check_finite("an entry of theta0", &theta0)?;
        let dimension = theta0.len();
        Ok(Self {
            schedule,
            trace: Trace::new(TraceRule::NONE, dimension),
            steps: 0,
            theta: theta0,
            lag: vec![0.0; dimension],
            change: vec![0.0; dimension],
        })
    }

    /// Uses this trace, empty at first, in [`observe`](Self::observe).
    pub fn with_trace(mut self, rule: TraceRule) -> Self {
        self.trace = Trace::new(rule, self.theta.len());
        self
    }

    /// One step of TD or LMS. Returns the error `reward − vᵀθ` from before the step.
    pub fn observe(&mut self, observation: Observation<'_>) -> Result<f64, Error> {
        self.check_row(observation.features)?;
        observation
            .next_features
            .map_or(Ok(()), |row| self.check_row(row))?;
        check_finite("the reward", [&observation.reward])?;
        check_finite("the weight", [&observation.weight])?;
        check_finite("the discount", [&observation.discount])?;
        let error = observation.reward - observation.regressor_dot(&self.theta);
        let gain = self.schedule.step(self.steps + 1) * observation.weight * error;
        let direction = self.trace.advance(&observation);
        direction.add_to(gain, &mut self.theta);
        direction.add_to(gain * self.steps as f64, &mut self.lag);
        self.steps += 1;
        Ok(error)
    }

    /// One step with any `Ā` and `b̄`.
    pub fn update(&mut self, matrix: &Matrix, vector: &[f64]) -> Result<(), Error> {
        crate::check::check_coefficients(matrix, vector, self.theta.len())?;
        self.change.fill(0.0);
        let step = self.schedule.step(self.steps + 1);
        Update::Dense { matrix, vector }.add_drift(step, 1.0, &self.theta, &mut self.change);
        Row::Dense(&self.change).add_to(1.0, &mut self.theta);
        Row::Dense(&self.change).add_to(self.steps as f64, &mut self.lag);
        self.steps += 1;
        Ok(())
    }

    /// The number of steps taken, `n`.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The last iterate, `θ_n`.
    pub fn theta(&self) -> &[f64] {
        &self.theta
    }

    /// The mean of `θ_1 … θ_n`, or `θ_0` before the first step.
    pub fn average(&self) -> Vec<f64> {
        let steps = self.steps.max(1) as f64;
        self.theta
            .iter()
            .zip(&self.lag)
            .map(|(last, lag)| last - lag / steps)
            .collect()
    }

    fn check_row(&self, row: Row<'_>) -> Result<(), Error> {
        let dimension = self.theta.len();
        match row {
            Row::Unit(index) => check_index("feature", index, dimension),
            Row::Dense(values) => {
                check_size("the number of features", values.len(), dimension)?;
                check_finite("a feature", values)
            }
            Row::Sparse(indices, values) => {
                check_size("the number of sparse entries", values.len(), indices.len())?;
                indices
                    .iter()
                    .try_for_each(|&i| check_index("feature", i as usize, dimension))?;
                check_finite("a feature", values)
            }
        }
    }
}
