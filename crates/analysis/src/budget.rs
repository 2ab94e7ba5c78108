//! How much work each stage of an analysis may start on.

use surestep_answer::Stage;
use surestep_predict::WORK_PER_SECOND;

/// The most numbers in one matrix for each state of an exact model, and the most states.
const MAX_MODEL_NUMBERS: usize = 40_000_000;
const MAX_MODEL_STATES: usize = 500_000;
/// The numbers of an exact model that are worth building for each second of the budget.
const MODEL_NUMBERS_PER_SECOND: f64 = 4e6;

/// How much work an analysis may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Effort {
    /// About a second of one core
    Quick,
    /// Up to about five seconds
    #[default]
    Normal,
    /// Minutes, for exact answers where a simulation would give the same advice
    Thorough,
}

/// What one row of a comparison may spend.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// Its share of the work that the [`Effort`] allows.
    pub share: f64,
    /// Whether runs may look past the limit where an exact search has ended near it.
    pub past_limit: bool,
    /// Whether the fresh runs of a simulated row also give its error at each step of its sweep.
    pub fresh_sweep: bool,
}

/// The seconds of one core for each stage.
///
/// Work is counted from sizes and never read off a clock, so the choice between an exact answer and an
/// estimate is the same on every machine.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    total: f64,
    /// The stage that the command is about, if it is about one.
    pub question: Option<Stage>,
}

impl Budget {
    pub fn new(effort: Effort, question: Option<Stage>) -> Self {
        let total = match effort {
            Effort::Quick => 1.0,
            Effort::Normal => 5.0,
            Effort::Thorough => 300.0,
        };
        Self { total, question }
    }

    /// Keeps only this share of the whole.
    pub fn scale(&mut self, share: f64) {
        self.total *= share;
    }

    /// The shares of `analyze` add up to more than 1, as no problem uses all of them.
    pub fn seconds(self, stage: Stage) -> f64 {
        let is_question = self.question == Some(stage);
        let share = match stage {
            Stage::Limits | Stage::Prediction if is_question => 4.0,
            Stage::Simulation if is_question => 2.0,
            // Runs then stand in for the prediction.
            Stage::Simulation if self.question == Some(Stage::Prediction) => 4.0,
            Stage::Schedule => 3.0,
            Stage::Comparing => 1.0,
            Stage::Solving | Stage::Resampling if self.question.is_some() => 1.0,
            Stage::Limits
                if matches!(self.question, Some(Stage::Prediction | Stage::Simulation)) =>
            {
                0.05
            }
            Stage::Curves | Stage::Constants => 0.5,
            Stage::Limits => 0.36,
            Stage::Search => 0.3,
            Stage::Solving => 0.16,
            Stage::Resampling => 0.12,
            Stage::Confirming => 0.2,
            Stage::Blocks | Stage::Prediction | Stage::Simulation | Stage::Describing => 0.06,
        };
        share * self.total
    }

    /// The same in the multiply-adds that the exact solvers count.
    pub fn work(self, stage: Stage) -> f64 {
        self.seconds(stage) * WORK_PER_SECOND
    }

    /// The most states of an exact model of this `dimension` that some stage could afford to use.
    pub fn model_states(self, dimension: usize) -> usize {
        let seconds = self.seconds(self.question.unwrap_or(Stage::Search));
        let numbers = ((MODEL_NUMBERS_PER_SECOND * seconds) as usize).min(MAX_MODEL_NUMBERS);
        (numbers / (dimension.pow(2) + 32)).min(MAX_MODEL_STATES)
    }

    /// The seconds that a required answer may take by its cheapest method, where no method fits its
    /// share.
    pub fn last_resort(self) -> f64 {
        60.0 * self.total
    }
}
