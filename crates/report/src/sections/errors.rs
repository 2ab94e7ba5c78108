//! The tables of predicted and simulated errors.

use itertools::chain;

use crate::block::Block;
use crate::column::{Column, budget, criterion, glossary, predicted, when};
use crate::words::{self, basis_of, capitalised, cell, row, with_margin};
use surestep_answer::number::{count, counted, short};
use surestep_answer::{Answer, Iterate, Prediction, Simulated, Tails};

/// A simulation agrees with an exact error if it is within this many standard errors.
const AGREEMENT: f64 = 3.5;
/// Errors below this share of the start's are not compared.
const NEGLIGIBLE: f64 = 1e-14;

/// A table with a column for each error, between leading cells and one that says how they are known.
struct ErrorTable<'a> {
    answer: &'a Answer,
    rows: Vec<Vec<String>>,
}

impl<'a> ErrorTable<'a> {
    fn new(answer: &'a Answer, leading: &[&str]) -> Self {
        let mut table = Self {
            answer,
            rows: Vec::new(),
        };
        table.add(leading, |column| column.heading(answer), "known as");
        table
    }

    fn add(&mut self, leading: &[&str], error: impl Fn(Column) -> String, basis: &str) {
        let errors = Column::shown(self.answer).iter().copied().map(error);
        self.rows
            .push(chain!(row(leading), errors, [basis.to_owned()]).collect());
    }

    fn add_start(&mut self, leading: &[&str]) {
        let start = self.answer.problem.initial();
        let error = |column: Column| cell(column.of(&start, Iterate::Last));
        self.add(leading, error, words::solved(self.answer));
    }

    fn add_predicted(&mut self, leading: &[&str], prediction: &Prediction, iterate: Iterate) {
        let error = |column| predicted(prediction, column, iterate);
        self.add(leading, error, basis_of(prediction));
    }

    fn add_settled(&mut self, leading: &[&str], prediction: &Prediction) {
        if prediction.stationary_mse.is_some() && criterion(self.answer).is_named() {
            let error = |column| cell(settled(prediction, column));
            self.add(leading, error, basis_of(prediction));
        }
    }
}

/// Whether tables give the error of the averaged iterate beside the last one's.
fn has_average(answer: &Answer) -> bool {
    criterion(answer).is_named() && !criterion(answer).in_episodes
}

fn settled(prediction: &Prediction, column: Column) -> Option<f64> {
    match column {
        Column::Chosen => None,
        Column::Parameter => prediction.stationary_mse,
        Column::Value => prediction.stationary_value_error,
    }
}

/// The user's step and the best, each with its simulated check.
pub fn comparison(answer: &Answer) -> Vec<Block> {
    let (Some(given), Some(runs)) = (answer.prediction.get(), answer.simulation.get()) else {
        return Vec::new();
    };
    let horizon = budget(answer, given.steps);
    let best = answer.recommendation.get();
    let iterate = criterion(answer).iterate;
    let given = Some(given).filter(|given| best.is_none_or(|best| best.step != given.step));
    let mut table = ErrorTable::new(answer, &[&horizon, "step"]);
    table.add_start(&["at the start", ""]);
    for (label, prediction) in [("your step", given), ("best step", best)] {
        let Some(prediction) = prediction else {
            continue;
        };
        let step = format!("{:.4}", prediction.step);
        table.add_predicted(&[label, &step], prediction, iterate);
        let check = runs.iter().find(|run| run.step == prediction.step);
        if let Some(run) = check.filter(|_| prediction.simulated.is_none()) {
            let label = if run.steps < prediction.steps {
                format!("  simulated to {}", count(run.steps))
            } else {
                "  simulated".to_owned()
            };
            let verdict = format!("estimate, {}", agreement(answer, prediction, run));
            let error = |column| simulated(run, column, iterate);
            table.add(&[&label, ""], error, &verdict);
        }
        // Where the error has yet to reach a higher level, that level is the warning.
        let column = Column::asked(answer);
        let notable = column.of(&prediction.errors, iterate).map(|now| 1.5 * now);
        if iterate == Iterate::Last && settled(prediction, column) > notable {
            table.add_settled(&["  long run", ""], prediction);
        }
    }
    let whose = match iterate {
        Iterate::Averaged => " Errors are those of the average of all θ so far.",
        _ => "",
    };
    let replicas = runs.first().map_or(0, |run| run.precision.replicas);
    let legend = glossary(answer) + whose + &margin_legend(replicas);
    vec![Block::Table(table.rows), Block::Paragraph(legend)]
}

fn margin_legend(replicas: usize) -> String {
    let runs = counted(replicas as u64, "run");
    format!(" ± is a 95% interval from {runs}.")
}

fn simulated(run: &Simulated, column: Column, iterate: Iterate) -> String {
    with_margin(
        column.of(&run.errors, iterate),
        column.standard_error(&run.precision, iterate),
        run.precision.replicas,
    )
}

fn agreement(answer: &Answer, prediction: &Prediction, run: &Simulated) -> &'static str {
    let iterate = criterion(answer).iterate;
    let start = answer.problem.initial();
    // A check that stops early is compared with the prediction at that time.
    let mut earlier = prediction
        .curve
        .iter()
        .filter(|point| point.steps < prediction.steps);
    let point = earlier.find(|point| point.steps == run.steps);
    let predicted = point.map_or(prediction.errors, |point| point.errors);
    let within = |column: &Column| {
        let exact = column.of(&predicted, iterate)?;
        // Without noise the two differ by rounding alone, relative to the error at the start.
        let rounding = 1e-5 * exact + NEGLIGIBLE * column.of(&start, iterate)?;
        let stderr = column.standard_error(&run.precision, iterate);
        let allowed = AGREEMENT * stderr.filter(|stderr| stderr.is_finite())? + rounding;
        Some((column.of(&run.errors, iterate)? - exact).abs() <= allowed)
    };
    let is_negligible = |column: &Column| {
        let errors = [&run.errors, &start].map(|all| column.of(all, iterate));
        matches!(errors, [Some(error), Some(start)] if error.abs() < NEGLIGIBLE * start)
    };
    let columns = Column::shown(answer);
    let are_within: Option<Vec<bool>> = columns.iter().map(within).collect();
    match (are_within.map(|all| !all.contains(&false)), run.tails) {
        _ if run.diverged > 0 => "diverges",
        (None, _) => "no interval",
        (Some(true), _) if columns.iter().all(is_negligible) => "also negligible",
        (Some(true), _) => "agrees",
        (_, Tails::Heavy | Tails::Unstable) => "heavy tails",
        (_, Tails::Light | Tails::Unknown) => "differs",
    }
}

/// All that is predicted of one step or schedule.
pub fn prediction(answer: &Answer, prediction: &Prediction) -> Vec<Block> {
    let mut table = ErrorTable::new(answer, &[&format!("With the step {}", prediction.step)]);
    table.add_start(&["at the start"]);
    let end = when(answer, prediction.steps);
    table.add_predicted(&[&end], prediction, Iterate::Last);
    if has_average(answer) {
        table.add_predicted(&["  with θ averaged"], prediction, Iterate::Averaged);
    }
    table.add_settled(&["in the long run"], prediction);
    let mut legend = glossary(answer);
    legend.extend(prediction.simulated.map(|all| margin_legend(all.replicas)));
    let mut blocks = vec![Block::Table(table.rows), Block::Paragraph(legend)];
    blocks.extend(split(answer, prediction));
    let mut facts = Vec::new();
    if let Some(share) = prediction.misadjustment {
        let share = short(100.0 * share);
        facts.push(format!("The misadjustment after these steps is {share}%."));
    }
    if let Some(bias) = &prediction.stationary_bias {
        let rounding = 1e-9 * prediction.stationary_mse.unwrap_or(0.0).sqrt();
        let length = surestep_linalg::norm(bias);
        facts.push(format!(
            "In the long run the mean of θ is {} away from θ*, which averaging does not remove.",
            short(if length > rounding { length } else { 0.0 })
        ));
    }
    blocks.extend((!facts.is_empty()).then(|| Block::Paragraph(facts.join(" "))));
    blocks
}

/// The parts of the value error.
fn split(answer: &Answer, prediction: &Prediction) -> Option<Block> {
    let split = prediction.split.filter(|_| criterion(answer).is_named())?;
    // What is far below the whole is rounding.
    let least = 1e-9 * prediction.errors.value_error.unwrap_or(0.0);
    let line = |name, part: f64, meaning| {
        let shown = if part.abs() < least { 0.0 } else { part };
        row(&[name, &short(shown), meaning])
    };
    let title = format!("Parts of the {}", Column::Value.name(answer));
    Some(Block::Table(vec![
        row(&[&title, basis_of(prediction), ""]),
        line(
            "approximation",
            split.approximation,
            "the error of θ* itself",
        ),
        line("transient", split.transient, "what is left of the start"),
        line("bias", split.bias, "the shift that dependent data cause"),
        line("variance", split.variance, "noise"),
    ]))
}

/// The error of the user's step in one sentence, to go with the limits.
pub fn remark(answer: &Answer, prediction: &Prediction) -> Vec<Block> {
    let caveat = "A stable step is not always a good one. ";
    let (caveat, later) = match prediction.stationary_mse {
        Some(mse) => (caveat, format!(", and settles at {}", short(mse))),
        None => ("", String::new()),
    };
    vec![Block::Paragraph(format!(
        "{caveat}With the step {}, the parameter error goes from {} to {} in {}{later} ({}).",
        prediction.step,
        cell(answer.problem.initial_mse),
        cell(prediction.errors.mse),
        budget(answer, prediction.steps),
        basis_of(prediction),
    ))]
}

/// One table for each error, with a row for each step.
pub fn simulation(answer: &Answer, runs: &[Simulated]) -> Vec<Block> {
    let Some(first) = runs.first() else {
        return Vec::new();
    };
    let shared = if runs.len() > 1 {
        ", on shared paths"
    } else {
        ""
    };
    let mut blocks = vec![Block::Paragraph(format!(
        "Estimates {}, from {} with the seed {}{}.",
        when(answer, first.steps),
        counted(first.precision.replicas as u64, "run"),
        first.seed,
        shared,
    ))];
    for &column in Column::shown(answer) {
        let title = capitalised(&column.heading(answer));
        let mut header = row(&[&title, "mean", "median", "90%", "99%"]);
        header.extend(has_average(answer).then(|| "with θ averaged".to_owned()));
        let line = |run: &Simulated| {
            let spread = column.quantiles(run).unwrap_or_default();
            let mean = simulated(run, column, Iterate::Last);
            let mut cells = vec![format!("step {}", run.step), mean];
            cells.extend([spread.median, spread.p90, spread.p99].map(cell));
            cells.extend(has_average(answer).then(|| simulated(run, column, Iterate::Averaged)));
            cells
        };
        blocks.push(Block::table(header, runs.iter().map(line)));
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
