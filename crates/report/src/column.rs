//! The errors that a table or a plot can show.

use itertools::Itertools;
use surestep_answer::number::counted;
use surestep_answer::{
    Answer, Criterion, Errors, Iterate, Kind, Loss, Measure, Precision, Prediction, Quantiles,
    Simulated, SimulatedPoint, ValueTarget,
};

use crate::plot::Axis;
use crate::words::{cell, those_that_apply, with_margin};

/// The name of a filter's error where the Wiener filter's is not subtracted.
pub const WHOLE_ERROR: &str = "mean squared output error";

/// One kind of error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// The error of what is predicted.
    Value,
    Parameter,
    /// The answer's own criterion, where that has no name of its own.
    Chosen,
}

/// The error that was asked for. A result of 0.1.0 says so only in its tuning.
pub fn criterion(answer: &Answer) -> Criterion {
    let (loss, iterate) = match (answer.tuning.get(), answer.problem.initial_value_error) {
        (Some(tuning), _) => (tuning.loss, tuning.iterate),
        (None, Some(_)) => (Loss::Prediction, Iterate::Last),
        (None, None) => (Loss::Parameter, Iterate::Last),
    };
    answer.criterion.unwrap_or(Criterion {
        loss,
        iterate,
        ..Criterion::default()
    })
}

/// One error of a prediction, with its interval if it is simulated.
pub fn predicted(prediction: &Prediction, column: Column, iterate: Iterate) -> String {
    let mean = column.of(&prediction.errors, iterate);
    prediction.simulated.map_or_else(
        || cell(mean),
        |runs| with_margin(mean, column.standard_error(&runs, iterate), runs.replicas),
    )
}

/// A budget, in steps or in episodes.
pub fn budget(answer: &Answer, steps: u64) -> String {
    let in_episodes = criterion(answer).in_episodes;
    counted(steps, if in_episodes { "episode" } else { "step" })
}

/// A budget as a time: "after 100 steps" or, for a mean, "over 100 steps".
pub fn when(answer: &Answer, steps: u64) -> String {
    match criterion(answer).measure {
        Measure::Mean => format!("over {}", budget(answer, steps)),
        Measure::Final => format!("after {}", budget(answer, steps)),
    }
}

/// The axis of time of a learning curve. It is linear if the curve's points are evenly spaced.
pub fn time_axis(answer: &Answer, is_even: bool) -> Axis {
    let criterion = criterion(answer);
    let unit = if criterion.in_episodes {
        "episodes"
    } else {
        "steps n"
    };
    if is_even || criterion.checkpoints.is_some() {
        Axis::linear(unit)
    } else {
        Axis::log(unit)
    }
}

impl Column {
    /// The errors with names that the problem has, the prediction's first.
    pub fn named(answer: &Answer) -> &'static [Self] {
        let start = answer.problem.initial();
        match (start.value_error, start.mse) {
            (Some(_), Some(_)) => &[Self::Value, Self::Parameter],
            (Some(_), None) => &[Self::Value],
            (None, _) => &[Self::Parameter],
        }
    }

    /// The errors that tables show.
    pub fn shown(answer: &Answer) -> &'static [Self] {
        if criterion(answer).is_named() {
            Self::named(answer)
        } else {
            &[Self::Chosen]
        }
    }

    /// The error that was asked for.
    pub fn asked(answer: &Answer) -> Self {
        match criterion(answer) {
            criterion if !criterion.is_named() => Self::Chosen,
            criterion if criterion.loss == Loss::Parameter => Self::Parameter,
            _ => Self::Value,
        }
    }

    pub fn of(self, errors: &Errors, iterate: Iterate) -> Option<f64> {
        match (self, iterate) {
            (Self::Chosen, _) => errors.error,
            (Self::Value, Iterate::Last) => errors.value_error,
            (Self::Value, _) => errors.averaged_value_error,
            (Self::Parameter, Iterate::Last) => errors.mse,
            (Self::Parameter, _) => errors.averaged_mse,
        }
    }

    pub fn standard_error(self, precision: &Precision, iterate: Iterate) -> Option<f64> {
        self.of(&precision.standard_errors(), iterate)
    }

    pub fn quantiles(self, run: &Simulated) -> Option<Quantiles> {
        match self {
            Self::Value => run.value_error_quantiles,
            Self::Parameter => Some(run.quantiles),
            Self::Chosen => run.error_quantiles,
        }
    }

    /// The mean at a point of a curve, its standard error and its spread.
    pub fn at(self, point: &SimulatedPoint) -> Option<(f64, Option<f64>, Quantiles)> {
        Some(match self {
            Self::Value => (
                point.value_error?,
                point.value_error_stderr,
                point.value_error_quantiles?,
            ),
            Self::Parameter => (point.mse?, point.mse_stderr, point.quantiles),
            Self::Chosen => (point.error?, point.error_stderr, point.error_quantiles?),
        })
    }

    /// Its field in JSON.
    pub fn field(self, iterate: Iterate) -> &'static str {
        match (self, iterate) {
            (Self::Chosen, _) => "error",
            (Self::Value, Iterate::Last) => "value_error",
            (Self::Value, _) => "averaged_value_error",
            (Self::Parameter, Iterate::Last) => "mse",
            (Self::Parameter, _) => "averaged_mse",
        }
    }

    fn loss(self, answer: &Answer) -> Loss {
        match self {
            Self::Value => Loss::Prediction,
            Self::Parameter => Loss::Parameter,
            Self::Chosen => criterion(answer).loss,
        }
    }

    /// Its name at one time.
    pub fn name(self, answer: &Answer) -> String {
        let is_root = self == Self::Chosen && criterion(answer).root;
        let root = if is_root { "root " } else { "" };
        let name = match (self.loss(answer), answer.problem.kind) {
            (Loss::Parameter, _) => "parameter error",
            (Loss::Projected, _) => "projected error",
            (Loss::Prediction, Kind::Lms) => "excess error",
            (Loss::Prediction, _) => "value error",
        };
        format!("{root}{name}")
    }

    /// Its name over a whole budget.
    pub fn heading(self, answer: &Answer) -> String {
        let is_mean = self == Self::Chosen && criterion(answer).measure == Measure::Mean;
        let mean = if is_mean { "mean " } else { "" };
        format!("{mean}{}", self.name(answer))
    }

    fn definition(self, answer: &Answer) -> String {
        match (self.loss(answer), answer.problem.kind) {
            (Loss::Parameter, _) => "Parameter error is the mean squared distance of θ from the solution θ*.".to_owned(),
            (Loss::Projected, _) => "Projected error is the mean squared projected Bellman error.".to_owned(),
            (Loss::Prediction, Kind::Lms) => "Excess error is the mean square of the output error, before each update, less the Wiener filter's.".to_owned(),
            (Loss::Prediction, _) => format!("Value error is the mean squared error of the predicted values{}.", answer.problem.value_target.map_or("", against)),
        }
    }
}

/// The whole name of the error that was asked for.
pub fn asked_name(answer: &Answer) -> String {
    let whose = match criterion(answer).iterate {
        Iterate::Last => "",
        Iterate::Averaged => " of the averaged θ",
        Iterate::Tail => " of the tail-averaged θ",
    };
    Column::asked(answer).heading(answer) + whose
}

/// What the errors that are shown mean.
pub fn glossary(answer: &Answer) -> String {
    definitions(answer, Column::shown(answer))
}

/// What these errors mean.
pub fn definitions(answer: &Answer, columns: &[Column]) -> String {
    let criterion = criterion(answer);
    let is_mean = criterion.measure == Measure::Mean;
    let mut sentences = columns.iter().map(|column| column.definition(answer));
    let tail = "It is that of the mean of the second half of the iterates.";
    let mean = match criterion.in_episodes {
        true => "Its mean is over the ends of all episodes.",
        false => "Its mean is over all steps.",
    };
    sentences.join(" ")
        + &those_that_apply(&[
            (criterion.iterate == Iterate::Tail, tail),
            (criterion.root, "Each run's root is taken before any mean."),
            (is_mean, mean),
        ])
}

/// What a value error is measured against, after a space.
pub fn against(target: ValueTarget) -> &'static str {
    match target {
        ValueTarget::TrueValues => " against the true values",
        ValueTarget::HeldOutReturns => " against the returns of held-out episodes",
        ValueTarget::Returns => " against the returns that were learned from",
        ValueTarget::ThetaStar => " against the values of θ*",
        ValueTarget::DesiredOutput => "",
    }
}
