//! What can be read off the graph of a step without running it.

use crate::Operation::{self, Combination, Read, Sum};
use crate::graph::{Graph, Id, reachable};
use crate::{Input, Line, Program, Variable};

/// Stands for this degree, any higher one, and a function that is no polynomial.
const TOO_HIGH: usize = 5;

/// By node, its degree as a polynomial, given the degree of each line at each lag.
fn degrees(graph: &Graph, roots: Vec<Id>, of_read: impl Fn(Line, usize) -> usize) -> Vec<usize> {
    graph.propagate(roots, |node, of: &[usize]| {
        let highest = node.operands().iter().map(|&id| of[id]).max().unwrap_or(0);
        let products = node.factors().into_iter().map(|(a, b)| of[a] + of[b]);
        let degree = match *node {
            Read { line, lag } => of_read(line, lag),
            _ if node.is_curved() => TOO_HIGH * highest,
            _ => products.fold(highest, usize::max),
        };
        degree.min(TOO_HIGH)
    })
}

impl Program {
    /// The degree of a step as a polynomial in `alpha`. There is none if it is no polynomial of degree 4
    /// or less, or if the memory or the output error depends on `alpha`.
    pub fn degree_in_alpha(&self) -> Option<usize> {
        let step = &self.step;
        let of_read = |line, lag| match line {
            Line::Input(Input::Alpha) if lag == 0 => 1,
            Line::Input(Input::Alpha) => TOO_HIGH,
            _ => 0,
        };
        let degrees = degrees(&step.graph, step.roots(), of_read);
        let mut highest = 0;
        for (variable, next) in self.variables().iter().zip(step.nexts()) {
            if !variable.is_learned && degrees[next] > 0 {
                return None;
            }
            highest = highest.max(degrees[next]);
        }
        let is_error_free = step.error.iter().all(|&part| degrees[part] == 0);
        (highest < TOO_HIGH && is_error_free).then_some(highest)
    }

    /// Whether, with the slow variables held, their changes are at most quadratic in the data and the
    /// output error is affine. The means of both then follow from the covariances of the data.
    pub fn is_quadratic_in_data(&self) -> bool {
        let step = &self.step;
        // The degrees of the variables grow from step to step, until they settle.
        let mut of_variables = vec![0; step.kept.len()];
        loop {
            let of_read = |line, _| match line {
                Line::Kept(index) if self.variables()[index].is_slow => 0,
                Line::Kept(index) => of_variables[index],
                Line::Input(Input::Alpha) => 0,
                Line::Input(Input::Rho | Input::Continues) => TOO_HIGH,
                Line::Input(_) => 1,
            };
            let roots = [step.roots(), self.changes.clone()].concat();
            let degrees = degrees(&step.graph, roots, of_read);
            let found: Vec<usize> = step.kept.iter().map(|kept| degrees[kept.next]).collect();
            if found == of_variables {
                return self.changes.iter().all(|&change| degrees[change] <= 2)
                    && step.error.iter().all(|&part| degrees[part] <= 1);
            }
            of_variables = found;
        }
    }

    /// Whether the reward or desired output enters a factor of a learned variable, and not only what is added.
    pub fn has_reward_in_factors(&self) -> bool {
        let graph = &self.step.graph;
        let nexts = || self.step.nexts();
        let degrees_in = |is_counted: &dyn Fn(Line) -> bool| {
            degrees(graph, nexts(), |line, _| usize::from(is_counted(line)))
        };
        let is_reward = |line| matches!(line, Line::Input(Input::Reward | Input::ImaginaryReward));
        let is_memory = |line| matches!(line, Line::Kept(_)) && !self.is_learned(line);
        let in_theta = degrees_in(&|line| self.is_learned(line));
        let mut in_reward = degrees_in(&is_reward);
        // Once the reward enters some of the memory, it is taken to be in all of it.
        let is_rewarded_memory = |next: Id| in_reward[next] > 0 && in_theta[next] == 0;
        if nexts().into_iter().any(is_rewarded_memory) {
            in_reward = degrees_in(&|line| is_reward(line) || is_memory(line));
        }
        let scales = |a: Id, b: Id| in_reward[a] > 0 && in_theta[b] > 0;
        let nodes = graph.needed(nexts()).into_iter().map(|id| graph.node(id));
        let mut products = nodes.flat_map(Operation::factors);
        products.any(|(a, b)| scales(a, b) || scales(b, a))
    }

    /// A variable that is not slow, and that a step only multiplies by a constant of size 1 or more and
    /// adds to, as it does a counter or a moving sum. Where it comes to rest depends on its start, if it does.
    pub fn never_forgetting(&self) -> Option<&Variable> {
        let index = (0..self.variables().len()).find(|&index| self.never_forgets(index))?;
        Some(&self.variables()[index])
    }

    fn never_forgets(&self, index: usize) -> bool {
        let graph = &self.step.graph;
        let line = Line::Kept(index);
        let next = graph.node(self.step.kept[index].next);
        let is_itself = |id: Id| graph.node(id).as_read() == Some((line, 0));
        let factor = match next {
            Sum { terms, .. } => terms.iter().find(|own| is_itself(own.1)).map(|own| own.0),
            Combination(terms) => {
                let term = terms.iter().find(|own| is_itself(own.1));
                term.and_then(|own| graph.as_constant(own.0))
            }
            _ => None,
        };
        let is_slow = |line| matches!(line, Line::Kept(index) if self.variables()[index].is_slow);
        if is_slow(line) || factor.is_none_or(|factor| factor.abs() < 1.0) {
            return false;
        }
        // Feedback through the other terms can damp it, unless that passes through a slow variable.
        let others = next.operands().into_iter().filter(|&id| !is_itself(id));
        let sources = |own: Line| match is_slow(own) {
            true => Vec::new(),
            false => self.step.sources(own),
        };
        !reachable(graph.lines_read(others), sources).contains(&line)
    }

    /// The indices of the variables that a filter's output error reads.
    pub fn read_by_error(&self) -> Vec<usize> {
        let lines = self.step.graph.lines_read(self.step.error);
        lines.into_iter().filter_map(Line::variable).collect()
    }
}
