//! The plots that papers draw: the error against the step, and the best learning curves together.

use surestep_answer::{Answer, Compared, Figure, Judge, Parameter};

use super::labels;
use crate::column::{Column, asked_name, time_axis, when};
use crate::plot::{Axis, COLOURS, Plot, Series};
use crate::words::at_most;

/// Once the colours are used up, further lines take them again, with dashes.
const MOST_LINES: usize = 2 * COLOURS;
/// The panels show errors up to this many times the largest of those at the best and at the least steps.
const HEADROOM: f64 = 1.5;

/// The learning curves, and then one panel for each algorithm.
pub fn charts(answer: &Answer) -> Vec<(Plot, &'static str)> {
    let rows: Vec<&Compared> = answer
        .comparison
        .iter()
        .filter(|row| row.best.step.is_some())
        .collect();
    let algorithms = first_of_each(&rows, |row| &row.algorithm);
    let Some(winner) = rows.first() else {
        return Vec::new();
    };
    let page = Page {
        answer,
        // A replay can beat the Wiener filter, and a logarithmic axis has no room for that excess.
        lift: winner
            .best
            .minimum_error
            .filter(|_| winner.best.judged_by == Some(Judge::Replay)),
        varied: labels::varied(&answer.comparison),
    };
    let of = |best: &Compared| -> Vec<&Compared> {
        rows.iter()
            .copied()
            .filter(|row| row.algorithm == best.algorithm)
            .collect()
    };
    let panels: Vec<Vec<&Compared>> = algorithms.iter().map(|best| lines(&of(best))).collect();
    let axes = page.shared_axes(&panels.concat());
    let learning = page.learning(if panels.len() > 1 {
        &algorithms
    } else {
        &panels[0]
    });
    let panels = std::iter::zip(&algorithms, &panels)
        .map(|(best, lines)| page.panel(lines, &labels::varied(of(best)), &axes));
    [learning].into_iter().chain(panels).collect()
}

/// The first row with each key, which in ranked rows is the best.
fn first_of_each<'a, K: PartialEq>(
    rows: &[&'a Compared],
    key: impl Fn(&'a Compared) -> K,
) -> Vec<&'a Compared> {
    let mut firsts: Vec<&Compared> = Vec::new();
    for &row in rows {
        if firsts.iter().all(|&first| key(first) != key(row)) {
            firsts.push(row);
        }
    }
    firsts
}

/// The best row of one algorithm for each value of its first varied parameter, in order of that value.
fn lines<'a>(rows: &[&'a Compared]) -> Vec<&'a Compared> {
    let varied = labels::varied(rows.iter().copied());
    let value = |row: &Compared| match row.parameters.get(*varied.first()?)? {
        Parameter::Number(number) => Some(*number),
        _ => None,
    };
    let mut lines = first_of_each(rows, value);
    lines.truncate(MOST_LINES);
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
        Axis::log(
            self.lift
                .map_or(name, |_| "mean squared output error".to_owned()),
        )
    }

    fn series(&self, position: usize, label: String, points: Vec<(f64, Figure)>) -> Series {
        let line = points
            .iter()
            .map(|(x, figure)| (*x, self.lifted(figure.value)));
        let ends = |&(x, figure): &(f64, Figure)| {
            Some((x, self.lifted(figure.lower?), self.lifted(figure.upper?)))
        };
        // Where a few runs carry the mean, its interval says nothing and would cover the plot.
        let band = points
            .iter()
            .filter_map(ends)
            .filter(|&(_, lower, upper)| 0.0 < lower && lower < upper);
        let series = if position < COLOURS {
            Series::line(label, line)
        } else {
            Series::dashes(label, line)
        };
        series.band(band).colour(position)
    }

    /// The same for every panel, so that the eye can compare them.
    fn shared_axes(&self, rows: &[&Compared]) -> [Axis; 2] {
        let span = |values: &mut dyn Iterator<Item = f64>| {
            values
                .filter(|&value| value > 0.0)
                .fold([f64::INFINITY, 0.0], |[least, most], value| {
                    [least.min(value), most.max(value)]
                })
        };
        let points = || rows.iter().flat_map(|row| &row.best.sweep);
        let [first, last] = span(&mut points().map(|point| point.step));
        let [least, _] = span(&mut points().map(|point| self.lifted(point.figure.value)));
        let calm = rows.iter().flat_map(|row| {
            [
                row.best.error,
                row.best.sweep.first().map(|point| point.figure.value),
            ]
        });
        let [_, most] = span(&mut calm.flatten().map(|error| self.lifted(error)));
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
        let first = lines[0];
        let title = format!(
            "{}: error {} against the step",
            first.algorithm,
            when(self.answer, first.best.steps)
        );
        let mut plot = Plot::new(title, x.clone(), y.clone());
        for (position, row) in lines.iter().enumerate() {
            let points = (row.best.sweep.iter()).map(|point| (point.step, point.figure));
            let best = points
                .clone()
                .filter(|point| Some(point.0) == row.best.step);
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
            let label = format!(
                "{}, step {}",
                labels::label(row, &self.varied),
                at_most(row.best.step.unwrap_or(0.0))
            );
            let points = row
                .best
                .curve
                .iter()
                .map(|point| (point.steps as f64, point.figure));
            plot = plot.series(self.series(position, label, points.collect()));
        }
        (
            plot,
            "The error of the last iterate along the way. A band is the 95% interval of a simulated mean.",
        )
    }
}
