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
/// The most numbers in one matrix for each state of an exact model, and the most states.
const MAX_MODEL_NUMBERS: usize = 40_000_000;
const MAX_MODEL_STATES: usize = 500_000;
/// The numbers of an exact model that are worth building for each second of the budget.
const MODEL_NUMBERS_PER_SECOND: f64 = 4e6;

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
        let named = |source: surestep_problem::Error| Error::Data {
            name: problem.name.clone(),
            source,
        };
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
                    self.held_out.push(HeldOut {
                        source,
                        loss: fold.loss,
                    });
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
        let (None, Data::FeatureLog { td, .. }, Some(folds)) = (
            &self.held_out[index].source,
            self.problem.data(),
            &self.folds,
        ) else {
            return Ok(self.kept_fold_source(index).clone());
        };
        let made = || self.replay_of(td, &folds.learned(index)?);
        made().map_err(|source| Error::Data {
            name: self.problem.name.clone(),
            source,
        })
    }

    /// The same if it is kept, and otherwise the whole log, whose steps take as long.
    pub fn kept_fold_source(&self, index: usize) -> &Source {
        self.held_out[index].source.as_ref().unwrap_or(&self.source)
    }

    /// The means and `θ*`, unless they are past the budget.
    pub fn solution(&self) -> Option<&Solution> {
        self.is_solved.then(|| self.problem.solution().ok())?
    }

    /// The solution, where the problem is a filter.
    pub fn filter(&self) -> Option<&Filter> {
        self.solution()?.filter()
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
            inputs: stretch
                .inputs
                .into_iter()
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
        if loss != Loss::Prediction {
            return self.start_error(loss);
        }
        let held_out = (self.held_out.iter())
            .map(|fold| fold.loss.at(&self.theta0) / self.held_out.len() as f64);
        let recorded = || {
            let replay = self.replay(self.recording()?, u64::MAX).ok()?;
            Some(replay.error_without_learning() - self.wiener.as_ref()?.error)
        };
        held_out
            .reduce(|a, b| a + b)
            .or_else(|| self.start_error(loss))
            .or_else(recorded)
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
        self.model
            .get_or_init(build)
            .as_ref()
            .map_err(Reason::clone)
    }

    /// The same with the projected error as its loss.
    pub fn projected_model(&self) -> Result<&EdgeModel, Reason> {
        let build = || self.model_of(self.projected.as_ref().ok_or(Reason::NoSolution)?);
        self.projected_model
            .get_or_init(build)
            .as_ref()
            .map_err(Reason::clone)
    }

    /// The exact model of this problem or of a resample, unless no stage could afford to use it.
    pub fn model_of(&self, lsa: &Lsa) -> Result<EdgeModel, Reason> {
        let stage = self.budget.question().unwrap_or(Stage::Search);
        let numbers = (MODEL_NUMBERS_PER_SECOND * self.budget.seconds(stage)) as usize;
        let per_state = lsa.span().dimension().pow(2) + 32;
        let max_states = (numbers.min(MAX_MODEL_NUMBERS) / per_state).min(MAX_MODEL_STATES);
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

    /// Whether there is an error of predictions, beside that of the parameters.
    pub fn predicts(&self) -> bool {
        self.wiener.is_some()
            || !self.held_out.is_empty()
            || self
                .lsa()
                .is_some_and(|lsa| lsa.prediction_loss().is_some())
    }

    /// The error that is meant. To tune a step, a recording is replayed wherever that can give this error.
    fn resolve_goal(&self) -> Result<Goal, Error> {
        let Request {
            iterate,
            measure,
            root,
            episodes,
            checkpoints,
            ..
        } = *self.request;
        let loss = self.request.loss.unwrap_or(if self.predicts() {
            Loss::Prediction
        } else {
            Loss::Parameter
        });
        let kind = self.problem.kind;
        let has_episodes = || kind == Kind::Td && episode_length(&self.source).is_some();
        let is_over_time = measure == Some(Measure::Mean) || episodes.is_some();
        if loss == Loss::Prediction && !self.predicts() && !self.is_singular() {
            return Err(Error::NothingPredicted);
        } else if loss == Loss::Projected && kind != Kind::Td {
            return Err(Error::NotProjected);
        } else if iterate != Iterate::Last && is_over_time {
            return Err(Error::AverageOverTime);
        } else if episodes.is_some() && !has_episodes() {
            return Err(Error::NoEpisodes);
        } else if root && loss == Loss::Prediction && kind == Kind::Lms {
            return Err(Error::RootOfExcess);
        }
        if self.request.loss == Some(Loss::Parameter) {
            self.required_lsa()?;
        }
        let given = episodes.or(self.request.steps).or(self.problem.run.steps);
        let can_replay = self.budget.question().is_none()
            && loss == Loss::Prediction
            && iterate == Iterate::Last
            && measure != Some(Measure::Final);
        let windows = self.recording().map(|recording| recording.windows() as u64);
        let replayed =
            windows.filter(|&windows| can_replay && given.is_none_or(|steps| steps <= windows));
        let steps = given.or(replayed).unwrap_or(DEFAULT_STEPS);
        check_positive("the number of steps", steps as f64)?;
        check_limit(
            "the number of checkpoints",
            checkpoints.unwrap_or(0),
            MAX_CHECKPOINTS,
        )?;
        let measure = if replayed.is_some() {
            Measure::Mean
        } else {
            measure.unwrap_or_default()
        };
        let criterion = Criterion {
            loss,
            iterate,
            measure,
            root,
            in_episodes: episodes.is_some(),
            checkpoints,
        };
        Ok(Goal {
            steps,
            criterion,
            replayed: replayed.is_some(),
        })
    }
}
