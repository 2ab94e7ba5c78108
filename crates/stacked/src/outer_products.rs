//! The mean changes of the slow variables as a sum of outer products, for the rules that have an
//! [`AffineStep`]. With many features that is far quicker than probes, which take a pass for every eight.
//!
//! Sums are in the user's coordinates. Their first column is for the value at zero and the others for the
//! gradient. Rows are numbered alike, so the first row of the changes stays empty.

use surestep_linalg::{Matrix, product};
use surestep_rule::{AffineNumber, AffineStep, Cell, Line, Machine, Program};
use surestep_sa::{OuterSum, Row};

use crate::probe::{LANES, Lanes, SMALL_STEP, WORK_PER_SECOND, moving_cells};
use crate::spans::{Block, Spans, dimension};

/// Roughly the seconds of one core that the machine takes for a step.
pub(crate) fn seconds_per_step(step: &AffineStep) -> f64 {
    0.3 * (step.work() + 1000.0) / WORK_PER_SECOND
}

/// The same for the sums of a step with dense vectors, and this many slow coordinates.
pub(crate) fn seconds_per_sum(step: &AffineStep, size: usize) -> f64 {
    let products = step.changes.iter().map(|change| change.products.len());
    6e-11 * ((1 + products.sum::<usize>()) * size * size) as f64
}

/// For each of a program's [`moving_cells`], the cells of the step's machine that stand for it.
pub(crate) fn stand_ins(program: &Program, step: &AffineStep) -> Vec<Vec<Cell>> {
    let of_cell = |cell: Cell| match cell.line {
        Line::Input(_) => vec![cell],
        Line::Kept(variable) => (step.stand_ins[variable].iter())
            .map(|&index| Cell {
                line: Line::Kept(index),
                ..cell
            })
            .collect(),
    };
    moving_cells(program).into_iter().map(of_cell).collect()
}

/// The size of a cell from the entries of its stand-ins. A value and its gradient settle apart.
pub(crate) fn size_of_cell<'a>(stand_ins: impl Iterator<Item = &'a [f64]>) -> Lanes {
    let mut lanes = [0.0; LANES];
    for (index, entries) in stand_ins.enumerate() {
        lanes[index.min(1)] += entries.iter().map(|entry| entry.abs()).sum::<f64>();
    }
    lanes
}

/// The changes of the slow variables, for each unit of the step.
pub(crate) struct ChangeSum<'a> {
    step: &'a AffineStep,
    products: OuterSum,
    multiples: Matrix,
    features: usize,
}

impl<'a> ChangeSum<'a> {
    pub(crate) fn new(step: &'a AffineStep, features: usize) -> Self {
        let blocks = step.changes.len();
        Self {
            step,
            products: OuterSum::new(1 + blocks * features),
            multiples: Matrix::zeros(blocks, blocks),
            features,
        }
    }

    /// Adds the step that was evaluated.
    pub(crate) fn add(&mut self, weight: f64, machine: &Machine<1>) {
        let weight = weight / SMALL_STEP;
        let blocks = self.step.changes.len();
        for (block, change) in self.step.changes.iter().enumerate() {
            for (other, &multiple) in change.multiples.iter().enumerate() {
                self.multiples[(block, other)] += weight * result(machine, multiple)[0];
            }
            for (vector, factor) in &change.products {
                let mut left = vec![0.0; 1 + blocks * self.features];
                left[1 + block * self.features..][..self.features]
                    .copy_from_slice(result(machine, *vector));
                let right = Entries::new(entries_of(factor, blocks, machine));
                self.products
                    .add(weight, Entries::new(left).row(), right.row());
            }
        }
    }

    /// By coordinate of the spans, the change at `theta` and its slope in each coordinate.
    pub(crate) fn finish(self, spans: &Spans, theta: &[f64]) -> Matrix {
        let mut total = self.products.finish();
        let (blocks, features) = (self.multiples.nrows(), self.features);
        for row in 0..blocks * features {
            for other in 0..blocks {
                total[(1 + row, 1 + other * features + row % features)] +=
                    self.multiples[(row / features, other)];
            }
        }
        let columns = columns(spans.slow_blocks(), theta);
        let rows = product(columns.get(.., 1..).transpose(), total.as_ref());
        product(rows.as_ref(), columns.as_ref())
    }
}

/// The products of a filter's output error with itself, as a function of `θ`.
pub(crate) struct ErrorSum<'a> {
    parts: &'a [AffineNumber],
    products: OuterSum,
}

impl<'a> ErrorSum<'a> {
    pub(crate) fn new(step: &'a AffineStep, program: &Program) -> Self {
        Self {
            parts: &step.error[..1 + usize::from(program.setting().is_complex())],
            products: OuterSum::new(1 + program.dimension()),
        }
    }

    /// Adds the step that was evaluated.
    pub(crate) fn add(&mut self, weight: f64, machine: &Machine<1>) {
        for part in self.parts {
            let error = Entries::new(entries_of(part, 1, machine));
            self.products.add(weight, error.row(), error.row());
        }
    }

    /// The products of the error at `theta` and of its slope in each coordinate of the span.
    pub(crate) fn finish(self, spans: &Spans, theta: &[f64]) -> Matrix {
        let columns = columns(&spans.slow_blocks()[..1], theta);
        let rows = product(columns.transpose(), self.products.finish().as_ref());
        product(rows.as_ref(), columns.as_ref())
    }
}

fn result(machine: &Machine<1>, index: usize) -> &[f64] {
    machine.result(index).as_flattened()
}

/// A number's value at zero, and its gradient in this many first blocks.
fn entries_of(number: &AffineNumber, blocks: usize, machine: &Machine<1>) -> Vec<f64> {
    let parts = [&number.at_zero]
        .into_iter()
        .chain(&number.gradient[..blocks]);
    Vec::from_iter(parts.map(|&index| result(machine, index))).concat()
}

/// The point `theta`, and then the bases of these blocks.
fn columns(blocks: &[Block], theta: &[f64]) -> Matrix {
    let mut columns = Matrix::zeros(1 + blocks.len() * theta.len(), 1 + dimension(blocks));
    columns[(0, 0)] = 1.0;
    columns.col_as_slice_mut(0)[1..][..theta.len()].copy_from_slice(theta);
    for (index, block) in blocks.iter().enumerate() {
        let rows = 1 + index * theta.len()..1 + (index + 1) * theta.len();
        let own = block.coordinates();
        let mut basis = columns.get_mut(rows, 1 + own.start..1 + own.end);
        basis.copy_from(block.span.to_matrix());
    }
    columns
}

/// A vector, whose entries are listed by their indices if most are zero.
struct Entries {
    indices: Option<Vec<u32>>,
    values: Vec<f64>,
}

impl Entries {
    fn new(values: Vec<f64>) -> Self {
        if 8 * values.iter().filter(|&&value| value != 0.0).count() >= values.len() {
            let indices = None;
            return Self { indices, values };
        }
        let (indices, values) = (0..).zip(values).filter(|entry| entry.1 != 0.0).unzip();
        Self {
            indices: Some(indices),
            values,
        }
    }

    fn row(&self) -> Row<'_> {
        match &self.indices {
            Some(indices) => Row::Sparse(indices, &self.values),
            None => Row::Dense(&self.values),
        }
    }
}

#[cfg(test)]
mod tests {
    use surestep_markov::{Distribution, Edge, FiniteChain, Target};
    use surestep_rule::{Definition, Parameter, Rule, Setting};
    use surestep_sa::rule::RuleSource;
    use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
    use surestep_sa::{FeatureTable, TraceRule};

    use super::*;
    use crate::averager::Averager;
    use crate::probes_on_stream::Probes;
    use crate::products_on_stream::Products;
    use crate::stored::StoredDatum;
    use crate::unfold::Situations;
    use crate::{probes_on_chain, products_on_chain};

    const STATES: usize = 5;
    const FEATURES: usize = 24;

    /// Episodes with loops, on more features than states. Some rows are sparse and some dense.
    fn data(is_off_policy: bool) -> RankOneChain {
        let mut edges = Vec::new();
        let mut data = Vec::new();
        for from in 0..STATES {
            for (to, probability) in [(from + 1, 0.7), (from / 2, 0.3)] {
                let next = (to < STATES).then_some(to);
                let to = next.map_or(Target::Restart(0), Target::State);
                edges.push(Edge {
                    from,
                    to,
                    probability,
                });
                data.push(RankOneEdge {
                    row: from as u32,
                    next_row: next.map(|next| next as u32),
                    reward: (edges.len() as f64).cos(),
                    weight: if is_off_policy {
                        0.5 / probability
                    } else {
                        1.0
                    },
                });
            }
        }
        let start = Distribution::point(0);
        let kernel = FiniteChain::new(STATES, edges, vec![start.clone()]).unwrap();
        let entry =
            |i: usize| f64::from(i < FEATURES || i.is_multiple_of(13)) * ((i * i + 1) as f64).sin();
        let features =
            FeatureTable::from_rows(FEATURES, (0..STATES * FEATURES).map(entry).collect());
        let chain = StartedChain::new(kernel, Some(start)).unwrap();
        RankOneChain::new(chain, data, features.unwrap(), 0.9, TraceRule::NONE).unwrap()
    }

    #[test]
    fn on_a_chain_they_give_what_probes_give() {
        let own = "w = x/(1 + sqrt(abs(dot(x, next))))\n\
                   theta += alpha*(every(2)*(reward + n - dot(w, theta))*x - 0.1*theta + 0.3*next)\n\
                   n = 0.5*n + max(reward, 0)*dot(next, theta)/rho";
        let rules = [
            "tdc",
            "gtd2",
            "tdrc",
            "htd",
            "etd",
            "vtrace",
            "true-online",
            "momentum-td",
        ]
        .map(|name| Rule::built_in(name).unwrap());
        for rule in rules
            .into_iter()
            .chain([Rule::new(Definition::new(own).number("n")).unwrap()])
        {
            let is_off_policy = !rule.definition().on_policy;
            let data = data(is_off_policy);
            let setting = Setting::td(FEATURES, 0.9)
                .lambda(0.6)
                .on_policy(!is_off_policy);
            let source = RuleSource::new(data.into(), rule.compile(&setting).unwrap()).unwrap();
            let theta: Vec<f64> = (0..FEATURES).map(|i| (i as f64).cos()).collect();
            let spans = Spans::new(&source, &theta).unwrap();
            let situations =
                Situations::new(&source, &source.program().conditions(), 1000).unwrap();
            let step = source.program().affine_step(SMALL_STEP).unwrap();
            let found =
                products_on_chain::mean_changes(&step, &situations, &spans, &theta, 10.0).unwrap();
            let probed = probes_on_chain::mean_changes(&situations, &spans, &theta, 10.0).unwrap();
            assert_close(&found, &probed, rule.name());
        }
    }

    /// The stream repeats itself, so that one lap after many is stationary.
    #[test]
    fn on_a_stream_they_give_what_probes_give() {
        const LAP: usize = 24;
        let own = "error = desired - fir(path, dot(x, theta))\n\
                   n = 0.5*n + error\n\
                   v = 0.6*v + alpha*(past(n, 2)*conj(fir(path, x)) - 0.1*theta)\n\
                   theta += v";
        let own = Definition::new(own).number("n").vector("v");
        let path = Parameter::List(vec![0.2, 1.0, -0.4, 0.1, 0.3, 0.5]);
        let own = Rule::new(own.parameter("path", path)).unwrap();
        let names = [
            "leaky-lms",
            "delayed-lms",
            "filtered-x",
            "momentum-lms",
            "block-lms",
        ];
        let rules = names.map(|name| Rule::built_in(name).unwrap());
        for (rule, is_complex) in rules
            .iter()
            .chain([&own])
            .flat_map(|rule| [(rule, false), (rule, true)])
        {
            let setting = Setting::filter(FEATURES / (1 + usize::from(is_complex)))
                .normalized(Some(0.1))
                .complex(is_complex);
            let source =
                RuleSource::new(data(false).into(), rule.compile(&setting).unwrap()).unwrap();
            let theta: Vec<f64> = (0..FEATURES).map(|i| (i as f64).cos()).collect();
            let spans = Spans::new(&source, &theta).unwrap();
            let step = source.program().affine_step(SMALL_STEP).unwrap();
            let averagers: [Box<dyn Averager>; 2] = [
                Box::new(Products::new(&source, &step, &spans, &theta)),
                Box::new(Probes::new(&source, &spans, &theta)),
            ];
            let [found, probed] = averagers.map(|mut averager| {
                for step in 0..20 * LAP {
                    let wave = |i: usize| ((step % LAP + i).pow(2) as f64).sin();
                    let datum = StoredDatum {
                        features: (0..FEATURES).map(wave).collect(),
                        reward: [wave(40), wave(50)],
                        weight: 1.0 + 0.5 * wave(60),
                        ..StoredDatum::default()
                    };
                    averager.push(datum, f64::from(step >= 19 * LAP));
                }
                averager.finish()
            });
            assert_close(&found.changes, &probed.changes, rule.name());
            assert_close(&found.errors.unwrap(), &probed.errors.unwrap(), rule.name());
        }
    }

    fn assert_close(found: &Matrix, probed: &Matrix, name: &str) {
        let miss = surestep_linalg::combine(1.0, found.as_ref(), -1.0, probed.as_ref());
        assert!(miss.norm_max() < 1e-11 * probed.norm_max(), "{name}");
    }
}
