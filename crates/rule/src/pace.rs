//! How each variable behaves when steps are small, from the first two terms of a step as a series in `alpha`.

use crate::Operation::*;
use crate::graph::Id;
use crate::lower::Lowered;
use crate::{Input, Line};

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
    step.graph
        .propagate(roots, |node, of: &[Expansion]| match node {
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

/// What [`Program::conditions`](crate::Program::conditions) gives.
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
    let learned = step.fed_by(Line::THETA);
    let is_memory = |index: usize| !learned.contains(&Line::Kept(index));
    (0..paces.len()).map(is_memory).collect()
}
