//! The exact model of a rule whose memory takes finitely many values.

use surestep_linalg::{Matrix, combine, scaled};
use surestep_markov::Edge;
use surestep_rule::{Input, Line, Machine};
use surestep_sa::check::check_limit;
use surestep_sa::model::{EdgeTerms, ModelParts, Output};
use surestep_sa::rule::{RuleSource, Unsupported};
use surestep_sa::source::{RankOneChain, StartedChain};
use surestep_sa::{EdgeModel, Error, Lsa, Row};

use crate::factor::TermPool;
use crate::means::RuleMeans;
use crate::probe::{self, LANES};
use crate::spans::Spans;
use crate::unfold::Situations;

/// The entries of all the matrices that may be read off a rule. They take about a second.
const MAX_ENTRIES: usize = 60_000_000;

/// `max_states` is meant for a model with the dimension of `θ`. A larger one gets fewer.
pub(crate) fn edge_model(
    lsa: &Lsa,
    source: &RuleSource,
    means: &RuleMeans,
    max_states: usize,
) -> Result<EdgeModel, Error> {
    let program = source.program();
    let data = source.chain().ok_or(Error::NotFinite)?;
    let degree = program
        .degree_in_alpha()
        .ok_or(Unsupported::NotPolynomial)?;
    let spans = means.spans();
    let size = spans.dimension();
    let most_updates = MAX_ENTRIES / ((degree + 1) * size * size);
    let share = (spans.of_theta().dimension() as f64 / size as f64).powi(2);
    let max_states = most_updates.min((share.max(0.25) * max_states as f64) as usize);
    check_limit(
        "the number of states",
        data.chain().visited_states(),
        max_states,
    )?;
    let is_memory: Vec<bool> = program
        .variables()
        .iter()
        .map(|variable| !variable.is_learned)
        .collect();
    let situations = Situations::new(source, &is_memory, max_states)?;

    let edges = situations.chain.kernel().edges();
    let shares_update = |edge: usize| {
        let [last, this] = [edge - 1, edge].map(|edge| situations.data_edges[edge]);
        let ends_alike =
            source.is_filter() || data.observation(last).reset == data.observation(this).reset;
        edges[edge - 1].from == edges[edge].from
            && data.edges()[last] == data.edges()[this]
            && ends_alike
    };
    let is_new = |&edge: &usize| edge == 0 || !shares_update(edge);
    let updates = (0..edges.len()).filter(is_new).count();
    check_limit("the number of different updates", updates, most_updates)?;

    // A slow variable is measured from its rest, and any other from zero.
    let mut centre = vec![Vec::new(); program.variables().len()];
    let rest = means.rest().ok_or(Error::NoFixedPoint)?;
    for (block, rest) in spans.slow_blocks().iter().zip(rest) {
        centre[block.variable] = rest;
    }
    let mut reader = Reader::new(&situations, spans, &centre);
    let spacing = typical_step(data);
    let parts = 1 + usize::from(program.setting().is_complex());
    let mut pool = TermPool::new(size);
    let mut terms: Vec<EdgeTerms> = Vec::new();
    let mut outputs: Vec<Output> = Vec::new();
    for edge in 0..edges.len() {
        if !is_new(&edge) {
            terms.extend_from_within(terms.len() - parts..);
            outputs.extend_from_within(outputs.len().saturating_sub(parts)..);
            continue;
        }
        let [whole, constant] = [Vectors::AsTheyAre, Vectors::Zero].map(|vectors| {
            let values =
                (0..=degree).map(|point| reader.changes(edge, point as f64 * spacing, vectors));
            coefficients(values.collect(), spacing)
        });
        terms.extend(std::iter::repeat_n(pool.add_update(whole, constant), parts));
        for error in source
            .is_filter()
            .then(|| reader.errors(edge))
            .iter()
            .flatten()
            .take(parts)
        {
            let scale = (parts as f64).sqrt();
            let mut held = vec![0.0; size];
            for block in spans.blocks.iter().filter(|block| block.variable == 0) {
                Row::Dense(&error[1..][block.coordinates()])
                    .add_to(-scale, &mut held[..block.span.dimension()]);
            }
            outputs.push(Output {
                held_regressor: pool.regressor(held.into_iter()),
                regressor: pool.regressor(error[1..].iter().map(|slope| -scale * slope)),
                residual: scale * error[0],
            });
        }
    }
    EdgeModel::from_parts(ModelParts {
        chain: with_copies(&situations.chain, parts)?,
        coefficients: pool.finish(terms)?.into(),
        span: spans.of_theta().clone(),
        mean: means.matrix().to_owned(),
        recurrent_dimension: size,
        initial_error: initial_error(spans, &centre, lsa.theta0()),
        prediction_loss: lsa.prediction_loss().cloned(),
        outputs: source.is_filter().then_some(outputs),
    })
}

/// An edge has one real output. So each edge of a complex filter becomes two that are half as likely,
/// with `√2` times the real and the imaginary part of the error.
fn with_copies(chain: &StartedChain, copies: usize) -> Result<StartedChain, Error> {
    let kernel = chain.kernel();
    let copy = |&edge: &Edge| {
        let probability = edge.probability / copies as f64;
        vec![
            Edge {
                probability,
                ..edge
            };
            copies
        ]
    };
    let edges = kernel.edges().iter().flat_map(copy).collect();
    chain.with_edges(edges, kernel.restarts().to_vec())
}

/// A power of two near the step at which an update is as large as the weights. There all powers of
/// the step have similar sizes, so rounding loses none.
fn typical_step(data: &RankOneChain) -> f64 {
    let power = |edge: usize| {
        let seen = data.observation(edge);
        seen.weight * seen.features.squared_norm()
    };
    let largest = (0..data.edges().len()).map(power).fold(0.0, f64::max);
    if largest > 0.0 {
        (-largest.log2().round()).exp2()
    } else {
        1.0
    }
}

/// By power, the coefficients of the polynomial that takes these values at the steps 0, `spacing`, `2·spacing`, ….
fn coefficients(mut values: Vec<Matrix>, spacing: f64) -> Vec<Matrix> {
    // Newton's divided differences leave an entry that is zero at every step exactly zero.
    let degree = values.len() - 1;
    for order in 1..=degree {
        for k in (order..=degree).rev() {
            let difference = combine(1.0, values[k].as_ref(), -1.0, values[k - 1].as_ref());
            values[k] = scaled((order as f64 * spacing).recip(), difference.as_ref());
        }
    }
    for node in (1..degree).rev() {
        for k in node..degree {
            values[k] = combine(
                1.0,
                values[k].as_ref(),
                -(node as f64) * spacing,
                values[k + 1].as_ref(),
            );
        }
    }
    values
}

/// The coordinates of the start, measured from the `centre` of each variable.
fn initial_error(spans: &Spans, centre: &[Vec<f64>], theta0: &[f64]) -> Vec<f64> {
    let mut error = Vec::new();
    for (index, block) in spans.blocks.iter().enumerate() {
        let mut value = match index {
            0 => theta0.to_vec(),
            _ => vec![0.0; block.span.ambient()],
        };
        probe::add(-1.0, &centre[block.variable], &mut value);
        error.extend(block.span.project(&value));
    }
    error
}

/// Whether a step sees the vectors of the data and of the memory. What it does without them is shared
/// by many edges, and the rest is a few terms of rank one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Vectors {
    AsTheyAre,
    Zero,
}

/// Reads the update of each edge off the rule.
struct Reader<'a> {
    situations: &'a Situations<'a>,
    spans: &'a Spans,
    /// One for each group of the columns of a probe around the centre.
    machines: Vec<Machine<LANES>>,
}

impl<'a> Reader<'a> {
    fn new(situations: &'a Situations<'a>, spans: &'a Spans, centre: &[Vec<f64>]) -> Self {
        let blank = Machine::holding(situations.source.program(), |variable| variable.is_learned);
        let machine = |group| {
            let mut machine = blank.clone();
            for block in &spans.blocks {
                let point = &centre[block.variable];
                probe::write_columns(&mut machine, group, block, block.cell.lag, point);
            }
            machine
        };
        let machines = (0..probe::groups(&spans.blocks)).map(machine).collect();
        Self {
            situations,
            spans,
            machines,
        }
    }

    /// By coordinate, the change that a step of this size makes at each column.
    fn changes(&mut self, edge: usize, step: f64, vectors: Vectors) -> Matrix {
        let spans = self.spans;
        let program = self.situations.source.program();
        let inputs = [Input::Features, Input::Next].map(Line::Input);
        let is_memory = |&index: &usize| {
            program.variables()[index].is_vector && !program.variables()[index].is_learned
        };
        let memory = (0..program.variables().len())
            .filter(is_memory)
            .map(Line::Kept);
        let zeroed: Vec<Line> = inputs
            .into_iter()
            .chain(memory)
            .filter(|_| vectors == Vectors::Zero)
            .collect();
        let mut out = Matrix::zeros(spans.dimension(), spans.dimension() + 1);
        for (group, machine) in self.machines.iter_mut().enumerate() {
            self.situations.prepare(edge, machine);
            for &line in &zeroed {
                for lag in 0..=program.depth(line).unwrap_or(0) {
                    machine.line_mut(line, lag).fill([0.0; LANES]);
                }
            }
            RuleSource::set_step(machine, [step; LANES]);
            machine.evaluate();
            for block in spans.blocks.iter().filter(|block| block.cell.lag == 0) {
                probe::store(machine.result(block.variable), group, block, &mut out);
            }
        }
        // Each past value is replaced by the one that is a step more recent.
        for block in spans.blocks.iter().filter(|block| block.cell.lag > 0) {
            let mut younger = spans.blocks.iter().filter(|other| {
                other.variable == block.variable && other.cell.lag + 1 == block.cell.lag
            });
            let sources = younger
                .next()
                .into_iter()
                .flat_map(|younger| younger.coordinates());
            for (own, source) in block.coordinates().zip(sources) {
                out[(own, 1 + own)] = -1.0;
                out[(own, 1 + source)] = 1.0;
            }
        }
        out
    }

    /// The real and the imaginary part of the output error at each column.
    ///
    /// The rule is taken to have run for longer than it looks back, so that the error at the centre
    /// has its stationary law. The weights before the start are zero, which leaves the filter's own
    /// output as the rule defines it.
    fn errors(&mut self, edge: usize) -> [Vec<f64>; 2] {
        let source = self.situations.source;
        let mut errors = [Vec::new(), Vec::new()];
        for machine in &mut self.machines {
            self.situations.prepare(edge, machine);
            machine.set_steps(source.with_full_past(machine.steps()));
            machine.evaluate();
            errors
                .iter_mut()
                .zip(machine.error())
                .for_each(|(all, lanes)| all.extend(lanes));
        }
        errors
            .iter_mut()
            .for_each(|all| all.truncate(self.spans.dimension() + 1));
        errors
    }
}
