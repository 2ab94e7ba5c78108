//! A plot, and the table of its points.

use anyhow::Result;
use surestep_report::plot::{Axis, Plot, Series};

use super::measured::Measured;

pub struct Figure {
    pub name: &'static str,
    pub title: &'static str,
    x: Axis,
    y: Axis,
    curves: Vec<(String, Vec<(f64, Measured)>)>,
    guides: Vec<(String, f64, (f64, f64))>,
}

impl Figure {
    /// `name` is that of its files.
    pub fn new(name: &'static str, title: &'static str, x: Axis, y: Axis) -> Self {
        Self {
            name,
            title,
            x,
            y,
            curves: Vec::new(),
            guides: Vec::new(),
        }
    }

    pub fn curve(&mut self, label: impl Into<String>, points: Vec<(f64, Measured)>) {
        self.curves.push((label.into(), points));
    }

    /// Draws a predicted slope through the first point of the latest curve, times `lift`.
    pub fn guide(&mut self, label: impl Into<String>, slope: f64, lift: f64) {
        if let Some((x, y)) = self.curves.last().and_then(|(_, points)| points.first()) {
            self.guides
                .push((label.into(), slope, (*x, lift * y.interval().value)));
        }
    }

    pub fn svg(&self) -> String {
        let mut plot = Plot::new(self.title, self.x.clone(), self.y.clone());
        for (label, points) in &self.curves {
            let intervals = points.iter().filter_map(|(x, y)| match y {
                Measured::Simulated(y) => Some((*x, y.lower, y.upper)),
                Measured::Exact(_) => None,
            });
            let line = Series::line(label, points.iter().map(|(x, y)| (*x, y.interval().value)));
            plot = plot.series(line.intervals(intervals));
        }
        for (label, slope, through) in &self.guides {
            plot = plot.guide(label, *slope, *through);
        }
        plot.svg()
    }

    pub fn csv(&self) -> Result<Vec<u8>> {
        let mut table = csv::Writer::from_writer(Vec::new());
        table.write_record(["curve", "x", "y", "lower", "upper"])?;
        for (label, points) in &self.curves {
            for (x, y) in points {
                let y = y.interval();
                table.serialize((label, x, y.value, y.lower, y.upper))?;
            }
        }
        Ok(table.into_inner()?)
    }
}
