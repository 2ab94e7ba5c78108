//! Problems beside the workloads: their neighbouring sizes, and every other kind of step.

mod list;
mod sources;

use anyhow::Result;
use surestep_linalg::Matrix;
use surestep_markov::stream;
use surestep_sa::{Lsa, Schedule, Span};

pub use self::list::variants;
use self::sources::Problem;

/// A problem, and how it is run.
pub struct Variant {
    /// The workload that it is nearest to.
    pub family: &'static str,
    /// How it differs from that, or nothing for a problem of the workload's own sizes.
    pub change: &'static str,
    problem: Problem,
    schedules: usize,
    decreasing: bool,
    pub steps: u64,
    /// Otherwise there are enough for the time allowed.
    pub replicas: Option<usize>,
}

impl Variant {
    fn new(change: &'static str, problem: Problem) -> Self {
        Self {
            family: "",
            change,
            problem,
            schedules: 1,
            decreasing: false,
            steps: 10_000,
            replicas: None,
        }
    }

    fn sweep(self, schedules: usize) -> Self {
        Self { schedules, ..self }
    }

    fn decreasing(self) -> Self {
        Self {
            decreasing: true,
            ..self
        }
    }

    fn run(self, replicas: usize, steps: u64) -> Self {
        Self {
            replicas: Some(replicas),
            steps,
            ..self
        }
    }

    pub fn schedules(&self, dimension: usize) -> Result<Vec<Schedule>> {
        let power = if self.decreasing { 0.6 } else { 0.0 };
        let step = |k: usize| 0.1 / (dimension + k) as f64;
        Ok((0..self.schedules)
            .map(|k| Schedule::polynomial(step(k), 10.0, power))
            .collect::<Result<_, _>>()?)
    }

    /// Errors are measured from zero, as the time does not depend on `θ*`.
    pub fn lsa(&self, seed: u64) -> Result<Lsa> {
        let source = self.problem.source(&mut stream(seed, 0))?;
        let dimension = source.dimension();
        let identity = Matrix::identity(dimension, dimension);
        let span = Span::full(dimension);
        Ok(Lsa::with_means(
            source,
            None,
            identity,
            vec![0.0; dimension],
            span,
        )?)
    }
}
