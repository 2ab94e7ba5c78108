//! The expected errors of a schedule: exact where that is affordable, and else simulated.

use surestep_linalg::to_rows;
use surestep_moments::operator::{Cost, Moment};
use surestep_moments::predict::{self, LossSplit, Point, Predictor};
use surestep_sa::{EdgeModel, Schedule};
use surestep_sim::geometric_checkpoints;

use super::runs::explain_errors;
use super::summary::lacks_solution;
use super::{Analysis, Error, budget};
use surestep_answer::number::significant;
use surestep_answer::{
    Answer, Errors, Method, Part, PredictedPoint, Prediction, Simulated, SimulatedPoint, Split,
    Step,
};

/// The points of a learning curve.
const CURVE_POINTS: usize = 25;
/// Past this dimension, a covariance matrix is too long for a result.
const MAX_COVARIANCE: usize = 128;

impl Analysis<'_> {
    /// The times at which learning curves have a point.
    pub(super) fn checkpoints(&self) -> Vec<u64> {
        geometric_checkpoints(self.steps(), CURVE_POINTS)
    }

    /// Adds the prediction of one schedule.
    pub(super) fn add_prediction(
        &self,
        answer: &mut Answer,
        schedule: &Schedule,
    ) -> Result<(), Error> {
        if lacks_solution(answer, "prediction", |answer| &mut answer.prediction) {
            return Ok(());
        }
        let prediction =
            match self.predict_exactly(answer, "prediction", schedule, budget::PREDICTION_ALONE) {
                Ok(prediction) => Prediction {
                    asymptotic_covariance: self.asymptotic_covariance(),
                    ..prediction
                },
                Err(reason) => {
                    self.check_fallback(std::slice::from_ref(schedule))?;
                    self.add_runs(answer, std::slice::from_ref(schedule), false)?;
                    self.predict_from_runs(answer, "prediction", 0, &reason)
                }
            };
        answer.prediction = Part::Present(prediction);
        Ok(())
    }

    /// Adds the predictions of the user's step and of the `best`, and one simulation of both.
    pub(super) fn add_checked_predictions(
        &self,
        answer: &mut Answer,
        best: Option<&Schedule>,
    ) -> Result<(), Error> {
        if best.is_none() {
            answer.recommendation = Part::Null;
            answer.explain(&["recommendation"], "there is no tuned step");
        }
        let solvable = answer.problem.theta_star.is_some();
        let Some(first) = self.schedules().first().or(best).filter(|_| solvable) else {
            (answer.prediction, answer.simulation) = (Part::Null, Part::Null);
            let reason = if solvable {
                "no step is given and none is recommended"
            } else {
                "there is no θ*"
            };
            answer.explain(&["prediction", "simulation"], reason);
            return Ok(());
        };
        let schedules: Vec<Schedule> = [first]
            .into_iter()
            .chain(best.filter(|&best| best != first))
            .cloned()
            .collect();
        let names = ["prediction", "recommendation"];
        let exact: Vec<_> = std::iter::zip(names, &schedules)
            .map(|(name, schedule)| {
                self.predict_exactly(answer, name, schedule, budget::PREDICTION)
            })
            .collect();
        let check = exact.iter().all(Result::is_ok);
        if let (false, Err(error)) = (check, self.check_fallback(&schedules)) {
            (answer.prediction, answer.recommendation, answer.simulation) =
                (Part::Null, Part::Null, Part::Null);
            answer.explain(
                &["prediction", "recommendation", "simulation"],
                &error.to_string(),
            );
            answer.note(format!("No error is predicted: {error}."));
            return Ok(());
        }
        self.add_runs(answer, &schedules, check)?;
        let predictions: Vec<Prediction> = exact
            .into_iter()
            .enumerate()
            .map(|(index, exact)| {
                exact.unwrap_or_else(|reason| {
                    self.predict_from_runs(answer, names[index], index, &reason)
                })
            })
            .collect();
        answer.recommendation = best.and(predictions.last().cloned()).into();
        answer.prediction = predictions.into_iter().next().into();
        Ok(())
    }

    /// The exact errors, or why they are out of reach in so many `seconds`. Notes call the part `name`.
    pub(super) fn predict_exactly(
        &self,
        answer: &mut Answer,
        name: &str,
        schedule: &Schedule,
        seconds: f64,
    ) -> Result<Prediction, String> {
        let model = self.model().map_err(|error| match error {
            surestep_sa::Error::TooLarge { .. } => "it would need too much memory".to_owned(),
            error => error.to_string(),
        })?;
        let progress = |share| (self.progress)("predicting the error", share);
        progress(0.0);
        let options = predict::Options {
            checkpoints: self.checkpoints(),
            budget: budget::work(seconds),
            progress: Some(&progress),
        };
        let predictor = Predictor::new(model).map_err(reason)?;
        let predict::Prediction { last, curve } = predictor
            .errors(schedule, self.steps(), &options)
            .map_err(reason)?;
        let mut prediction = Prediction {
            split: last.loss.and_then(split),
            curve: curve
                .iter()
                .map(|point| PredictedPoint {
                    steps: point.steps,
                    errors: errors(point),
                })
                .collect(),
            ..self.bare_prediction(answer, name, schedule.into(), errors(&last))
        };
        match stationary(&predictor, model, schedule, seconds) {
            Ok(None) => {
                explain_stationary(answer, name, "the step is not stable");
                if answer.limits.is_none() && answer.obstacle.is_none() {
                    answer.note(format!("The step {} is not stable: its error grows without bound. `surestep limits` gives the safe steps.", prediction.step));
                }
            }
            Ok(Some(settled)) => {
                prediction.stationary_mse = Some(settled.mse);
                prediction.stationary_value_error = settled.loss.map(|loss| loss.total);
                prediction.stationary_bias = Some(settled.bias);
            }
            Err(reason) => explain_stationary(answer, name, &reason),
        }
        if curve.iter().any(|point| point.smoothed) {
            answer.note("Early points of the predicted curve give the trend, without the ripple of a nearly periodic chain.");
        }
        Ok(prediction)
    }

    /// The simulation with this index, in the shape of a prediction.
    fn predict_from_runs(
        &self,
        answer: &mut Answer,
        name: &str,
        index: usize,
        reason: &str,
    ) -> Prediction {
        answer.note(format!(
            "The errors are simulated, as exact analysis is out of reach: {reason}."
        ));
        explain_stationary(answer, name, "exact analysis is out of reach");
        answer.explain(
            &["curve.averaged_mse", "curve.averaged_value_error"],
            "a simulated curve follows only the last iterate",
        );
        let runs = answer
            .simulation
            .get()
            .expect("the schedules have been simulated");
        let Simulated {
            step,
            errors,
            precision,
            curve,
            ..
        } = runs[index].clone();
        let point = |point: &SimulatedPoint| PredictedPoint {
            steps: point.steps,
            errors: Errors {
                mse: point.mse,
                value_error: point.value_error,
                ..Errors::default()
            },
        };
        Prediction {
            method: Method::Estimate,
            simulated: Some(precision),
            curve: curve.iter().map(point).collect(),
            ..self.bare_prediction(answer, name, step, errors)
        }
    }

    fn bare_prediction(
        &self,
        answer: &mut Answer,
        name: &str,
        step: Step,
        errors: Errors,
    ) -> Prediction {
        explain_errors(answer, &errors);
        if errors.mse.is_some_and(f64::is_infinite) {
            answer.explain(
                &[&format!("{name}.mse")],
                "it overflows, as do the other errors that are null",
            );
        }
        let misadjustment = self
            .problem
            .solution()
            .ok()
            .and_then(|s| s.filter())
            .and_then(|filter| filter.misadjustment(errors.value_error?));
        Prediction {
            step,
            steps: self.steps(),
            method: self.solved(),
            errors,
            simulated: None,
            stationary_mse: None,
            stationary_bias: None,
            stationary_value_error: None,
            split: None,
            misadjustment: misadjustment.filter(|share| share.is_finite()),
            asymptotic_covariance: None,
            curve: Vec::new(),
        }
    }

    fn asymptotic_covariance(&self) -> Option<Vec<Vec<f64>>> {
        let model = self
            .model()
            .ok()
            .filter(|_| self.lsa().dimension() <= MAX_COVARIANCE)?;
        let rows = to_rows(
            Predictor::new(model)
                .ok()?
                .asymptotic_covariance()
                .ok()?
                .as_ref(),
        );
        rows.iter()
            .flatten()
            .all(|entry| entry.is_finite())
            .then_some(rows)
    }
}

fn stationary(
    predictor: &Predictor<'_>,
    model: &EdgeModel,
    schedule: &Schedule,
    seconds: f64,
) -> Result<Option<predict::Stationary>, String> {
    let step = schedule.as_constant().ok_or("the step is not constant")?;
    if Cost::of(model, Moment::Second).solve > budget::work(seconds) {
        return Err("it would take too long".to_owned());
    }
    predictor.stationary(step).map_err(reason)
}

fn reason(error: surestep_moments::Error) -> String {
    match error {
        surestep_moments::Error::TooCostly { work, bytes } => {
            let [seconds, gigabytes] =
                [work / budget::work(1.0), bytes / 1e9].map(|size| significant(size, 1));
            format!("it would take about {seconds} s and {gigabytes} GB")
        }
        error => error.to_string(),
    }
}

fn explain_stationary(answer: &mut Answer, name: &str, reason: &str) {
    answer.explain(
        &[
            &format!("{name}.stationary_mse"),
            &format!("{name}.stationary_bias"),
        ],
        reason,
    );
}

pub(super) fn errors(point: &Point) -> Errors {
    Errors {
        mse: Some(point.mse),
        averaged_mse: Some(point.averaged_mse),
        value_error: point.loss.map(|loss| loss.total),
        averaged_value_error: point.averaged_loss,
    }
}

fn split(
    LossSplit {
        total,
        approximation,
        transient,
        bias,
        variance,
    }: LossSplit,
) -> Option<Split> {
    (total + transient + bias + variance)
        .is_finite()
        .then_some(Split {
            approximation,
            transient,
            bias,
            variance,
        })
}
