//! The plots that papers draw: the error against the step, and the best learning curves together.

use itertools::{Itertools, chain};
use surestep_answer::{Answer, Compared, Figure, Judge, Parameter};

use super::labels;
use crate::column::{Column, WHOLE_ERROR, asked_name, time_axis, when};
use crate::plot::{Axis, COLOURS, Plot, Series, positive_range};
use crate::words::at_most;

/// Once the colours are used up, further lines take them again, with dashes.
const MOST_LINES: usize = 2 * COLOURS;
/// The panels show errors up to this many times the largest of those at the best and at the least steps.
const HEADROOM: f64 = 1.5;

/// The learning curves, and then one panel for each algorithm.
pub fn charts(answer: &Answer) -> Vec<(Plot, &'static str)> {
    let has_step = |row: &&Compared| row.best.step.is_some();
    let rows = answer.comparison.iter().filter(has_step);
    // The rows are ranked, so the first of each algorithm is its best.
    let best_rows = rows.clone().unique_by(|row| &row.algorithm).collect_vec();
    let Some(winner) = best_rows.first().map(|row| &row.best) else {
        return Vec::new();
    };
    let page = Page {
        answer,
        // A replay can beat the Wiener filter, and a logarithmic axis has no room for that excess.
        lift: winner
            .minimum_error
            .filter(|_| winner.judged_by == Some(Judge::Replay)),
        varied: labels::varied(&answer.comparison),
    };
    let rows_of = |best: &Compared| {
        let is_same = |row: &&Compared| row.algorithm == best.algorithm;
        rows.clone().filter(is_same).collect_vec()
    };
    let panels: Vec<_> = best_rows.iter().map(|best| lines(&rows_of(best))).collect();
    let axes = page.shared_axes(&panels.concat());
    let learning = match &panels[..] {
        [only] => page.learning(only),
        _ => page.learning(&best_rows),
    };
    let panels = std::iter::zip(&best_rows, &panels)
        .map(|(best, lines)| page.panel(lines, &labels::varied(rows_of(best)), &axes));
    chain([learning], panels).collect()
}

/// The best row of one algorithm for each value of its first varied parameter, in order of that value.
fn lines<'a>(rows: &[&'a Compared]) -> Vec<&'a Compared> {
    let varied = labels::varied(rows.iter().copied());
    let value = |row: &Compared| match row.parameters.get(*varied.first()?)? {
        Parameter::Number(number) => Some(*number),
        _ => None,
    };
    let best = rows.iter().unique_by(|row| value(row).map(f64::to_bits));
    let mut lines = best.take(MOST_LINES).copied().collect_vec();
    lines.sort_by(|a, b| value(a).unwrap_or(0.0).total_cmp(&value(b).unwrap_or(0.0)));
    lines
}

struct Page<'a> {
    answer: &'a Answer,
    /// What turns excess errors into whole output errors, where the plots show those.
    lift: Option<f64>,
    varied: Vec<&'a str>,
}

impl Page<'_> {
    fn lifted(&self, error: f64) -> f64 {
        error + self.lift.unwrap_or(0.0)
    }

    fn error_axis(&self, name: String) -> Axis {
        Axis::log(self.lift.map_or(name, |_| WHOLE_ERROR.to_owned()))
    }

    fn series(&self, position: usize, label: String, points: Vec<(f64, Figure)>) -> Series {
        let line = points.iter().map(|&(x, y)| (x, self.lifted(y.value)));
        let ends = |&(x, figure): &(f64, Figure)| {
            Some((x, self.lifted(figure.lower?), self.lifted(figure.upper?)))
        };
        // Where a few runs carry the mean, its interval says nothing and would cover the plot.
        let is_useful = |&(_, lower, upper): &(f64, f64, f64)| 0.0 < lower && lower < upper;
        let band = points.iter().filter_map(ends).filter(is_useful);
        let series = match position {
            ..COLOURS => Series::line(label, line),
            _ => Series::dashes(label, line),
        };
        series.band(band).colour(position)
    }

    /// The same for every panel, so that the eye can compare them.
    fn shared_axes(&self, rows: &[&Compared]) -> [Axis; 2] {
        let points = || rows.iter().flat_map(|row| &row.best.sweep);
        let [first, last] = positive_range(points().map(|point| point.step));
        let [least, _] = positive_range(points().map(|point| self.lifted(point.figure.value)));
        let at_best = rows.iter().filter_map(|row| row.best.error);
        let at_least = rows
            .iter()
            .filter_map(|row| Some(row.best.sweep.first()?.figure.value));
        let [_, most] = positive_range(at_best.chain(at_least).map(|error| self.lifted(error)));
        let margin = (most / least).powf(0.05).max(1.02);
        [
            Axis::log("step α").range(first / 1.2, 1.2 * last),
            self.error_axis(asked_name(self.answer))
                .range(least / margin, HEADROOM * most),
        ]
    }

    fn panel(
        &self,
        lines: &[&Compared],
        varied: &[&str],
        [x, y]: &[Axis; 2],
    ) -> (Plot, &'static str) {
        let time = when(self.answer, lines[0].best.steps);
        let title = format!("{}: error {time} against the step", lines[0].algorithm);
        let mut plot = Plot::new(title, x.clone(), y.clone());
        for (position, row) in lines.iter().enumerate() {
            let points = (row.best.sweep.iter()).map(|point| (point.step, point.figure));
            let best = points.clone().filter(|at| Some(at.0) == row.best.step);
            let dots = best.map(|(step, figure)| (step, self.lifted(figure.value)));
            plot = plot
                .series(self.series(position, labels::settings(row, varied), points.collect()))
                .series(Series::dots("", dots).colour(position));
        }
        let caption = match varied.len() {
            0 | 1 => "A dot marks the best step. An exact curve stays below the mean-square limit.",
            _ => {
                "Each line has the best values of the other parameters, and a dot at its best step."
            }
        };
        (plot, caption)
    }

    fn learning(&self, rows: &[&Compared]) -> (Plot, &'static str) {
        let mut plot = Plot::new(
            "The best learning curves",
            time_axis(self.answer, self.lift.is_some()),
            self.error_axis(Column::asked(self.answer).name(self.answer)),
        );
        for (position, row) in rows.iter().take(MOST_LINES).enumerate() {
            let step = at_most(row.best.step.unwrap_or(0.0));
            let label = format!("{}, step {step}", labels::label(row, &self.varied));
            let points = row.best.curve.iter().map(|at| (at.steps as f64, at.figure));
            plot = plot.series(self.series(position, label, points.collect()));
        }
        (
            plot,
            "The error of the last iterate along the way. A band is the 95% interval of a simulated mean.",
        )
    }
}
