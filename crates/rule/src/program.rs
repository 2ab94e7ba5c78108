//! The normal form of a rule on one problem.

use std::sync::Arc;

use crate::code::Code;
use crate::graph::{Graph, Id, reachable};
use crate::limits::{MAX_STORAGE, MAX_TERMS};
use crate::lower::{Kept, Lowered, common_period};
use crate::pace::{self, Pace};
use crate::{Error, Input, Line, NormalForm, Operation, Setting, Variable};

/// One value that a step hands to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// What it is a value of.
    pub line: Line,
    /// How many steps old it is when the next step begins.
    pub lag: usize,
}

/// A [`Rule`](crate::Rule) in normal form: a few inner products, some arithmetic on numbers, and a
/// few scaled additions. A [`Machine`](crate::Machine) runs it.
#[derive(Clone, Debug)]
pub struct Program {
    setting: Setting,
    pub(crate) step: Lowered,
    variables: Vec<Variable>,
    form: NormalForm,
    /// What a step adds to each variable.
    pub(crate) changes: Vec<Id>,
    paces: Vec<Pace>,
    /// By [`Line::index`], the furthest that the line is read back, if it is read.
    pub(crate) depths: Vec<Option<usize>>,
    lag: usize,
    period: u64,
    pub(crate) code: Arc<Code>,
}

impl Program {
    pub(crate) fn new(step: Lowered, setting: Setting) -> Result<Self, Error> {
        let mut step = without_dead_variables(step);
        if let Some(length) = setting.trace_length {
            step = without_dead_variables(truncated(step, length)?);
        }
        let changes = changes(&mut step);
        let paces = pace::paces(&step, &changes);
        let learned = step.fed_by(Line::THETA);
        let fed_by_alpha = step.fed_by(Input::Alpha.into());
        let variable = |(index, kept): (usize, &Kept)| {
            let line = &Line::Kept(index);
            Variable {
                name: kept.name.clone(),
                is_vector: kept.is_vector,
                is_learned: learned.contains(line),
                is_slow: paces[index] == Pace::Slow,
                is_per_run: learned.contains(line) || fed_by_alpha.contains(line),
            }
        };
        let variables: Vec<Variable> = step.kept.iter().enumerate().map(variable).collect();
        let mut depths = vec![None; Input::ALL.len()];
        depths.resize(depths.len() + variables.len(), Some(0));
        let mut period = 1;
        for id in step.graph.needed(step.roots()) {
            match *step.graph.node(id) {
                Operation::Read { line, lag } => {
                    depths[line.index()] = depths[line.index()].max(Some(lag))
                }
                Operation::Every { period: own, .. } => period = common_period(period, own),
                _ => {}
            }
        }
        let form = NormalForm::new(&step.graph, &variables, &step.nexts(), step.error);
        let code = Code::new(&form, &variables, &depths);
        let storage = code.vectors.saturating_mul(setting.dimension()) + code.numbers;
        if storage > MAX_STORAGE {
            return Err(Error::TooMuchStorage(storage));
        }
        Ok(Self {
            setting,
            lag: step.graph.reach(step.roots()),
            step,
            variables,
            form,
            changes,
            paces,
            depths,
            period,
            code: Arc::new(code),
        })
    }

    /// The problem that it was compiled for.
    pub fn setting(&self) -> &Setting {
        &self.setting
    }

    /// The real numbers in a vector.
    pub fn dimension(&self) -> usize {
        self.setting.dimension()
    }

    /// What is kept, with `theta` first. Whatever stays at zero or feeds nothing is left out.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The step itself, node by node.
    pub fn normal_form(&self) -> &NormalForm {
        &self.form
    }

    /// The furthest that a line is read back, or `None` if it is never read.
    #[inline(always)]
    pub fn depth(&self, line: impl Into<Line>) -> Option<usize> {
        self.depths.get(line.into().index()).copied().flatten()
    }

    /// The real numbers in one value of a line.
    pub fn width(&self, line: Line) -> usize {
        let is_vector = match line {
            Line::Input(input) => input.is_vector(),
            Line::Kept(index) => self.variables[index].is_vector,
        };
        if is_vector { self.dimension() } else { 1 }
    }

    /// Whether `theta` feeds a line.
    pub fn is_learned(&self, line: Line) -> bool {
        matches!(line, Line::Kept(index) if self.variables[index].is_learned)
    }

    /// All that a step hands to the next: past data, and the variables with their past values.
    pub fn cells(&self) -> Vec<Cell> {
        let inputs = Input::ALL.map(|input| (Line::Input(input), 1));
        let kept = (0..self.variables.len()).map(|index| (Line::Kept(index), 0));
        let cells = inputs.into_iter().chain(kept).flat_map(|(line, newest)| {
            (newest..=self.depth(line).unwrap_or(0)).map(move |lag| Cell { line, lag })
        });
        cells.collect()
    }

    /// The furthest that a step looks back. This many first steps find zeros there.
    #[inline(always)]
    pub fn lag(&self) -> usize {
        self.lag
    }

    /// The steps after which the pattern of `every` repeats.
    pub fn period(&self) -> u64 {
        self.period
    }

    /// For each variable, whether means have to be conditioned on its value when steps are small.
    ///
    /// Given those values, the data and the slow variables, a step is affine in all the others, whose
    /// means then follow a linear recursion. A trace needs no condition.
    pub fn conditions(&self) -> Vec<bool> {
        pace::conditions(&self.step, &self.changes, &self.paces)
    }

    /// Whether a filter's output error is `desired − dot(x, theta)`, which the Wiener solution makes least.
    pub fn has_plain_error(&self) -> bool {
        self.step.has_plain_error
    }

    /// Roughly the multiplications of one step of one run.
    pub fn work(&self) -> f64 {
        self.code.work(self.dimension())
    }

    /// The numbers that one run holds.
    pub fn storage(&self) -> usize {
        self.code.vectors * self.dimension() + self.code.numbers
    }

    /// Code that leaves the change of each `held` variable as its result, and not its next value.
    pub(crate) fn code_holding(&self, held: &[bool]) -> Arc<Code> {
        let result = |index: usize| match held[index] {
            true => self.changes[index],
            false => self.step.kept[index].next,
        };
        let results: Vec<Id> = (0..held.len()).map(result).collect();
        let form = NormalForm::new(&self.step.graph, &self.variables, &results, self.step.error);
        Arc::new(Code::new(&form, &self.variables, &self.depths))
    }
}

fn changes(step: &mut Lowered) -> Vec<Id> {
    let graph = &mut step.graph;
    let minus = graph.constant(-1.0);
    let change = |(index, kept): (usize, &Kept)| {
        let old = graph.read(Line::Kept(index));
        match kept.is_vector {
            true => graph.combination([(Graph::ONE, kept.next), (minus, old)]),
            false => graph.sum([(1.0, kept.next), (-1.0, old)]),
        }
    };
    step.kept.iter().enumerate().map(change).collect()
}

/// Drops the variables that feed neither `theta` nor the output error.
fn without_dead_variables(mut step: Lowered) -> Lowered {
    let mut needed = step.graph.lines_read(step.error);
    needed.push(Line::THETA);
    let live = reachable(needed, |line| step.sources(line));
    let live: Vec<usize> = live.into_iter().filter_map(Line::variable).collect();
    let renumber = |graph: &mut Graph, node: Operation| match node.as_read() {
        Some((Line::Kept(index), lag)) => {
            let line = Line::Kept(live.partition_point(|&other| other < index));
            graph.insert(Operation::Read { line, lag })
        }
        _ => graph.insert(node),
    };
    let mut renumbered = |root: Id| step.graph.substitute(root, &renumber);
    let error = step.error.map(&mut renumbered);
    let kept = live.iter().map(|&index| Kept {
        next: renumbered(step.kept[index].next),
        ..step.kept[index].clone()
    });
    Lowered {
        kept: kept.collect(),
        error,
        ..step
    }
}

/// Makes the cleared memory what the last `length` steps would give from zero.
///
/// Stage `j` of a variable holds what `j` steps gave. A step turns each stage into the next, and the
/// variable itself is stage `length − 1`.
fn truncated(mut step: Lowered, length: usize) -> Result<Lowered, Error> {
    let learned = step.fed_by(Line::THETA);
    let is_cut =
        |&index: &usize| step.kept[index].is_cleared && !learned.contains(&Line::Kept(index));
    let cut: Vec<usize> = (0..step.kept.len()).filter(is_cut).collect();
    if cut.is_empty() {
        return Ok(step);
    }
    let originals: Vec<Kept> = cut.iter().map(|&index| step.kept[index].clone()).collect();
    let zero = |kept: &Kept| match kept.is_vector {
        true => Graph::ZERO_VECTOR,
        false => Graph::ZERO,
    };
    let zeros: Vec<Id> = originals.iter().map(zero).collect();
    let from_stage = |graph: &mut Graph, root: Id, stage: &[Id], oldest: usize| {
        graph.substitute(root, &|graph, node| match node.as_read() {
            Some((Line::Kept(index), lag)) if lag <= oldest && cut.contains(&index) => {
                stage[cut.partition_point(|&other| other < index)]
            }
            _ => graph.insert(node),
        })
    };
    if length == 1 {
        let nexts = step.kept.iter_mut().map(|kept| &mut kept.next);
        for root in nexts.chain(&mut step.error) {
            *root = from_stage(&mut step.graph, *root, &zeros, usize::MAX);
        }
    }
    let mut stage = zeros;
    for number in 1..length {
        let mut following = Vec::new();
        for (&index, original) in cut.iter().zip(&originals) {
            let next = from_stage(&mut step.graph, original.next, &stage, 0);
            if number + 1 == length {
                step.kept[index].next = next;
            } else {
                following.push(step.graph.read(Line::Kept(step.kept.len())));
                step.kept.push(Kept {
                    next,
                    ..original.clone()
                });
            }
        }
        if step.graph.terms > MAX_TERMS {
            return Err(Error::TraceTooLong(length));
        }
        stage = following;
    }
    Ok(step)
}
