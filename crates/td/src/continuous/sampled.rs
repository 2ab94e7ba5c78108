//! TD on a kernel that can only be sampled.

use rayon::prelude::*;
use surestep_linalg::{Lu, Matrix, add_scaled, apply, difference};
use surestep_markov::{Kernel, Rng, stream};
use surestep_sa::{Estimate, Lsa, OuterSum, QuadraticLoss, Row, Source, Span, Update, UpdateSum};

use super::{Task, check_feature_count};
use crate::error::{Error, check};
use crate::{Note, Td, TdProblem};

/// The independent runs behind the intervals.
const RUNS: u64 = 16;

/// How the means of a sampled problem are estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    /// The steps to average over. They are shared by 16 runs, and each first runs for a quarter of
    /// its share to forget its start, so that must be long beside the mixing time.
    pub steps: u64,
    /// The seed, which gives the same numbers whatever the threads.
    pub seed: u64,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            steps: 1 << 22,
            seed: 0,
        }
    }
}

/// A problem whose `A`, `b` and `θ*` are estimates.
#[derive(Clone, Debug)]
pub struct SampledProblem {
    /// The problem, with the estimates in place of the means.
    pub problem: TdProblem,
    /// Each entry of `θ*` with its 95% interval. Errors smaller than these cannot be measured.
    pub theta_star: Vec<Estimate>,
}

/// The averages of `Ā`, `b̄` and `ψψᵀ`.
struct Averages {
    matrix: Matrix,
    vector: Vec<f64>,
    second_moment: Matrix,
    episodes_end: bool,
}

impl Averages {
    fn of_run(source: &Source, steps: u64, rng: &mut Rng) -> Self {
        let d = source.dimension();
        let share = (steps as f64).recip();
        let mut path = source.path(rng);
        for _ in 0..steps / 4 {
            path.advance(rng);
        }
        let mut means = UpdateSum::new(d);
        let mut second_moment = OuterSum::new(d);
        let mut episodes_end = false;
        for _ in 0..steps {
            if let Update::RankOne {
                direction,
                observation,
            } = path.advance(rng)
            {
                means.add(share, direction, &observation);
                second_moment.add(share, observation.features, observation.features);
                episodes_end |= observation.reset;
            }
        }
        let (matrix, vector) = means.finish();
        Self {
            matrix,
            vector,
            second_moment: second_moment.finish(),
            episodes_end,
        }
    }

    fn of_runs(runs: &[Self], d: usize) -> Self {
        let mut mean = Self {
            matrix: Matrix::zeros(d, d),
            vector: vec![0.0; d],
            second_moment: Matrix::zeros(d, d),
            episodes_end: false,
        };
        let share = (runs.len() as f64).recip();
        for run in runs {
            add_scaled(mean.matrix.as_mut(), share, run.matrix.as_ref());
            add_scaled(
                mean.second_moment.as_mut(),
                share,
                run.second_moment.as_ref(),
            );
            Row::Dense(&run.vector).add_to(share, &mut mean.vector);
            mean.episodes_end |= run.episodes_end;
        }
        mean
    }
}

impl Td {
    /// TD on a user's own kernel. `A`, `b` and `θ*` are estimated by simulation, and the value
    /// error is measured against the values of `θ*`.
    pub fn on_kernel<K, T>(
        &self,
        kernel: K,
        task: T,
        sampling: Sampling,
    ) -> Result<SampledProblem, Error>
    where
        K: Kernel + 'static,
        T: Task<K::State> + 'static,
    {
        check_feature_count(task.dimension())?;
        let source = self.source(kernel, task);
        let Sampling { steps, seed } = sampling;
        check("steps", steps as f64, "at least 16", steps >= RUNS)?;
        let d = source.dimension();
        let theta0 = self.theta0(d)?;
        // Replicas take their streams from 0 up, and must not meet the data that gave θ*.
        let run =
            |index| Averages::of_run(&source, steps / RUNS, &mut stream(seed, u64::MAX - index));
        let runs: Vec<Averages> = (0..RUNS).into_par_iter().map(run).collect();
        let mean = Averages::of_runs(&runs, d);
        self.check_ending(mean.episodes_end, None)?;
        let mut squares = (0..d).map(|i| mean.second_moment[(i, i)]);
        squares
            .try_for_each(|square| check("the mean square of a feature", square, "finite", true))?;
        let span = Span::of_second_moment(mean.second_moment.as_ref())?;
        let lsa = Lsa::with_means(source, Some(theta0), mean.matrix, mean.vector, span)?;
        let theta_star = intervals(&lsa, &runs)?;
        let loss = QuadraticLoss::of_matrix(mean.second_moment)?;
        let notes = vec![Note::Sampled(steps / RUNS * RUNS), Note::ErrorAgainstFit];
        Ok(SampledProblem {
            problem: TdProblem::new(lsa.with_prediction_loss(loss)?, notes, None),
            theta_star,
        })
    }
}

/// To first order, a run alone would give `θ* + A⁻¹·(b_run − A_run·θ*)`.
fn intervals(lsa: &Lsa, runs: &[Averages]) -> Result<Vec<Estimate>, Error> {
    let theta_star = lsa.theta_star()?;
    let span = lsa.span();
    let solver = Lu::new(lsa.span_mean()?)?;
    let shift = |run: &Averages| {
        let drift = difference(&run.vector, &apply(run.matrix.as_ref(), theta_star));
        span.lift(&solver.solve(&span.project(&drift)))
    };
    let shifts: Vec<Vec<f64>> = runs.iter().map(shift).collect();
    let entry = |i: usize| {
        let alone = shifts.iter().map(|shift| theta_star[i] + shift[i]);
        Estimate::of_mean(&alone.collect::<Vec<_>>())
    };
    Ok((0..theta_star.len()).map(entry).collect())
}
