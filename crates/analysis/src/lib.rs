//! From a problem to an answer. Each command of `surestep` is one method of [`Analysis`].

pub mod bounds;
pub mod shard;
pub mod tune;

mod bootstrap;
mod budget;
mod curves;
mod error;
mod filter;
mod limits;
mod prediction;
mod runs;
mod simulation;
mod summary;
mod tuning;

use std::sync::OnceLock;

use surestep_limits::Wanted;
use surestep_sa::{EdgeModel, Lsa, Schedule};

pub use self::error::Error;
use self::runs::add_simulation;
use self::tuning::Search;
use surestep_answer::Share;
use surestep_answer::{Answer, Iterate, Loss, Method, Part};
use surestep_problem::Problem;

/// The number of steps where neither the request nor the problem gives one.
pub const DEFAULT_STEPS: u64 = 10_000;

/// Hears what is being done, and the share of it that is complete, from any thread.
pub type Progress<'a> = dyn Fn(&str, f64) + Sync + 'a;

/// What the user asks for. Whatever is left out comes from the problem's `[run]`, or is a default.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The steps or schedules. Only a simulation uses more than the first.
    pub schedules: Vec<Schedule>,
    /// The number of steps.
    pub steps: Option<u64>,
    /// The number of simulated runs.
    pub replicas: Option<usize>,
    /// The seed of everything random.
    pub seed: Option<u64>,
    /// The error to tune.
    pub loss: Option<Loss>,
    /// Whose error it is.
    pub iterate: Iterate,
    /// Whether to add what only a report shows: curves against the step, and the paper's constants.
    pub report: bool,
}

/// One problem and one request.
pub struct Analysis<'a> {
    problem: &'a Problem,
    request: Request,
    progress: &'a Progress<'a>,
    model: OnceLock<Result<EdgeModel, surestep_sa::Error>>,
}

impl<'a> Analysis<'a> {
    /// Prepares, and computes nothing yet. Parallel work will use rayon's current pool.
    pub fn new(problem: &'a Problem, request: Request) -> Self {
        Self {
            problem,
            request,
            progress: &|_, _| {},
            model: OnceLock::new(),
        }
    }

    /// Tells `progress` of each stage.
    #[must_use]
    pub fn with_progress(self, progress: &'a Progress<'a>) -> Self {
        Self { progress, ..self }
    }

    /// The limits, the best constant step, its error and that of the user's step, and a simulation of both.
    pub fn analyze(&self) -> Result<Answer, Error> {
        let goal = self.goal()?;
        self.check_replicas()?;
        let mut answer = self.begin();
        self.add_difficulty(&mut answer);
        let wanted = Wanted {
            almost_sure: self.request.report,
            ..Wanted::ALL
        };
        let spread = self.add_limits(&mut answer, wanted, budget::LIMITS, Some(&goal))?;
        let best = self.add_tuning(&mut answer, &goal, spread, Search::Constant)?;
        self.add_checked_predictions(&mut answer, best.as_ref())?;
        self.add_filter(&mut answer, best.as_ref());
        if self.request.report {
            self.add_growth(&mut answer);
            self.add_sweep(&mut answer);
            self.add_bounds(&mut answer, bounds::Options::default())?;
        }
        Ok(answer)
    }

    /// The critical steps. If the request has a step, the certificate is for that step.
    pub fn limits(&self) -> Result<Answer, Error> {
        let mut answer = self.begin();
        self.add_limits(&mut answer, Wanted::ALL, budget::LIMITS_ALONE, None)?;
        if let Some(schedule) = self.request.schedules.first() {
            self.certify(&mut answer, schedule)?;
        }
        // A safe step can be useless, so its error comes with it where that is cheap.
        if let Some(schedule) = self.schedules().first() {
            let exact = self.predict_exactly(
                &mut answer,
                "prediction",
                schedule,
                budget::PREDICTION_FOR_REMARK,
            );
            answer.prediction = exact.map_or(Part::Absent, Part::Present);
        }
        self.add_filter(&mut answer, None);
        if self.request.report {
            self.add_growth(&mut answer);
        }
        Ok(answer)
    }

    /// The error of the step or schedule: exact where that is affordable, and else simulated.
    pub fn predict(&self) -> Result<Answer, Error> {
        let schedule = self.schedules().first().ok_or(Error::NoStep)?;
        let mut answer = self.begin();
        self.add_obstacle(&mut answer)?;
        self.add_prediction(&mut answer, schedule)?;
        self.add_filter(&mut answer, None);
        Ok(answer)
    }

    /// The best constant step and the best schedule, and the fewest steps that reach a `target` error.
    pub fn tune(&self, target: Option<f64>) -> Result<Answer, Error> {
        let goal = self.goal()?;
        let mut answer = self.begin();
        let wanted = Wanted {
            mean_square: true,
            fourth_moment: true,
            ..Wanted::NONE
        };
        let spread = self.add_limits(&mut answer, wanted, budget::LIMITS, Some(&goal))?;
        let best = self.add_tuning(&mut answer, &goal, spread, Search::All { target })?;
        self.add_filter(&mut answer, best.as_ref());
        if self.request.report {
            self.add_sweep(&mut answer);
        }
        Ok(answer)
    }

    /// Runs every step or schedule on shared paths. With a `share`, runs only its replicas, and the
    /// answer is a shard for [`merge`](crate::shard::merge).
    pub fn simulate(&self, share: Option<Share>) -> Result<Answer, Error> {
        if self.schedules().is_empty() {
            return Err(Error::NoStep);
        }
        let mut answer = self.begin();
        self.add_obstacle(&mut answer)?;
        match share {
            Some(share) => self.add_shard(&mut answer, share)?,
            None => self.add_runs(&mut answer, self.schedules(), false)?,
        }
        Ok(answer)
    }

    /// The paper's assumptions and constants, beside the true limit. Of the `options`, those that
    /// follow from the problem are filled in.
    pub fn bounds(&self, options: bounds::Options<'_>) -> Result<Answer, Error> {
        let mut answer = self.begin();
        let wanted = Wanted {
            mean_square: true,
            certificate: true,
            ..Wanted::NONE
        };
        self.add_limits(&mut answer, wanted, budget::LIMITS, None)?;
        self.add_bounds(&mut answer, options)?;
        Ok(answer)
    }

    fn add_bounds(&self, answer: &mut Answer, options: bounds::Options<'_>) -> Result<(), Error> {
        (self.progress)("computing the paper's constants", 0.0);
        let limit = answer.safe_limit();
        let options = bounds::Options {
            schedule: self.schedules().first().cloned(),
            critical_step: limit.map(|limit| limit.value),
            critical_method: limit.map_or("", |limit| limit.method.as_str()),
            certificate: answer
                .certificate
                .get()
                .and_then(|proof| Some((proof.step, proof.rate, proof.constant?))),
            ..options
        };
        answer.explain(
            &["bounds.binding_term", "holds", "ln", "ln_ln"],
            "it does not apply, is undecided or overflows, wherever it is",
        );
        answer.bounds = Some(bounds::compute(self.lsa(), &options)?);
        Ok(())
    }

    fn lsa(&self) -> &'a Lsa {
        self.problem.lsa().expect("solved")
    }

    fn schedules(&self) -> &[Schedule] {
        match self.request.schedules.as_slice() {
            [] => self.problem.run.schedule.as_slice(),
            given => given,
        }
    }

    fn steps(&self) -> u64 {
        self.request
            .steps
            .or(self.problem.run.steps)
            .unwrap_or(DEFAULT_STEPS)
    }

    fn seed(&self) -> u64 {
        self.request.seed.or(self.problem.run.seed).unwrap_or(0)
    }

    /// The model for exact analysis, or why there is none.
    fn model(&self) -> Result<&EdgeModel, &surestep_sa::Error> {
        self.model.get_or_init(|| edge_model(self.lsa())).as_ref()
    }

    /// What an exact solution is worth: on a fitted model, it is an estimate.
    fn solved(&self) -> Method {
        if self.problem.data().observations().is_some() {
            Method::Estimate
        } else {
            Method::Exact
        }
    }
}

/// The model of `lsa`, unless one matrix for each state would not fit in memory.
fn edge_model(lsa: &Lsa) -> Result<EdgeModel, surestep_sa::Error> {
    const MAX_NUMBERS: usize = 40_000_000;
    const MAX_STATES: usize = 500_000;
    let max_states = (MAX_NUMBERS / lsa.span().dimension().max(1).pow(2)).min(MAX_STATES);
    lsa.edge_model(max_states)
}
