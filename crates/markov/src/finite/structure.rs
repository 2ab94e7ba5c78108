//! Reachable states, closed classes and periods.

use surestep_linalg::strong_components;

use crate::{ChainError, Distribution, FiniteChain};

/// What a chain can do from a given start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Structure {
    /// Whether each state can be visited.
    pub reachable: Vec<bool>,
    /// The closed communicating classes within reach. Each is sorted, and so is the list.
    pub closed_classes: Vec<Vec<usize>>,
}

impl FiniteChain {
    /// The states within reach of `start`, and their closed classes, in linear time.
    ///
    /// States of `start` that the chain does not have are ignored.
    pub fn structure(&self, start: &Distribution) -> Structure {
        let mut nodes = self.structure_of_nodes(start);
        nodes.reachable.truncate(self.states());
        for class in &mut nodes.closed_classes {
            class.retain(|&node| node < self.states());
        }
        nodes
    }

    /// The nodes of the one closed class within reach of `start`, in increasing order.
    pub(crate) fn closed_class(&self, start: &Distribution) -> Result<Vec<usize>, ChainError> {
        super::chain::check_states(start.states(), self.states())?;
        let classes = self.structure_of_nodes(start).closed_classes;
        let several = |_| ChainError::SeveralClosedClasses(self.structure(start).closed_classes);
        let [class] = classes.try_into().map_err(several)?;
        Ok(class)
    }

    /// The structure of the graph in which restarts are nodes too.
    fn structure_of_nodes(&self, start: &Distribution) -> Structure {
        let roots = start
            .states()
            .iter()
            .copied()
            .filter(|&state| state < self.states());
        let successors = |node: usize| self.successors(node).map(|(next, _)| next);
        let labels = strong_components(self.nodes(), roots, successors);
        let labelled = || (0..self.nodes()).filter_map(|node| Some((node, labels[node]? as usize)));
        let mut leaks = vec![false; self.nodes()];
        for (node, label) in labelled() {
            leaks[label] |= successors(node).any(|next| labels[next] != labels[node]);
        }
        let mut closed: Vec<_> = labelled().filter(|&(_, label)| !leaks[label]).collect();
        closed.sort_by_key(|&(_, label)| label);
        let members = |class: &[(usize, usize)]| class.iter().map(|&(node, _)| node).collect();
        let mut closed: Vec<Vec<usize>> = closed.chunk_by(|a, b| a.1 == b.1).map(members).collect();
        closed.sort_unstable();
        Structure {
            reachable: labels.iter().map(Option::is_some).collect(),
            closed_classes: closed,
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
