use anyhow::Result;
use surestep_markov::Rng;
use surestep_sa::{Schedule, Source};

type Draw = dyn Fn(&mut Rng) -> Result<Source>;

/// A problem, and how it is run.
pub struct Variant {
    /// How it differs from the nearest workload, or nothing for a problem of the workload's own sizes.
    pub change: &'static str,
    pub source: Box<Draw>,
    schedules: usize,
    decreasing: bool,
    pub steps: u64,
    /// Otherwise there are enough for the time allowed.
    pub replicas: Option<usize>,
}

impl Variant {
    pub fn new(
        change: &'static str,
        source: impl Fn(&mut Rng) -> Result<Source> + 'static,
    ) -> Self {
        Self {
            change,
            source: Box::new(source),
            schedules: 1,
            decreasing: false,
            steps: 10_000,
            replicas: None,
        }
    }

    pub fn sweep(self, schedules: usize) -> Self {
        Self { schedules, ..self }
    }

    pub fn decreasing(self) -> Self {
        Self {
            decreasing: true,
            ..self
        }
    }

    pub fn run(self, replicas: usize, steps: u64) -> Self {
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
}
