//! What every stage of one command shares: the problem, the request, the budget and the models.

use std::borrow::Cow;
use std::sync::OnceLock;

use surestep_answer::{Criterion, Iterate, Kind, Loss, Measure, Method, Reason, Stage};
use surestep_linalg::difference;
use surestep_lms::{Filter, Recording, Wiener};
use surestep_problem::{Data, Problem, Solution};
use surestep_replay::{Passage, Replay};
use surestep_sa::check::{check_limit, check_positive};
use surestep_sa::{EdgeModel, Lsa, QuadraticLoss, Schedule, Source};
use surestep_sim::{Backend, episode_length};
use surestep_td::{Episodes, Folds, Td};

use crate::blocks::{self, Block};
use crate::budget::{Allowance, Budget};
use crate::error::Error;
use crate::measure;
use crate::monitor::Monitor;
use crate::projected;
use crate::request::{DEFAULT_STEPS, Goal, Request};

/// The parts into which a log is divided, each held out in turn.
const FOLDS: usize = 5;
/// The most rows of a fold that is kept, with its tables, from one simulation to the next.
const MOST_KEPT_ROWS: usize = 1 << 16;
const MAX_CHECKPOINTS: usize = 100_000;

/// The part of a log that is learned from, and the error on the rest.
pub struct HeldOut {
    /// `None` for a long log, whose folds and their tables are made one at a time.
    pub source: Option<Source>,
    pub loss: QuadraticLoss,
}

pub struct Context<'a> {
    pub problem: Cow<'a, Problem>,
    pub request: &'a Request,
    pub budget: Budget,
    pub monitor: Monitor<'a>,
    /// Where simulations run.
    pub backend: &'a dyn Backend,
    pub goal: Goal,
    /// What the problem may spend as one row of a comparison, if it is one.
    pub row: Option<Allowance>,
    pub block: Option<Block>,
    pub source: Source,
    pub theta0: Vec<f64>,
    /// A log of features, divided up, unless it is too short for that.
    pub folds: Option<Folds>,
    pub held_out: Vec<HeldOut>,
    /// The best fixed filter for a recording.
    pub wiener: Option<Wiener>,
    /// The input that a recording's intercept multiplies.
    ones: Vec<f64>,
    is_solved: bool,
    model: OnceLock<Result<EdgeModel, Reason>>,
    /// The recursion with the projected error as its loss, where that is the goal.
    pub projected: Option<Lsa>,
    projected_model: OnceLock<Result<EdgeModel, Reason>>,
}

impl<'a> Context<'a> {
    /// Solves for the means and `θ*`, if that fits the budget. `question` is the stage that the
    /// command is mainly about, which gets a larger share.
    pub fn new(
        problem: &'a Problem,
        request: &'a Request,
        monitor: Monitor<'a>,
        backend: &'a dyn Backend,
        question: Option<Stage>,
    ) -> Result<Self, Error> {
        let budget = Budget::new(request.effort, question);
        let named = |error| Error::in_data(problem, error);
        monitor.begin(Stage::Blocks)?;
        let block = blocks::choose(problem, budget.seconds(Stage::Blocks));
        let problem = match block {
            Some(block) => Cow::Owned(problem.clone().with_block(Some(block.length))),
            None => Cow::Borrowed(problem),
        };
        monitor.begin(Stage::Solving)?;
        // The parameter error and the projected one have no meaning without θ*.
        // Nor is the Wiener solution the best filter where a rule has an output error of its own.
        let needs_solution = !problem.is_plain()
            && (problem.source().map_err(named)?.rule())
                .is_some_and(|rule| rule.is_filter() && !rule.program().has_plain_error());
        let allowed =
            if matches!(request.loss, Some(Loss::Parameter | Loss::Projected)) || needs_solution {
                budget.last_resort()
            } else {
                budget.seconds(Stage::Solving)
            };
        let is_solved = problem.solve_seconds() <= allowed;
        if needs_solution && !is_solved {
            return Err(Error::Unsolved {
                seconds: problem.solve_seconds(),
            });
        }
        let source = if is_solved {
            problem.lsa().map(|lsa| lsa.source().clone())
        } else {
            problem.source()
        };
        let mut context = Self {
            source: source.map_err(named)?,
            theta0: problem.theta0(),
            problem,
            request,
            budget,
            monitor,
            backend,
            block,
            folds: None,
            held_out: Vec::new(),
            wiener: None,
            ones: Vec::new(),
            is_solved,
            goal: Goal::default(),
            row: None,
            model: OnceLock::new(),
            projected: None,
            projected_model: OnceLock::new(),
        };
        context.prepare_data().map_err(named)?;
        context.goal = context.resolve_goal()?;
        if context.goal.criterion.loss == Loss::Projected && !context.is_singular() {
            let lsa = context.required_lsa()?;
            let plain = context.problem.plain_solution().map_err(named)?;
            let loss = projected::loss(plain.lsa(), lsa.theta_star()?)?;
            context.projected = Some(lsa.clone().with_prediction_loss(loss)?);
        }
        Ok(context)
    }

    fn prepare_data(&mut self) -> Result<(), surestep_problem::Error> {
        match self.problem.data() {
            Data::FeatureLog { td, episodes } => {
                let folds = match td.folds(episodes, FOLDS) {
                    Err(surestep_td::Error::TooShortToHoldOut) => return Ok(()),
                    folds => folds?,
                };
                for index in 0..folds.count() {
                    let fold = folds.fold(index)?;
                    let is_kept = fold.learned.rows() <= MOST_KEPT_ROWS;
                    let source = is_kept
                        .then(|| self.replay_of(td, &fold.learned))
                        .transpose()?;
                    let loss = fold.loss;
                    self.held_out.push(HeldOut { source, loss });
                }
                self.folds = Some(folds);
            }
            Data::Recording { recording, .. } => {
                if recording.has_intercept() {
                    self.ones = vec![1.0; recording.windows()];
                }
                self.wiener = Some(match self.filter() {
                    Some(filter) => filter.best().clone(),
                    None => Wiener::of_recording(recording, Some(&self.theta0))?,
                });
            }
            Data::Model(_) | Data::StateLog { .. } => {}
        }
        Ok(())
    }

    fn replay_of(&self, td: &Td, episodes: &Episodes) -> Result<Source, surestep_problem::Error> {
        let plain = td.replay(episodes, self.problem.block())?;
        self.problem.with_algorithm(plain)
    }

    /// What the fold at `index` of a log learns from.
    pub fn fold_source(&self, index: usize) -> Result<Source, Error> {
        match (
            &self.held_out[index].source,
            self.problem.data(),
            &self.folds,
        ) {
            (None, Data::FeatureLog { td, .. }, Some(folds)) => {
                let made = || self.replay_of(td, &folds.learned(index)?);
                made().map_err(|error| Error::in_data(&self.problem, error))
            }
            (kept, ..) => Ok(kept.as_ref().unwrap_or(&self.source).clone()),
        }
    }

    /// Whether the value error is measured on the held-out folds of a log.
    pub fn holds_out(&self) -> bool {
        !self.held_out.is_empty()
    }

    /// The means and `θ*`, unless they are past the budget.
    pub fn solution(&self) -> Option<&Solution> {
        self.is_solved.then(|| self.problem.solution().ok())?
    }

    /// The solution, where the problem is a filter.
    pub fn filter(&self) -> Option<&Filter> {
        self.solution()?.filter()
    }

    /// The best fixed filter, of a recording or of a model.
    pub fn best_filter(&self) -> Option<&Wiener> {
        self.wiener.as_ref().or(self.filter().map(Filter::best))
    }

    pub fn lsa(&self) -> Option<&Lsa> {
        self.solution().map(Solution::lsa)
    }

    /// The recursion, for what cannot be done without it.
    pub fn required_lsa(&self) -> Result<&Lsa, Error> {
        self.lsa().ok_or_else(|| Error::Unsolved {
            seconds: self.problem.solve_seconds(),
        })
    }

    /// Whether the problem was solved, and has no `θ*`.
    pub fn is_singular(&self) -> bool {
        self.lsa().is_some_and(|lsa| lsa.theta_star().is_err())
    }

    pub fn recording(&self) -> Option<&Recording> {
        match self.problem.data() {
            Data::Recording { recording, .. } => Some(recording),
            _ => None,
        }
    }

    /// The pass through the first `windows` of the problem's recording.
    pub fn replay<'b>(
        &'b self,
        recording: &'b Recording,
        windows: u64,
    ) -> Result<Replay<'b>, Error> {
        if let Some(rule) = self.source.rule() {
            return Ok(Replay::of_rule(rule, self.theta0.clone())?.first(windows as usize));
        }
        let passages = recording.stretches().map(|stretch| Passage {
            inputs: (stretch.inputs.into_iter())
                .chain(self.ones.get(..stretch.desired.len()))
                .collect(),
            desired: stretch.desired,
            weights: stretch.weights,
        });
        Ok(Replay::new(passages.collect(), self.theta0.clone())?.first(windows as usize))
    }

    /// The squared error of `θ_0`, where the problem has a `θ*`.
    pub fn start_error(&self, loss: Loss) -> Option<f64> {
        let lsa = self.lsa()?;
        let miss = difference(&self.theta0, lsa.theta_star().ok()?);
        Some(match loss {
            Loss::Parameter => lsa.span().recurrent_squared_norm(&miss),
            Loss::Prediction => lsa.prediction_loss()?.at(&miss),
            Loss::Projected => self.projected.as_ref()?.prediction_loss()?.at(&miss),
        })
    }

    /// The same as runs measure it: on a log's held-out returns, and on a recording even without a `θ*`.
    pub fn measured_start_error(&self, loss: Loss) -> Option<f64> {
        if loss == Loss::Prediction && self.holds_out() {
            let share = |fold: &HeldOut| fold.loss.at(&self.theta0) / self.held_out.len() as f64;
            return Some(self.held_out.iter().map(share).sum());
        }
        self.start_error(loss).or_else(|| {
            let recording = self.recording().filter(|_| loss == Loss::Prediction)?;
            let replay = self.replay(recording, u64::MAX).ok()?;
            Some(replay.error_without_learning() - self.wiener.as_ref()?.error)
        })
    }

    /// The error of a `goal` that is not replayed, if nothing is learned.
    pub fn goal_at_start(&self, goal: Goal) -> Option<f64> {
        let square = self.measured_start_error(goal.criterion.loss)?;
        Some(measure::of_square(goal.criterion, square))
    }

    /// The regulariser of NLMS.
    pub fn epsilon(&self) -> Option<f64> {
        self.recording()
            .map_or_else(|| self.filter()?.epsilon(), Recording::epsilon)
    }

    /// The model for exact analysis, or why there is none.
    pub fn model(&self) -> Result<&EdgeModel, Reason> {
        let build = || self.model_of(self.lsa().ok_or(Reason::PastBudget)?);
        let model = self.model.get_or_init(build);
        model.as_ref().map_err(Reason::clone)
    }

    /// The same with the projected error as its loss.
    pub fn projected_model(&self) -> Result<&EdgeModel, Reason> {
        let build = || self.model_of(self.projected.as_ref().ok_or(Reason::NoSolution)?);
        let model = self.projected_model.get_or_init(build);
        model.as_ref().map_err(Reason::clone)
    }

    /// The exact model of this problem or of a resample, unless no stage could afford to use it.
    pub fn model_of(&self, lsa: &Lsa) -> Result<EdgeModel, Reason> {
        let max_states = self.budget.model_states(lsa.span().dimension());
        lsa.edge_model(max_states).map_err(|error| match error {
            surestep_sa::Error::TooLarge { .. } => Reason::PastBudget,
            error => Reason::failed(error),
        })
    }

    pub fn schedules(&self) -> &[Schedule] {
        match self.request.schedules.as_slice() {
            [] => self.problem.run.schedule.as_slice(),
            given => given,
        }
    }

    pub fn given_replicas(&self) -> Option<usize> {
        self.request.replicas.or(self.problem.run.replicas)
    }

    pub fn seed(&self) -> u64 {
        self.request.seed.or(self.problem.run.seed).unwrap_or(0)
    }

    /// The label of an exact solution. On a model fitted to data, it is only an estimate.
    pub fn exact_method(&self) -> Method {
        match self.problem.data().observations() {
            Some(_) => Method::Estimate,
            None => Method::Exact,
        }
    }

    /// The error that is meant. To tune a step, a recording is replayed wherever that can give this error.
    fn resolve_goal(&self) -> Result<Goal, Error> {
        let request = self.request;
        let predicts = self.wiener.is_some()
            || self.holds_out()
            || self.lsa().and_then(Lsa::prediction_loss).is_some();
        let loss = match request.loss {
            Some(loss) => loss,
            None if predicts => Loss::Prediction,
            None => Loss::Parameter,
        };
        let mut criterion = Criterion {
            loss,
            iterate: request.iterate,
            measure: request.measure.unwrap_or_default(),
            root: request.root,
            in_episodes: request.episodes.is_some(),
            checkpoints: request.checkpoints,
        };
        let kind = self.problem.kind;
        let has_episodes = || kind == Kind::Td && episode_length(&self.source).is_some();
        let is_over_time = criterion.measure == Measure::Mean || criterion.in_episodes;
        if loss == Loss::Prediction && !predicts && !self.is_singular() {
            return Err(Error::NothingPredicted);
        } else if loss == Loss::Projected && kind != Kind::Td {
            return Err(Error::NotProjected);
        } else if criterion.iterate != Iterate::Last && is_over_time {
            return Err(Error::AverageOverTime);
        } else if criterion.in_episodes && !has_episodes() {
            return Err(Error::NoEpisodes);
        } else if criterion.root && loss == Loss::Prediction && kind == Kind::Lms {
            return Err(Error::RootOfExcess);
        }
        if request.loss == Some(Loss::Parameter) {
            self.required_lsa()?;
        }
        let given = (request.episodes.or(request.steps)).or(self.problem.run.steps);
        let can_replay = self.budget.question.is_none()
            && loss == Loss::Prediction
            && criterion.iterate == Iterate::Last
            && request.measure != Some(Measure::Final);
        let windows = self.recording().map(|recording| recording.windows() as u64);
        let replayed =
            windows.filter(|&windows| can_replay && given.is_none_or(|steps| steps <= windows));
        if replayed.is_some() {
            criterion.measure = Measure::Mean;
        }
        let steps = given.or(replayed).unwrap_or(DEFAULT_STEPS);
        check_positive("the number of steps", steps as f64)?;
        let checkpoints = request.checkpoints.unwrap_or(0);
        check_limit("the number of checkpoints", checkpoints, MAX_CHECKPOINTS)?;
        Ok(Goal {
            steps,
            criterion,
            replayed: replayed.is_some(),
        })
    }
}
