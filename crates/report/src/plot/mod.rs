//! Line plots as SVG, readable in light and dark and at the width of a phone.
//!
//! ```
//! use surestep_report::plot::{Axis, Plot, Series};
//!
//! let errors = [(10.0, 0.31), (100.0, 0.1), (1000.0, 0.032)];
//! let svg = Plot::new("Error against time", Axis::log("steps n"), Axis::log("‖θ − θ*‖"))
//!     .series(Series::line("measured", errors))
//!     .guide("slope −1/2", -0.5, (10.0, 0.5))
//!     .svg();
//! assert!(svg.contains("slope −1/2"));
//! ```

mod axis;
mod draw;

use serde::Serialize;

pub use self::axis::Axis;
pub(crate) use self::axis::positive_range;

/// The colours that the style sheet has.
pub(crate) const COLOURS: usize = 6;

/// Points that share a colour and an entry in the legend.
///
/// A point that its axes cannot show, such as NaN or zero on a logarithmic axis, leaves a gap.
#[derive(Clone, Debug, Serialize)]
pub struct Series {
    label: String,
    mark: Mark,
    points: Vec<(f64, f64)>,
    band: Vec<(f64, f64, f64)>,
    intervals: Vec<(f64, f64, f64)>,
    colour: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Mark {
    Line,
    Dashes,
    Dots,
}

impl Series {
    fn new(label: String, mark: Mark, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self {
            label,
            mark,
            points: points.into_iter().collect(),
            band: Vec::new(),
            intervals: Vec::new(),
            colour: None,
        }
    }

    /// Points `(x, y)` joined by a line. An empty label keeps a series out of the legend.
    pub fn line(label: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(label.into(), Mark::Line, points)
    }

    /// Points joined by a dashed line.
    pub fn dashes(label: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(label.into(), Mark::Dashes, points)
    }

    /// Points that are not joined.
    pub fn dots(label: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(label.into(), Mark::Dots, points)
    }

    /// Shades the area between `lower` and `upper`, given as `(x, lower, upper)`.
    pub fn band(mut self, band: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        self.band = band.into_iter().collect();
        self
    }

    /// Draws a bar for each `(x, lower, upper)`.
    pub fn intervals(mut self, intervals: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        self.intervals = intervals.into_iter().collect();
        self
    }

    /// Takes the colour with this index. By default a series has that of its position.
    pub fn colour(mut self, index: usize) -> Self {
        self.colour = Some(index);
        self
    }
}

/// A straight line across the whole plot.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
enum Rule {
    Vertical(f64),
    Horizontal(f64),
    Slope { slope: f64, through: (f64, f64) },
}

/// A titled pair of axes with its series and rules. It serialises for another library to draw.
#[derive(Clone, Debug, Serialize)]
pub struct Plot {
    title: String,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    rules: Vec<(String, Rule)>,
}

impl Plot {
    /// An empty plot.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self {
            title: title.into(),
            x,
            y,
            series: Vec::new(),
            rules: Vec::new(),
        }
    }

    /// Adds a series.
    pub fn series(mut self, series: Series) -> Self {
        self.series.push(series);
        self
    }

    /// Marks `x` with a vertical line.
    pub fn limit(self, label: impl Into<String>, x: f64) -> Self {
        self.rule(label.into(), Rule::Vertical(x))
    }

    /// Marks `y` with a horizontal line.
    pub fn level(self, label: impl Into<String>, y: f64) -> Self {
        self.rule(label.into(), Rule::Horizontal(y))
    }

    /// Draws a straight line through a point. Its slope is in the axes' own terms: on a
    /// logarithmic axis, per unit of the natural logarithm. On two, it is the exponent of a power law.
    pub fn guide(self, label: impl Into<String>, slope: f64, through: (f64, f64)) -> Self {
        self.rule(label.into(), Rule::Slope { slope, through })
    }

    fn rule(mut self, label: String, rule: Rule) -> Self {
        self.rules.push((label, rule));
        self
    }

    /// The plot as an `<svg>` element, to save as a file or to place in a page. All text is escaped.
    pub fn svg(&self) -> String {
        draw::draw(self).into_string()
    }
}
