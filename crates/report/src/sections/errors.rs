//! The tables of predicted and simulated errors.

use crate::block::Block;
use crate::words::{
    self, basis_of, cell, glossary, loss_name, losses, predicted, row, with_margin,
};
use surestep_answer::number::{count, counted, short};
use surestep_answer::{Answer, Iterate, Loss, Prediction, Simulated, Tails};

/// A simulation agrees with an exact error if it is within this many standard errors.
const AGREEMENT: f64 = 3.5;

/// A table with a column for each loss, between leading cells and one that says how they are known.
struct ByLoss<'a> {
    answer: &'a Answer,
    rows: Vec<Vec<String>>,
}

impl<'a> ByLoss<'a> {
    fn new(answer: &'a Answer, leading: &[&str]) -> Self {
        let mut table = Self {
            answer,
            rows: Vec::new(),
        };
        table.add(
            leading,
            |loss| loss_name(answer, loss).to_owned(),
            "known as",
        );
        table
    }

    fn add(&mut self, leading: &[&str], error: impl Fn(Loss) -> String, basis: &str) {
        let errors = losses(self.answer).iter().map(|&loss| error(loss));
        self.rows.push(row(
            leading.iter().copied(),
            errors.chain([basis.to_owned()]),
        ));
    }

    fn add_start(&mut self, leading: &[&str]) {
        let start = self.answer.problem.initial();
        self.add(
            leading,
            |loss| cell(start.get(loss, Iterate::Last)),
            words::solved(self.answer),
        );
    }

    fn add_settled(&mut self, leading: &[&str], prediction: &Prediction) {
        if prediction.stationary_mse.is_some() {
            self.add(
                leading,
                |loss| cell(settled(prediction, loss)),
                basis_of(prediction),
            );
        }
    }
}

fn settled(prediction: &Prediction, loss: Loss) -> Option<f64> {
    match loss {
        Loss::Parameter => prediction.stationary_mse,
        Loss::Prediction => prediction.stationary_value_error,
    }
}

/// The user's step and the best, each with its simulated check.
pub fn comparison(answer: &Answer) -> Vec<Block> {
    let (Some(given), Some(runs)) = (answer.prediction.get(), answer.simulation.get()) else {
        return Vec::new();
    };
    let horizon = counted(given.steps, "step");
    let (best, (_, iterate)) = (answer.recommendation.get(), words::goal(answer));
    let given = Some(given).filter(|given| best.is_none_or(|best| best.step != given.step));
    let mut table = ByLoss::new(answer, &[&horizon, "step"]);
    table.add_start(&["at the start", ""]);
    for (label, prediction) in [("your step", given), ("best step", best)] {
        let Some(prediction) = prediction else {
            continue;
        };
        table.add(
            &[label, &format!("{:.4}", prediction.step)],
            |loss| predicted(prediction, loss, iterate),
            basis_of(prediction),
        );
        if let Some(run) = runs
            .iter()
            .find(|run| run.step == prediction.step)
            .filter(|_| prediction.simulated.is_none())
        {
            let label = if run.steps < prediction.steps {
                format!("  simulated to {}", count(run.steps))
            } else {
                "  simulated".to_owned()
            };
            let verdict = format!("estimate, {}", agreement(answer, prediction, run));
            table.add(
                &[&label, ""],
                |loss| simulated(run, loss, iterate),
                &verdict,
            );
        }
        // Where the error has yet to reach a higher level, that level is the warning.
        let (loss, _) = words::goal(answer);
        if iterate == Iterate::Last
            && settled(prediction, loss)
                > prediction
                    .errors
                    .get(loss, iterate)
                    .map(|error| 1.5 * error)
        {
            table.add_settled(&["  long run", ""], prediction);
        }
    }
    let whose = if iterate == Iterate::Averaged {
        " Errors are those of the average of all θ so far."
    } else {
        ""
    };
    let replicas = runs.first().map_or(0, |run| run.precision.replicas);
    let legend = format!(
        "{}{whose} ± is a 95% interval from {}.",
        glossary(answer),
        counted(replicas as u64, "run")
    );
    vec![Block::Table(table.rows), Block::Paragraph(legend)]
}

fn simulated(run: &Simulated, loss: Loss, iterate: Iterate) -> String {
    with_margin(
        run.errors.get(loss, iterate),
        run.precision.get(loss, iterate),
        run.precision.replicas,
    )
}

fn agreement(answer: &Answer, prediction: &Prediction, run: &Simulated) -> &'static str {
    let (_, iterate) = words::goal(answer);
    let within = |&loss: &Loss| {
        let exact = prediction
            .curve
            .iter()
            .find(|point| point.steps == run.steps)?
            .errors
            .get(loss, iterate)?;
        // Without noise the two differ by rounding alone, relative to the error at the start.
        let rounding = 1e-5 * exact + 1e-14 * answer.problem.initial().get(loss, iterate)?;
        let allowed = AGREEMENT
            * run
                .precision
                .get(loss, iterate)
                .filter(|stderr| stderr.is_finite())?
            + rounding;
        Some((run.errors.get(loss, iterate)? - exact).abs() <= allowed)
    };
    match (
        losses(answer)
            .iter()
            .map(within)
            .collect::<Option<Vec<bool>>>(),
        run.tails,
    ) {
        _ if run.diverged > 0 => "diverges",
        (None, _) => "no interval",
        (Some(all), _) if !all.contains(&false) => "agrees",
        (_, Tails::Heavy | Tails::Unstable) => "heavy tails",
        (_, Tails::Light | Tails::Unknown) => "differs",
    }
}

/// All that is predicted of one step or schedule.
pub fn prediction(answer: &Answer, prediction: &Prediction) -> Vec<Block> {
    let mut table = ByLoss::new(answer, &[&format!("With the step {}", prediction.step)]);
    table.add_start(&["at the start"]);
    for (iterate, label) in [
        (
            Iterate::Last,
            format!("after {}", counted(prediction.steps, "step")),
        ),
        (Iterate::Averaged, "  with θ averaged".to_owned()),
    ] {
        table.add(
            &[&label],
            |loss| predicted(prediction, loss, iterate),
            basis_of(prediction),
        );
    }
    table.add_settled(&["in the long run"], prediction);
    let mut sentences = vec![glossary(answer)];
    sentences.extend(prediction.simulated.map(|runs| {
        format!(
            "± is a 95% interval from {}.",
            counted(runs.replicas as u64, "run")
        )
    }));
    let mut blocks = vec![
        Block::Table(table.rows),
        Block::Paragraph(sentences.join(" ")),
    ];
    blocks.extend(prediction.split.map(|split| {
        let parts = [
            (
                "approximation",
                split.approximation,
                "the error of θ* itself",
            ),
            ("transient", split.transient, "what is left of the start"),
            ("bias", split.bias, "the shift that dependent data cause"),
            ("variance", split.variance, "noise"),
        ];
        // What is far below the whole is rounding.
        let least = 1e-9 * prediction.errors.value_error.unwrap_or(0.0);
        let header = row(
            [
                format!("Parts of the {}", loss_name(answer, Loss::Prediction)).as_str(),
                basis_of(prediction),
                "",
            ],
            [],
        );
        let rows = parts.map(|(name, part, meaning)| {
            row(
                [
                    name,
                    &short(if part.abs() < least { 0.0 } else { part }),
                    meaning,
                ],
                [],
            )
        });
        Block::Table([header].into_iter().chain(rows).collect())
    }));
    let mut facts = Vec::new();
    facts.extend(prediction.misadjustment.map(|share| {
        format!(
            "The misadjustment after these steps is {}%.",
            short(100.0 * share)
        )
    }));
    facts.extend(prediction.stationary_bias.as_ref().map(|bias| {
        let scale = prediction.stationary_mse.unwrap_or(0.0).sqrt();
        let length = Some(surestep_linalg::norm(bias))
            .filter(|&length| length > 1e-9 * scale)
            .unwrap_or(0.0);
        format!(
            "In the long run the mean of θ is {} away from θ*, which averaging does not remove.",
            short(length)
        )
    }));

    blocks.extend((!facts.is_empty()).then(|| Block::Paragraph(facts.join(" "))));
    blocks
}

/// The error of the user's step in one sentence, to go with the limits.
pub fn remark(answer: &Answer, prediction: &Prediction) -> Vec<Block> {
    let later = prediction
        .stationary_mse
        .map(|mse| format!(", and settles at {}", short(mse)));
    let caveat = if later.is_some() {
        "A stable step is not always a good one. "
    } else {
        ""
    };
    vec![Block::Paragraph(format!(
        "{caveat}With the step {}, the parameter error goes from {} to {} in {}{} ({}).",
        prediction.step,
        cell(answer.problem.initial_mse),
        cell(prediction.errors.mse),
        counted(prediction.steps, "step"),
        later.unwrap_or_default(),
        basis_of(prediction),
    ))]
}

/// One table for each loss, with a row for each step.
pub fn simulation(answer: &Answer, runs: &[Simulated]) -> Vec<Block> {
    let Some(first) = runs.first() else {
        return Vec::new();
    };
    let mut blocks = vec![Block::Paragraph(format!(
        "Estimates after {}, from {} with the seed {}{}.",
        counted(first.steps, "step"),
        counted(first.precision.replicas as u64, "run"),
        first.seed,
        if runs.len() > 1 {
            ", on shared paths"
        } else {
            ""
        },
    ))];
    for &loss in losses(answer) {
        let name = loss_name(answer, loss);
        let title = name[..1].to_uppercase() + &name[1..];
        let line = |run: &Simulated| {
            let spread = if loss == Loss::Parameter {
                Some(run.quantiles)
            } else {
                run.value_error_quantiles
            };
            let spread = spread
                .map_or([None; 3], |spread| [spread.median, spread.p90, spread.p99])
                .map(cell);
            let cells = [simulated(run, loss, Iterate::Last)]
                .into_iter()
                .chain(spread)
                .chain([simulated(run, loss, Iterate::Averaged)]);
            row([format!("step {}", run.step).as_str()], cells)
        };
        let header = row(
            [
                title.as_str(),
                "mean",
                "median",
                "90%",
                "99%",
                "with θ averaged",
            ],
            [],
        );
        blocks.push(Block::Table(
            [header].into_iter().chain(runs.iter().map(line)).collect(),
        ));
    }
    blocks.push(Block::Paragraph(format!(
        "{} ± is a 95% interval; 90% and 99% are quantiles over the runs.",
        glossary(answer)
    )));
    for run in runs.iter().filter(|run| run.diverged > 0) {
        blocks.push(Block::Paragraph(format!(
            "With the step {}, {} diverged.",
            run.step,
            counted(run.diverged as u64, "run")
        )));
    }
    blocks
}
