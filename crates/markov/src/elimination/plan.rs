//! The order of elimination and the shape of its fronts, found before any arithmetic.

use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use super::{Arc, Failure};
use crate::groups::Groups;

/// The limits that [`crate::ChainError::TooLarge`] states.
const MAX_MULTIPLICATIONS: f64 = 2e11;
const MAX_ENTRIES: f64 = 1.25e8;

const NONE: u32 = u32::MAX;

/// Consecutive nodes that are eliminated together, in one dense matrix with their neighbours.
#[derive(Clone, Debug)]
pub(super) struct Front {
    /// Their places in the order.
    pub pivots: Range<usize>,
    /// The part of [`FrontTree::boundaries`] that lists their later neighbours.
    pub boundary: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct FrontTree {
    /// The node at each place.
    pub order: Vec<u32>,
    /// In postorder: a front's boundary passes to the front that holds its first entry.
    pub fronts: Vec<Front>,
    boundaries: Vec<u32>,
}

impl FrontTree {
    pub fn new(nodes: usize, arcs: &[Arc], root: usize) -> Result<Self, Failure> {
        let size = nodes as f64;
        if nodes > 48 && (arcs.len() as f64) < size * size / 32.0 {
            let order = postorder(arcs, &minimum_degree(nodes, arcs, root as u32)?);
            return Self::with_order(arcs, order);
        }
        Self::single_front(nodes, root)
    }

    pub fn single_front(nodes: usize, root: usize) -> Result<Self, Failure> {
        if (nodes as f64).powi(3) / 3.0 > MAX_MULTIPLICATIONS {
            return Err(Failure::TooLarge);
        }
        let mut order: Vec<u32> = (0..nodes as u32).collect();
        order.swap(root, nodes - 1);
        let fronts = vec![Front {
            pivots: 0..nodes,
            boundary: 0..0,
        }];
        Ok(Self {
            order,
            fronts,
            boundaries: Vec::new(),
        })
    }

    /// The places of a front's later neighbours, in increasing order.
    pub fn boundary(&self, front: &Front) -> &[u32] {
        &self.boundaries[front.boundary.clone()]
    }

    fn with_order(arcs: &[Arc], order: Vec<u32>) -> Result<Self, Failure> {
        let nodes = order.len();
        let later = Groups::new(nodes, ordered_pairs(arcs, &invert(&order)));
        let mut plan = Self {
            order,
            fronts: Vec::new(),
            boundaries: Vec::new(),
        };
        let mut waiting = Vec::<usize>::new();
        let mut boundary = Vec::new();
        let mut seen_at = vec![NONE; nodes];
        let mut multiplications = 0.0;
        let mut entries = 0.0;
        let mut padding = 0;
        for place in 0..nodes {
            let mark = place as u32;
            seen_at[place] = mark;
            let mut is_new =
                |node: &&u32| std::mem::replace(&mut seen_at[**node as usize], mark) != mark;
            boundary.clear();
            let mut follows_child = false;
            while let Some(child) =
                waiting.pop_if(|child| plan.boundary(&plan.fronts[*child])[0] == mark)
            {
                follows_child |= child + 1 == plan.fronts.len();
                boundary.extend(
                    plan.boundary(&plan.fronts[child])
                        .iter()
                        .filter(&mut is_new),
                );
            }
            boundary.extend(later.get(place).iter().filter(is_new));
            boundary.sort();

            let width = boundary.len() as f64;
            multiplications += width * width;
            entries += 2.0 * width + 1.0;
            if multiplications > MAX_MULTIPLICATIONS || entries + width * width > MAX_ENTRIES {
                return Err(Failure::TooLarge);
            }

            // Joining the previous front pads it with zeros, but makes for larger products.
            let joined = plan.fronts.pop_if(|front| {
                let pivots = front.pivots.len();
                follows_child && {
                    padding += pivots * (boundary.len() + 1 - front.boundary.len());
                    8 * padding <= pivots * boundary.len()
                }
            });
            if let Some(front) = &joined {
                plan.boundaries.truncate(front.boundary.start);
            } else {
                padding = 0;
            }
            if !boundary.is_empty() {
                waiting.push(plan.fronts.len());
            }
            let start = plan.boundaries.len();
            plan.boundaries.extend(&boundary);
            plan.fronts.push(Front {
                pivots: joined.map_or(place, |front| front.pivots.start)..place + 1,
                boundary: start..plan.boundaries.len(),
            });
        }
        Ok(plan)
    }
}

/// The place of each node.
pub(super) fn invert(order: &[u32]) -> Vec<u32> {
    let mut places = vec![0; order.len()];
    for (&node, place) in order.iter().zip(0..) {
        places[node as usize] = place;
    }
    places
}

/// The places of each arc's ends, the earlier first.
fn ordered_pairs<'a>(
    arcs: &'a [Arc],
    places: &'a [u32],
) -> impl Iterator<Item = (u32, u32)> + Clone + 'a {
    arcs.iter().map(|arc| {
        let from = places[arc.from as usize];
        let to = places[arc.to as usize];
        (from.min(to), from.max(to))
    })
}

/// An approximate minimum degree order that ends with `root`.
fn minimum_degree(nodes: usize, arcs: &[Arc], root: u32) -> Result<Vec<u32>, Failure> {
    let inner = arcs.iter().filter(|arc| arc.from != root && arc.to != root);
    let Groups { starts, items } = Groups::new(nodes, inner.map(|arc| (arc.from, arc.to as usize)));
    let pattern =
        SymbolicSparseColMatRef::new_unsorted_checked(nodes, nodes, &starts, None, &items);
    let mut order = vec![0; nodes];
    let mut places = vec![0; nodes];
    let room = amd::order_maybe_unsorted_scratch::<usize>(nodes, items.len());
    let mut scratch = MemBuffer::new(room);
    let stack = MemStack::new(&mut scratch);
    amd::order_maybe_unsorted(&mut order, &mut places, pattern, Default::default(), stack)
        .map_err(|_| Failure::TooLarge)?;
    order.retain(|&node| node != root as usize);
    Ok(order
        .iter()
        .map(|&node| node as u32)
        .chain([root])
        .collect())
}

/// An order with the same fill, in which each subtree of the elimination tree is consecutive.
fn postorder(arcs: &[Arc], order: &[u32]) -> Vec<u32> {
    let nodes = order.len();
    let earlier = Groups::new(
        nodes,
        ordered_pairs(arcs, &invert(order)).map(|(low, high)| (high, low)),
    );
    // Liu's algorithm, with path compression.
    let mut parents = vec![NONE; nodes];
    let mut ancestors = vec![NONE; nodes];
    for place in 0..nodes as u32 {
        for &(mut node) in earlier.get(place as usize) {
            while node < place {
                let next = std::mem::replace(&mut ancestors[node as usize], place);
                if next == NONE {
                    parents[node as usize] = place;
                }
                node = next;
            }
        }
    }
    // The graph is connected, so every node but the last has a parent.
    let mut sizes = vec![1; nodes];
    for place in 0..nodes - 1 {
        sizes[parents[place] as usize] += sizes[place];
    }
    let mut free_end = vec![nodes - 1; nodes];
    let mut result = order.to_vec();
    for place in (0..nodes - 1).rev() {
        let parent = parents[place] as usize;
        free_end[place] = free_end[parent] - 1;
        free_end[parent] -= sizes[place];
        result[free_end[place]] = order[place];
    }
    result
}
