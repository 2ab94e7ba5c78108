//! The spaces in which a rule's vectors move.

use crate::Operation::{self, Combination, Read, Scaled, Turned};
use crate::{Input, Line, Program};

/// With more directions than this, a vector is taken to move everywhere.
const MAX_DIRECTIONS: usize = 16;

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
    const NONE: Self = Self::Of(Vec::new());

    fn union<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut union = Self::NONE;
        parts.into_iter().for_each(|part| union.join(part));
        union
    }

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

impl Program {
    /// For each variable that is a vector, the directions in which it can move.
    pub fn directions(&self) -> Vec<Directions> {
        let graph = &self.step.graph;
        let mut roots = self.step.nexts();
        roots[0] = self.changes[0];
        let needed: Vec<_> = roots.iter().map(|&root| graph.needed([root])).collect();
        let mut moves = vec![Directions::NONE; roots.len()];
        let mut values = vec![Directions::NONE; graph.len()];
        loop {
            let before = moves.clone();
            for (index, &root) in roots.iter().enumerate() {
                for &id in &needed[index] {
                    values[id] = of_node(graph.node(id), &values, &moves);
                }
                moves[index].join(&values[root]);
            }
            if moves == before {
                return moves;
            }
        }
    }
}

/// The space that holds a node, given those of the earlier nodes and those in which the variables move.
fn of_node(operation: &Operation, nodes: &[Directions], moves: &[Directions]) -> Directions {
    match *operation {
        Read { line, .. } => match line {
            Line::Input(Input::Features) => Directions::of(Origin::Features),
            Line::Input(Input::Next) => Directions::of(Origin::Next),
            Line::Input(_) => Directions::NONE,
            Line::THETA => Directions::union([&Directions::of(Origin::Start), &moves[0]]),
            Line::Kept(variable) => moves[variable].clone(),
        },
        Combination(ref terms) => Directions::union(terms.iter().map(|term| &nodes[term.1])),
        Scaled(ref list, v) => nodes[v].scaled(list),
        Turned(v) => Directions::union([&nodes[v]]),
        _ => Directions::NONE,
    }
}
