//! The normal form of a rule on one problem.

use std::sync::Arc;

use crate::code::Code;
use crate::graph::{Graph, Id};
use crate::limits::{MAX_STORAGE, MAX_TERMS};
use crate::lower::{Kept, Lowered, common_period};
use crate::structure::{self, Pace};
use crate::{AffineStep, Directions, Error, Input, Line, NormalForm, Operation, Setting, Variable};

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
    step: Lowered,
    variables: Vec<Variable>,
    /// What a step adds to each variable.
    changes: Vec<Id>,
    paces: Vec<Pace>,
    /// By [`Line::index`], the furthest that the line is read back, if it is read.
    depths: Vec<Option<usize>>,
    lag: usize,
    period: u64,
    code: Arc<Code>,
}

impl Program {
    pub(crate) fn new(step: Lowered, setting: Setting) -> Result<Self, Error> {
        let mut step = without_dead_variables(step);
        if let Some(length) = setting.trace_length {
            step = without_dead_variables(truncated(step, length)?);
        }
        let changes = changes(&mut step);
        let paces = structure::paces(&step, &changes);
        let learned = structure::learned(&step);
        let variables: Vec<Variable> = (step.kept.iter().zip(learned).zip(&paces))
            .map(|((kept, is_learned), &pace)| Variable {
                name: kept.name.clone(),
                is_vector: kept.is_vector,
                is_learned,
                is_slow: pace == Pace::Slow,
            })
            .collect();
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
    pub fn normal_form(&self) -> NormalForm {
        self.form_with(&self.step.nexts())
    }

    /// A step of the size `alpha` as an affine function of the slow variables. There is none if a slow
    /// variable is no learned vector, or if that function would take a matrix at every step: where a fast
    /// learned vector enters an inner product, say, or a list scales a learned variable.
    pub fn affine_step(&self, alpha: f64) -> Option<AffineStep> {
        let dimension = self.dimension();
        AffineStep::new(
            &self.step,
            &self.variables,
            &self.depths,
            &self.changes,
            dimension,
            alpha,
        )
    }

    fn form_with(&self, results: &[Id]) -> NormalForm {
        NormalForm::new(&self.step.graph, &self.variables, results, self.step.error)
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

    /// The degree of a step as a polynomial in `alpha`. There is none if it is no polynomial, or if
    /// the memory or the output error depends on `alpha`.
    pub fn degree_in_alpha(&self) -> Option<usize> {
        structure::degree_in_alpha(&self.step, &self.variables)
    }

    /// For each variable, whether means have to be conditioned on its value when steps are small.
    ///
    /// Given those values, the data and the slow variables, a step is affine in all the others, whose
    /// means then follow a linear recursion. A trace needs no condition.
    pub fn conditions(&self) -> Vec<bool> {
        structure::conditions(&self.step, &self.changes, &self.paces)
    }

    /// A variable that is not slow, and that a step only multiplies by a constant of size 1 or more and
    /// adds to, as it does a counter or a moving sum. Where it comes to rest depends on its start, if it does.
    pub fn never_forgetting(&self) -> Option<&Variable> {
        let never_forgets =
            |&index: &usize| structure::never_forgets(&self.step, &self.paces, index);
        let index = (0..self.variables.len()).find(never_forgets)?;
        Some(&self.variables[index])
    }

    /// Whether, with the slow variables held, their changes are at most quadratic in the data and the
    /// output error is affine. The means of both then follow from the covariances of the data.
    pub fn is_quadratic_in_data(&self) -> bool {
        structure::is_quadratic_in_data(&self.step, &self.changes, &self.paces)
    }

    /// Whether a filter's output error is `desired − dot(x, theta)`, which the Wiener solution makes least.
    pub fn has_plain_error(&self) -> bool {
        self.step.has_plain_error
    }

    /// The `l ≥ 0` for which a step is that of TD(λ) or LMS with the further change `−α·l·θ`, if there is one.
    pub fn leak(&self) -> Option<f64> {
        crate::plain::leak(self)
    }

    /// Whether the reward or desired output enters a factor of a learned variable, and not only what is added.
    pub fn has_reward_in_factors(&self) -> bool {
        structure::has_reward_in_factors(&self.step, &self.variables)
    }

    /// The indices of the variables that a filter's output error reads.
    pub fn read_by_error(&self) -> Vec<usize> {
        structure::variables_read(&self.step.graph, self.step.error)
    }

    /// For each variable that is a vector, the directions in which it can move.
    pub fn directions(&self) -> Vec<Directions> {
        structure::directions(&self.step, self.changes[0])
    }

    /// Roughly the multiplications of one step of one run.
    pub fn work(&self) -> f64 {
        self.code.work(self.dimension())
    }

    /// The numbers that one run holds.
    pub fn storage(&self) -> usize {
        self.code.vectors * self.dimension() + self.code.numbers
    }

    pub(crate) fn code(&self) -> Arc<Code> {
        self.code.clone()
    }

    /// Code that leaves the change of each `held` variable as its result, and not its next value.
    pub(crate) fn code_holding(&self, held: &[bool]) -> Arc<Code> {
        let result = |index: usize| match held[index] {
            true => self.changes[index],
            false => self.step.kept[index].next,
        };
        let results: Vec<Id> = (0..held.len()).map(result).collect();
        let form = self.form_with(&results);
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
    let mut read = structure::variables_read(&step.graph, step.error);
    read.push(0);
    let is_live = structure::flood(step.kept.len(), read, |index| {
        structure::variables_read(&step.graph, [step.kept[index].next])
    });
    let live: Vec<usize> = (0..is_live.len()).filter(|&index| is_live[index]).collect();
    let renumber = |graph: &mut Graph, mut node: Operation| {
        if let Operation::Read {
            line: Line::Kept(index),
            ..
        } = &mut node
        {
            *index = live.partition_point(|other| other < index);
        }
        graph.insert(node)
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
    let learned = structure::learned(&step);
    let is_cut = |&index: &usize| step.kept[index].is_cleared && !learned[index];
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
        graph.substitute(root, &|graph, node| match node {
            Operation::Read {
                line: Line::Kept(index),
                lag,
            } if lag <= oldest && cut.contains(&index) => {
                stage[cut.partition_point(|&other| other < index)]
            }
            node => graph.insert(node),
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
