//! Reachable states, closed classes and periods.

use crate::{ChainError, Distribution, FiniteChain};

/// What a chain can do from a given start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Structure {
    /// Whether each state can be visited.
    pub reachable: Vec<bool>,
    /// The closed communicating classes within reach. Each is sorted, and so is the list.
    pub closed_classes: Vec<Vec<usize>>,
}

/// Which nodes can be visited, and the closed classes of nodes among them, restarts included.
struct Components {
    visited: Vec<bool>,
    closed: Vec<Vec<usize>>,
}

const UNSEEN: u32 = 0;
const FINISHED: u32 = u32::MAX;

impl FiniteChain {
    /// The states within reach of `start`, and their closed classes, in linear time.
    ///
    /// States of `start` that the chain does not have are ignored.
    pub fn structure(&self, start: &Distribution) -> Structure {
        let Components {
            mut visited,
            closed,
        } = self.components(start);
        visited.truncate(self.states());
        Structure {
            reachable: visited,
            closed_classes: self.without_restarts(closed),
        }
    }

    /// The nodes of the one closed class within reach of `start`, in increasing order.
    pub(crate) fn closed_class(&self, start: &Distribution) -> Result<Vec<usize>, ChainError> {
        super::chain::check_states(start.states(), self.states())?;
        match <[_; 1]>::try_from(self.components(start).closed) {
            Ok([class]) => Ok(class),
            Err(classes) => Err(ChainError::SeveralClosedClasses(
                self.without_restarts(classes),
            )),
        }
    }

    fn without_restarts(&self, mut classes: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
        classes
            .iter_mut()
            .for_each(|class| class.retain(|&node| node < self.states()));
        classes
    }

    /// Tarjan's algorithm, without recursion: a path may be millions of states long.
    fn components(&self, start: &Distribution) -> Components {
        // For an open node, the least place in `open` (from 1) that it is known to reach.
        let mut lowest = vec![UNSEEN; self.nodes()];
        let mut leaks = vec![false; self.nodes()];
        let mut open = Vec::new();
        let mut path = Vec::new();
        let mut closed = Vec::new();
        for &source in start
            .states()
            .iter()
            .filter(|&&state| state < self.states())
        {
            let mut entering = (lowest[source] == UNSEEN).then_some(source);
            loop {
                if let Some(node) = entering {
                    open.push(node);
                    lowest[node] = open.len() as u32;
                    path.push((node, lowest[node], self.successors(node).peekable()));
                }
                let Some((node, place, successors)) = path.last_mut() else {
                    break;
                };
                // A successor is consumed only once seen, so its result is read on return.
                while let Some((next, _)) = successors.next_if(|next| lowest[next.0] != UNSEEN) {
                    leaks[*node] |= lowest[next] == FINISHED;
                    lowest[*node] = lowest[*node].min(lowest[next]);
                }
                entering = successors.peek().map(|next| next.0);
                if entering.is_some() {
                    continue;
                }
                if lowest[*node] == *place {
                    let mut class = open.split_off(*place as usize - 1);
                    class.iter().for_each(|&member| lowest[member] = FINISHED);
                    if !class.iter().any(|&member| leaks[member]) {
                        class.sort_unstable();
                        closed.push(class);
                    }
                }
                path.pop();
            }
        }
        closed.sort_unstable();
        Components {
            visited: lowest.iter().map(|&mark| mark != UNSEEN).collect(),
            closed,
        }
    }

    /// The period of a closed class: the greatest common divisor of its cycles' lengths.
    pub fn period(&self, class: &[usize]) -> usize {
        let Some(&first) = class.first() else {
            return 1;
        };
        let mut depths = vec![None; self.nodes()];
        depths[first] = Some(0_usize);
        let mut pending = vec![(first, 0)];
        let mut period = 0;
        while let Some((node, depth)) = pending.pop().filter(|_| period != 1) {
            // Drawing from a restart takes no step.
            let depth = depth + usize::from(node < self.states());
            for (next, _) in self.successors(node) {
                if let Some(known) = depths[next] {
                    period = gcd(period, known.abs_diff(depth));
                } else {
                    depths[next] = Some(depth);
                    pending.push((next, depth));
                }
            }
        }
        period
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
