//! The mean changes of the slow variables on a finite chain, as a sum of outer products.
//!
//! It gives what [`along_chain`](crate::along_chain) does, by the same sweeps, for the rules that have an
//! [`AffineStep`]. With many features it is far quicker.

use surestep_linalg::{Matrix, apply, product};
use surestep_sa::rule::{RuleSource, Unsupported};
use surestep_sa::{Error, OuterSum, Row};
use surestep_simd::vectorised;

use crate::affine::AffineStep;
use crate::probe::{self, LANES, Lanes, SMALL_STEP, WORK_PER_SECOND, add};
use crate::spans::Spans;
use crate::sweeps::{MAX_SWEEPS, Sweeper};
use crate::unfold::Situations;

/// Roughly the seconds of one core that a sweep spends on an edge.
pub(crate) fn seconds_per_edge(source: &RuleSource) -> f64 {
    0.3 * (source.program().work() + 1000.0) / WORK_PER_SECOND
}

/// By coordinate, the mean change at `theta` and its slope in each coordinate, for each unit of the step.
pub(crate) fn mean_changes(
    mut step: AffineStep,
    situations: &Situations<'_>,
    spans: &Spans,
    theta: &[f64],
    max_seconds: f64,
) -> Result<Matrix, Error> {
    let source = situations.source;
    let starts = step.starts.clone();
    let mut sweeper = Sweeper::new(situations, starts[step.moving.len()])?;
    let mut sum = Sum::new(&step);
    let mut sweep = |mut sum: Option<&mut Sum>| -> Vec<Lanes> {
        let sizes = vectorised(
            #[inline(always)]
            || {
                sweeper.sweep(
                    #[inline(always)]
                    |edge, weight, mean, inflow| {
                        let seen = situations.datum(edge).observation;
                        step.evaluate(&seen, situations.steps(edge), mean, sum.is_some());
                        if let Some(sum) = &mut sum {
                            sum.add(weight / SMALL_STEP, &step);
                        }
                        for (&variable, &start) in step.moving.iter().zip(&starts) {
                            add(weight, &step.result(variable).entries, &mut inflow[start..]);
                        }
                    },
                )
            },
        );
        // The first entry of each moving variable has a lane of its own.
        let of_variable = |ends: &[usize]| {
            let mut lanes = [0.0; LANES];
            lanes[0] = sizes[ends[0]];
            lanes[1] = sizes[ends[0] + 1..ends[1]].iter().sum();
            lanes
        };
        starts.windows(2).map(of_variable).collect()
    };
    if starts.len() > 1 {
        let sweep_seconds = situations.data_edges.len() as f64 * seconds_per_edge(source);
        let mut seconds = 0.0;
        probe::settle(source.program(), sweep(None), MAX_SWEEPS, || {
            seconds += sweep_seconds;
            if seconds > max_seconds {
                return Err(Unsupported::TooCostly(seconds).into());
            }
            Ok(sweep(None))
        })?;
    }
    sweep(Some(&mut sum));
    Ok(in_spans(&sum.finish(), spans, theta))
}

/// The changes of the slow variables in the user's coordinates. Rows and columns are both numbered as
/// the entries of a learned number are, so the first row stays empty.
struct Sum {
    products: OuterSum,
    multiples: Matrix,
    size: usize,
}

impl Sum {
    fn new(step: &AffineStep) -> Self {
        let size = step.gradient_size();
        Self {
            products: OuterSum::new(size),
            multiples: Matrix::zeros(step.slow.len(), step.slow.len()),
            size,
        }
    }

    fn add(&mut self, weight: f64, step: &AffineStep) {
        for (block, &variable) in step.slow.iter().enumerate() {
            let change = step.result(variable);
            for (other, multiple) in change.multiples.iter().enumerate() {
                self.multiples[(block, other)] += weight * multiple;
            }
            for (node, factor) in &change.products {
                let vector = step.vector(*node);
                let left = Padded::new(vector, 1 + block * vector.len(), self.size);
                let right = Padded::new(factor, 0, self.size);
                self.products.add(weight, left.row(), right.row());
            }
        }
    }

    fn finish(self) -> Matrix {
        let mut total = self.products.finish();
        let count = self.multiples.nrows();
        let dimension = (self.size - 1) / count;
        for row in 0..count * dimension {
            for other in 0..count {
                total[(1 + row, 1 + other * dimension + row % dimension)] +=
                    self.multiples[(row / dimension, other)];
            }
        }
        total
    }
}

/// Some entries among zeros, which are listed by their indices if they are few.
struct Padded {
    indices: Option<Vec<u32>>,
    values: Vec<f64>,
}

impl Padded {
    fn new(entries: &[f64], first: usize, size: usize) -> Self {
        let listed = || {
            (first as u32..)
                .zip(entries.iter().copied())
                .filter(|entry| entry.1 != 0.0)
        };
        if 8 * listed().count() < size {
            let (indices, values) = listed().unzip();
            return Self {
                indices: Some(indices),
                values,
            };
        }
        let mut values = vec![0.0; size];
        values[first..][..entries.len()].copy_from_slice(entries);
        Self {
            indices: None,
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

/// The same map around `theta`, in the coordinates of the spans.
fn in_spans(total: &Matrix, spans: &Spans, theta: &[f64]) -> Matrix {
    let size = spans.slow_dimension();
    let mut point = vec![0.0; total.ncols()];
    point[0] = 1.0;
    add(1.0, theta, &mut point[1..]);
    let mut basis = Matrix::zeros(total.nrows(), size);
    for (index, block) in spans.slow_blocks().iter().enumerate() {
        let rows = 1 + index * theta.len()..1 + (index + 1) * theta.len();
        let mut columns = basis.get_mut(rows, block.coordinates());
        columns.copy_from(block.span.to_matrix());
    }
    let rows = product(basis.transpose(), total.as_ref());
    let at_point = apply(rows.as_ref(), &point);
    let slopes = product(rows.as_ref(), basis.as_ref());
    Matrix::from_fn(size, size + 1, |i, j| {
        if j == 0 {
            at_point[i]
        } else {
            slopes[(i, j - 1)]
        }
    })
}

#[cfg(test)]
mod tests {
    use surestep_markov::{Distribution, Edge, FiniteChain, Target};
    use surestep_rule::{Definition, Rule, Setting};
    use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};
    use surestep_sa::{FeatureTable, TraceRule};

    use super::*;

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
    fn outer_products_give_what_probes_give() {
        let own = "w = x/(1 + sqrt(abs(dot(x, next))))\n\
                   theta += alpha*(every(2)*(reward + n - dot(w, theta))*x - 0.1*theta + 0.3*next)\n\
                   n = 0.5*n + max(reward, 0)*dot(next, theta)/rho";
        let rules = ["tdc", "gtd2", "tdrc", "htd", "etd", "vtrace", "true-online"]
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
            let step = AffineStep::of(source.program()).unwrap();
            let found = mean_changes(step, &situations, &spans, &theta, 10.0).unwrap();
            let probed =
                crate::along_chain::mean_changes(&situations, &spans, &theta, 10.0).unwrap();
            let miss = surestep_linalg::combine(1.0, found.as_ref(), -1.0, probed.as_ref());
            assert!(
                miss.norm_max() < 1e-11 * probed.norm_max(),
                "{}",
                rule.name()
            );
        }
    }
}
