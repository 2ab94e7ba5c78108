//! The SVG of a [`Plot`].

use maud::{Markup, PreEscaped, html};

use super::axis::Scale;
use super::{COLOURS, Mark, Plot, Rule, Series};

// The drawing is narrow, so that its text is still readable when a phone shrinks it.
const WIDTH: f64 = 440.0;
const LEFT: f64 = 68.0;
const FRAME_WIDTH: f64 = 354.0;
const FRAME_HEIGHT: f64 = 230.0;
const LINE: f64 = 19.0;
/// The characters that fit on a line of the title, and of the legend.
const TITLE_COLUMNS: usize = 50;
const LEGEND_COLUMNS: usize = 52;
const RULE_DASHES: [&str; 5] = ["7 4", "2 3", "10 3 2 3", "none", "14 5"];

pub(super) fn draw(plot: &Plot) -> Markup {
    let title = textwrap::wrap(&plot.title, TITLE_COLUMNS);
    let top = 14.0 + LINE * title.len() as f64;
    let (xs, ys) = extent(plot);
    let frame = Frame {
        plot,
        x: plot.x.fit(xs, 0.0, FRAME_WIDTH),
        y: plot.y.fit(ys, FRAME_HEIGHT, 0.0),
    };
    let (legend, legend_height) = legend(plot);
    let legend_top = top + FRAME_HEIGHT + 66.0;
    let height = legend_top + legend_height - 6.0;
    html! {
        svg.plot xmlns="http://www.w3.org/2000/svg" role="img" width=(WIDTH * 1.25) height=(height * 1.25)
            viewBox={ "0 0 " (WIDTH) " " (height) } {
            title { (plot.title) }
            style { (PreEscaped(include_str!("plot.css"))) }
            rect.paper width=(WIDTH) height=(height) rx="6" {}
            @for (index, line) in title.iter().enumerate() {
                text.heading x="12" y=(22.0 + LINE * index as f64) { (line) }
            }
            g transform={ "translate(" (LEFT) " " (top) ")" } {
                (frame.axes())
                // An inner drawing clips what leaves the frame.
                svg width=(FRAME_WIDTH) height=(FRAME_HEIGHT) {
                    @for (index, series) in plot.series.iter().enumerate() {
                        g class=(colour(series, index)) { (frame.series(series)) }
                    }
                    @for (index, (_, rule)) in plot.rules.iter().enumerate() {
                        (rule_line(index, &frame.rule(*rule)))
                    }
                }
            }
            g transform={ "translate(12 " (legend_top) ")" } { (legend) }
        }
    }
}

/// The values that each axis has to show.
fn extent(plot: &Plot) -> (Vec<f64>, Vec<f64>) {
    let points = plot.series.iter().flat_map(|series| {
        let ranges = series.band.iter().chain(&series.intervals);
        let ends = ranges.flat_map(|&(x, lower, upper)| [(x, lower), (x, upper)]);
        series.points.iter().copied().chain(ends)
    });
    let (mut xs, mut ys): (Vec<_>, Vec<_>) = points.unzip();
    for (_, rule) in &plot.rules {
        match *rule {
            Rule::Vertical(x) => xs.push(x),
            Rule::Horizontal(y) => ys.push(y),
            Rule::Slope { through, .. } => ys.push(through.1),
        }
    }
    (xs, ys)
}

struct Frame<'a> {
    plot: &'a Plot,
    x: Scale<'a>,
    y: Scale<'a>,
}

impl Frame<'_> {
    fn axes(&self) -> Markup {
        html! {
            @for (x, text) in self.x.ticks() {
                path.grid d=(path([(x, 0.0), (x, FRAME_HEIGHT)])) {}
                text.tick x=(format!("{x:.1}")) y=(FRAME_HEIGHT + 18.0) text-anchor="middle" { (text) }
            }
            @for (y, text) in self.y.ticks() {
                path.grid d=(path([(0.0, y), (FRAME_WIDTH, y)])) {}
                text.tick x="-5" y=(format!("{:.1}", y + 4.5)) text-anchor="end" { (text) }
            }
            rect.frame width=(FRAME_WIDTH) height=(FRAME_HEIGHT) {}
            text x=(FRAME_WIDTH / 2.0) y=(FRAME_HEIGHT + 39.0) text-anchor="middle" { (self.plot.x.label) }
            text transform="rotate(-90)" x=(-FRAME_HEIGHT / 2.0) y=(16.0 - LEFT) text-anchor="middle" {
                (self.plot.y.label)
            }
        }
    }

    fn position(&self, x: f64, y: f64) -> (f64, f64) {
        (self.x.position(x), self.y.position(y))
    }

    fn series(&self, series: &Series) -> Markup {
        let points = series.points.iter().map(|&(x, y)| {
            if self.plot.x.straighten(x).is_finite() && self.plot.y.straighten(y).is_finite() {
                self.position(x, y)
            } else {
                (f64::NAN, f64::NAN)
            }
        });
        let is_known = |&&(x, lower, upper): &&_| ![x, lower, upper].into_iter().any(f64::is_nan);
        let band = series.band.iter().filter(is_known);
        let outline = band.clone().map(|&(x, lower, _)| self.position(x, lower));
        let outline = outline.chain(band.rev().map(|&(x, _, upper)| self.position(x, upper)));
        html! {
            @if !series.band.is_empty() { path.band d=(path(outline)) {} }
            @for &(x, lower, upper) in &series.intervals {
                path.bar d=(path([self.position(x, lower), self.position(x, upper)])) {}
            }
            (marks(series.mark, points.collect()))
        }
    }

    fn rule(&self, rule: Rule) -> String {
        match rule {
            Rule::Vertical(x) => path([0.0, FRAME_HEIGHT].map(|y| (self.x.position(x), y))),
            Rule::Horizontal(y) => path([0.0, FRAME_WIDTH].map(|x| (x, self.y.position(y)))),
            Rule::Slope { slope, through } => {
                let x0 = self.plot.x.straighten(through.0);
                let y0 = self.plot.y.straighten(through.1);
                let point = |x| (self.x.place(x), self.y.place(y0 + slope * (x - x0)));
                path([self.x.lower, self.x.upper].map(point))
            }
        }
    }
}

/// The legend and its height.
fn legend(plot: &Plot) -> (Markup, f64) {
    let stroke = [(0.0, -4.5), (30.0, -4.5)];
    let series = plot.series.iter().enumerate().map(|(index, series)| {
        let points = match series.mark {
            Mark::Dots => vec![(15.0, -4.5)],
            Mark::Line | Mark::Dashes => stroke.to_vec(),
        };
        let sample = html! {
            g class=(colour(series, index)) {
                @if !series.band.is_empty() { rect.band y="-11" width="30" height="13" {} }
                (marks(series.mark, points))
            }
        };
        (&series.label, sample)
    });
    let rules = plot.rules.iter().enumerate();
    let rules = rules.map(|(index, (label, _))| (label, rule_line(index, &path(stroke))));
    let mut height = 0.0;
    let mut entries = Vec::new();
    for (label, sample) in series.chain(rules).filter(|(label, _)| !label.is_empty()) {
        let lines = textwrap::wrap(label, LEGEND_COLUMNS);
        entries.push(html! {
            g transform={ "translate(0 " (height) ")" } {
                (sample)
                @for (index, line) in lines.iter().enumerate() { text x="38" y=(LINE * index as f64) { (line) } }
            }
        });
        height += LINE * lines.len() as f64;
    }
    (html! { @for entry in entries { (entry) } }, height)
}

fn colour(series: &Series, position: usize) -> String {
    format!("colour{}", series.colour.unwrap_or(position) % COLOURS)
}

fn marks(mark: Mark, points: Vec<(f64, f64)>) -> Markup {
    html! {
        @if mark == Mark::Dots {
            @for (x, y) in points.into_iter().filter(|(x, y)| !(x + y).is_nan()) {
                circle cx=(format!("{x:.1}")) cy=(format!("{y:.1}")) r="3" {}
            }
        } @else {
            path.line.dashes[mark == Mark::Dashes] d=(path(points)) {}
        }
    }
}

fn rule_line(index: usize, path: &str) -> Markup {
    html! { path.rule stroke-dasharray=(RULE_DASHES[index % RULE_DASHES.len()]) d=(path) {} }
}

/// The data of a path through `points`, with a gap at each NaN.
fn path(points: impl IntoIterator<Item = (f64, f64)>) -> String {
    let mut data = String::new();
    let mut verb = 'M';
    for (x, y) in points {
        if (x + y).is_nan() {
            verb = 'M';
        } else {
            data += &format!("{verb}{x:.1} {y:.1}");
            verb = 'L';
        }
    }
    data
}
