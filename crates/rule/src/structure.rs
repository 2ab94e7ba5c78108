//! What can be read off the graph of a step without running it.

use crate::Operation::{self, *};
use crate::graph::{Graph, Id};
use crate::lower::Lowered;
use crate::{Input, Line, Variable};

/// A step of a higher degree in `alpha` is not treated as a polynomial.
const MAX_DEGREE: usize = 4;

/// With more directions than this, a vector is taken to move everywhere.
const MAX_DIRECTIONS: usize = 16;

/// How a variable behaves when steps are small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// It changes by a multiple of `alpha`.
    Slow,
    /// It is itself a multiple of `alpha`, as a velocity can be.
    Small,
    /// Neither.
    Fast,
}

/// Where a direction of a vector comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The values of `x`.
    Features,
    /// The values of `next`.
    Next,
    /// The start of `theta`.
    Start,
}

/// The vectors of one origin, multiplied by coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Direction {
    /// The vectors.
    pub origin: Origin,
    /// The factor of each coordinate, unless all are 1.
    pub factors: Option<Vec<f64>>,
}

/// A space that holds all changes of a vector.
#[derive(Clone, Debug, PartialEq)]
pub enum Directions {
    /// The span of these, with complex factors where samples are complex.
    Of(Vec<Direction>),
    /// The whole space.
    All,
}

impl Directions {
    fn join(&mut self, other: &Self) {
        let (Self::Of(own), Self::Of(others)) = (&mut *self, other) else {
            *self = Self::All;
            return;
        };
        for direction in others {
            if !own.contains(direction) {
                own.push(direction.clone());
            }
        }
        if own.len() > MAX_DIRECTIONS {
            *self = Self::All;
        }
    }

    fn of(origin: Origin) -> Self {
        Self::Of(vec![Direction {
            origin,
            factors: None,
        }])
    }

    fn scaled(&self, list: &[f64]) -> Self {
        let Self::Of(directions) = self else {
            return Self::All;
        };
        let scale = |direction: &Direction| {
            let old = |i: usize| direction.factors.as_ref().map_or(1.0, |old| old[i]);
            Direction {
                origin: direction.origin,
                factors: Some((0..list.len()).map(|i| list[i] * old(i)).collect()),
            }
        };
        Self::Of(directions.iter().map(scale).collect())
    }
}

/// The value of every node that `roots` need, from those of its operands.
fn propagate<T: Clone>(
    graph: &Graph,
    roots: impl IntoIterator<Item = Id>,
    unused: T,
    value: impl Fn(&Operation, &[T]) -> T,
) -> Vec<T> {
    let mut values = vec![unused; graph.len()];
    for id in graph.needed(roots) {
        values[id] = value(graph.node(id), &values);
    }
    values
}

pub(crate) fn variables_read(graph: &Graph, roots: impl IntoIterator<Item = Id>) -> Vec<usize> {
    let variable = |id| match *graph.node(id) {
        Read {
            line: Line::Kept(index),
            ..
        } => Some(index),
        _ => None,
    };
    graph
        .needed(roots)
        .into_iter()
        .filter_map(variable)
        .collect()
}

/// For each variable, whether `theta` feeds it.
pub(crate) fn learned(step: &Lowered) -> Vec<bool> {
    let mut readers = vec![Vec::new(); step.kept.len()];
    for (reader, next) in step.nexts().into_iter().enumerate() {
        for index in variables_read(&step.graph, [next]) {
            readers[index].push(reader);
        }
    }
    flood(step.kept.len(), vec![0], |index| readers[index].clone())
}

/// Marks the variables in `waiting`, and all that `neighbours` leads to from them.
pub(crate) fn flood(
    variables: usize,
    mut waiting: Vec<usize>,
    neighbours: impl Fn(usize) -> Vec<usize>,
) -> Vec<bool> {
    let mut is_reached = vec![false; variables];
    while let Some(index) = waiting.pop() {
        if !std::mem::replace(&mut is_reached[index], true) {
            waiting.extend(neighbours(index));
        }
    }
    is_reached
}

/// For the terms in `alpha⁰` and `alpha¹`, the degree in the random variables, up to 2. A term that
/// vanishes has none.
type Expansion = [Option<u8>; 2];

const FIXED: Expansion = [Some(0), None];
const RANDOM: Expansion = [Some(1), None];

fn plus(a: Expansion, b: Expansion) -> Expansion {
    [a[0].max(b[0]), a[1].max(b[1])]
}

fn times(a: Expansion, b: Expansion) -> Expansion {
    let product = |a: Option<u8>, b: Option<u8>| Some((a? + b?).min(2));
    let first = product(a[0], b[1]).max(product(a[1], b[0]));
    [product(a[0], b[0]), first]
}

/// Any function that is not affine.
fn curved(a: Expansion) -> Expansion {
    let degree = if a[0] > Some(0) { 2 } else { 0 };
    [Some(degree), a[1].map(|own| own.max(degree))]
}

fn expansions(step: &Lowered, changes: &[Id], variables: &[Expansion]) -> Vec<Expansion> {
    let roots = [&step.nexts(), changes].concat();
    propagate(&step.graph, roots, [None; 2], |node, of| match node {
        Read { line, .. } => match *line {
            Line::Input(Input::Alpha) => [None, Some(0)],
            Line::Input(_) => FIXED,
            Line::Kept(index) => variables[index],
        },
        Started { .. } | Every { .. } => FIXED,
        Sum { constant, terms } => {
            let constant = [(*constant != 0.0).then_some(0), None];
            terms.iter().map(|term| of[term.1]).fold(constant, plus)
        }
        Product(a, b) | Dot(a, b) => times(of[*a], of[*b]),
        Quotient(a, b) => times(of[*a], curved(of[*b])),
        // A step that is capped, as in `min(alpha, 1/dot(x, x))`, is not capped while it is small.
        Min(a, b) if of[*a][0].is_none() != of[*b][0].is_none() => of[*a].min(of[*b]),
        Min(a, b) | Max(a, b) => curved(plus(of[*a], of[*b])),
        Abs(a) | Sqrt(a) | Normalizer { power: a, .. } => curved(of[*a]),
        Combination(terms) => {
            let terms = terms.iter().map(|&(a, v)| times(of[a], of[v]));
            terms.fold([None; 2], plus)
        }
        Scaled(_, v) | Turned(v) => of[*v],
    })
}

fn expansion_of(pace: Pace) -> Expansion {
    match pace {
        Pace::Slow => FIXED,
        Pace::Small => [None, Some(1)],
        Pace::Fast => RANDOM,
    }
}

pub(crate) fn paces(step: &Lowered, changes: &[Id]) -> Vec<Pace> {
    let found = expansions(step, changes, &vec![RANDOM; changes.len()]);
    // A variable is taken to be small until a step shows otherwise.
    let guess = |(index, &change): (usize, &Id)| match found[change][0] {
        None => Pace::Slow,
        Some(_) if index == 0 => Pace::Fast,
        Some(_) => Pace::Small,
    };
    let mut paces: Vec<Pace> = changes.iter().enumerate().map(guess).collect();
    loop {
        let variables: Vec<Expansion> = paces.iter().copied().map(expansion_of).collect();
        let found = expansions(step, changes, &variables);
        let before = paces.clone();
        for (pace, next) in paces.iter_mut().zip(step.nexts()) {
            if *pace == Pace::Small && found[next][0].is_some() {
                *pace = Pace::Fast;
            }
        }
        if paces != before {
            continue;
        }
        for (pace, &change) in paces.iter_mut().zip(changes) {
            if *pace == Pace::Fast && found[change][0].is_none() {
                *pace = Pace::Slow;
            }
        }
        return paces;
    }
}

pub(crate) fn never_forgets(step: &Lowered, paces: &[Pace], index: usize) -> bool {
    let graph = &step.graph;
    let itself = Read {
        line: Line::Kept(index),
        lag: 0,
    };
    let next = graph.node(step.kept[index].next);
    let terms: Vec<(Option<f64>, Id)> = match next {
        Sum { terms, .. } => terms
            .iter()
            .map(|&(factor, id)| (Some(factor), id))
            .collect(),
        Combination(terms) => terms
            .iter()
            .map(|&(a, v)| (graph.as_constant(a), v))
            .collect(),
        _ => Vec::new(),
    };
    let Some(&(Some(factor), own)) = terms.iter().find(|term| *graph.node(term.1) == itself) else {
        return false;
    };
    // Feedback through the other terms can damp it.
    let others = next.operands().into_iter().filter(|&id| id != own);
    let is_read = flood(
        paces.len(),
        variables_read(graph, others),
        |other| match paces[other] {
            Pace::Slow => Vec::new(),
            _ => variables_read(graph, [step.kept[other].next]),
        },
    );
    paces[index] != Pace::Slow && factor.abs() >= 1.0 && !is_read[index]
}

pub(crate) fn conditions(step: &Lowered, changes: &[Id], paces: &[Pace]) -> Vec<bool> {
    let is_affine = |variables: &[Expansion]| {
        let found = expansions(step, changes, variables);
        (0..paces.len()).all(|index| {
            let degree = match paces[index] {
                Pace::Slow => found[changes[index]][1],
                Pace::Small => found[step.kept[index].next][1],
                Pace::Fast => found[step.kept[index].next][0],
            };
            degree <= Some(1)
        })
    };
    let mut variables: Vec<Expansion> = paces.iter().copied().map(expansion_of).collect();
    if is_affine(&variables) {
        return vec![false; paces.len()];
    }
    // A variable that only recent data and the slow variables feed takes few values.
    let found = expansions(step, changes, &variables);
    let is_recent = |(&pace, next): (&Pace, Id)| pace == Pace::Fast && found[next][0] <= Some(0);
    let recent: Vec<bool> = paces.iter().zip(step.nexts()).map(is_recent).collect();
    for (variable, _) in variables.iter_mut().zip(&recent).filter(|pair| *pair.1) {
        *variable = FIXED;
    }
    if is_affine(&variables) {
        return recent;
    }
    learned(step).iter().map(|learned| !learned).collect()
}

pub(crate) fn is_quadratic_in_data(step: &Lowered, changes: &[Id], paces: &[Pace]) -> bool {
    const TOO_HIGH: u8 = 3;
    let mut variables = vec![0; paces.len()];
    loop {
        let roots = [&step.roots(), changes].concat();
        let degrees = propagate(&step.graph, roots, 0, |node, of: &[u8]| {
            let highest = node.operands().iter().map(|&id| of[id]).max().unwrap_or(0);
            let degree = match node {
                Read { line, .. } => match *line {
                    Line::Kept(index) => variables[index],
                    Line::Input(Input::Alpha) => 0,
                    Line::Input(Input::Rho | Input::Continues) => TOO_HIGH,
                    Line::Input(_) => 1,
                },
                Product(a, b) | Dot(a, b) => of[*a] + of[*b],
                _ if node.is_curved() => TOO_HIGH * highest,
                Combination(terms) => {
                    let degrees = terms.iter().map(|&(a, v)| of[a] + of[v]);
                    degrees.max().unwrap_or(0)
                }
                _ => highest,
            };
            degree.min(TOO_HIGH)
        });
        let moved = |(&pace, next): (&Pace, Id)| if pace == Pace::Slow { 0 } else { degrees[next] };
        let found: Vec<u8> = paces.iter().zip(step.nexts()).map(moved).collect();
        if found == variables {
            return changes.iter().all(|&change| degrees[change] <= 2)
                && step.error.iter().all(|&part| degrees[part] <= 1);
        }
        variables = found;
    }
}

pub(crate) fn degree_in_alpha(step: &Lowered, variables: &[Variable]) -> Option<usize> {
    let degrees = propagate(
        &step.graph,
        step.roots(),
        None,
        |node, of: &[Option<usize>]| {
            let product = |a: Id, b: Id| Some(of[a]? + of[b]?).filter(|&sum| sum <= MAX_DEGREE);
            let highest = |degrees: &mut dyn Iterator<Item = Option<usize>>| {
                let degrees: Option<Vec<usize>> = degrees.collect();
                Some(degrees?.into_iter().max().unwrap_or(0))
            };
            match node {
                Read {
                    line: Line::Input(Input::Alpha),
                    lag,
                } => (*lag == 0).then_some(1),
                Product(a, b) | Dot(a, b) => product(*a, *b),
                Quotient(a, b) => of[*a].filter(|_| of[*b] == Some(0)),
                Combination(terms) => highest(&mut terms.iter().map(|&(a, v)| product(a, v))),
                _ => {
                    let degree = highest(&mut node.operands().into_iter().map(|id| of[id]))?;
                    (degree == 0 || !node.is_curved()).then_some(degree)
                }
            }
        },
    );
    let mut highest = 0;
    for (variable, next) in variables.iter().zip(step.nexts()) {
        let degree = degrees[next].filter(|&degree| variable.is_learned || degree == 0)?;
        highest = highest.max(degree);
    }
    (step.error.iter().all(|&part| degrees[part] == Some(0))).then_some(highest)
}

pub(crate) fn directions(step: &Lowered, theta_change: Id) -> Vec<Directions> {
    let none = Directions::Of(Vec::new());
    let mut roots = step.nexts();
    roots[0] = theta_change;
    let needed: Vec<Vec<Id>> = roots
        .iter()
        .map(|&root| step.graph.needed([root]))
        .collect();
    let mut moves = vec![none.clone(); roots.len()];
    let mut values = vec![none.clone(); step.graph.len()];
    loop {
        let before = moves.clone();
        for (index, &root) in roots.iter().enumerate() {
            for &id in &needed[index] {
                let mut found = none.clone();
                match step.graph.node(id) {
                    Read { line, .. } => match *line {
                        Line::Input(Input::Features) => found = Directions::of(Origin::Features),
                        Line::Input(Input::Next) => found = Directions::of(Origin::Next),
                        Line::Input(_) => {}
                        Line::Kept(0) => {
                            found = Directions::of(Origin::Start);
                            found.join(&moves[0]);
                        }
                        Line::Kept(other) => found.join(&moves[other]),
                    },
                    Combination(terms) => {
                        terms.iter().for_each(|term| found.join(&values[term.1]));
                    }
                    Scaled(list, v) => found = values[*v].scaled(list),
                    Turned(v) => found.join(&values[*v]),
                    _ => {}
                }
                values[id] = found;
            }
            moves[index].join(&values[root]);
        }
        if moves == before {
            return moves;
        }
    }
}

pub(crate) fn has_reward_in_factors(step: &Lowered, variables: &[Variable]) -> bool {
    /// What feeds a node, and whether it holds a product of the two.
    #[derive(Clone, Copy, Default)]
    struct Fed {
        by_reward: bool,
        by_theta: bool,
        by_product: bool,
    }
    let feeds = |memory_has_reward: bool| {
        propagate(&step.graph, step.nexts(), Fed::default(), |node, of| {
            let mixes = |&(a, b): &(Id, Id)| {
                let scales = |factor: Fed, other: Fed| factor.by_reward && other.by_theta;
                scales(of[a], of[b]) || scales(of[b], of[a])
            };
            let mut fed = Fed::default();
            match *node {
                Read { line, .. } => match line {
                    Line::Input(Input::Reward | Input::ImaginaryReward) => fed.by_reward = true,
                    Line::Input(_) => {}
                    Line::Kept(index) if variables[index].is_learned => fed.by_theta = true,
                    Line::Kept(_) => fed.by_reward = memory_has_reward,
                },
                Product(a, b) | Quotient(a, b) | Dot(a, b) => fed.by_product = mixes(&(a, b)),
                Combination(ref terms) => fed.by_product = terms.iter().any(mixes),
                _ => {}
            }
            for operand in node.operands() {
                fed.by_reward |= of[operand].by_reward;
                fed.by_theta |= of[operand].by_theta;
                fed.by_product |= of[operand].by_product;
            }
            fed
        })
    };
    let direct = feeds(false);
    let is_rewarded_memory = |next: Id| direct[next].by_reward && !direct[next].by_theta;
    let found = feeds(step.nexts().into_iter().any(is_rewarded_memory));
    step.nexts().into_iter().any(|next| found[next].by_product)
}
