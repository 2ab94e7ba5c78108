//! A chain's alias tables, and the datum on each of its edges.

use bytemuck_derive::{Pod, Zeroable};
use surestep_draws::Transitions;
use surestep_markov::{AliasSlot, Target};
use surestep_rule::Input;
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};

use super::store::Tables;
use crate::subject::Subject;
use crate::{Device, Error};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ExactSlot {
    threshold: u64,
    own: u32,
    alias: u32,
}

impl ExactSlot {
    /// A slot whose two outcomes are replaced by what `outcome` makes of them.
    fn new(slot: &AliasSlot, outcome: impl Fn(usize) -> usize) -> Self {
        Self {
            threshold: slot.threshold,
            own: outcome(slot.own as usize) as u32,
            alias: outcome(slot.alias as usize) as u32,
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Edge {
    row: u32,
    next_row: u32,
    reward: f64,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct EdgeDetail {
    rho: f64,
    continues: u32,
    window: u32,
}

impl<D: Device> Tables<D> {
    /// The features must have been added.
    pub(super) fn add_chain(
        &mut self,
        data: &RankOneChain,
        subject: &Subject<'_>,
    ) -> Result<(), Error> {
        let zero_row = self.arguments.zero_row as u32;
        // The data follow one of zeros.
        let mut edges = vec![Edge {
            row: zero_row,
            next_row: zero_row,
            reward: 0.0,
        }];
        let mut details = vec![EdgeDetail::default()];
        let mut push = |datum: &RankOneEdge, state: usize, continues: bool| {
            edges.push(Edge {
                row: datum.row,
                next_row: datum.next_row.unwrap_or(zero_row),
                reward: datum.reward,
            });
            details.push(EdgeDetail {
                rho: datum.weight,
                continues: continues.into(),
                window: state as u32,
            });
        };
        if let Some((windows, bootstrap)) = subject.bootstrap() {
            let slots = (bootstrap.slots()).map(|slot| ExactSlot::new(&slot, |edge| edge));
            self.arguments.exact_slots = self.put(&slots)?;
            self.arguments.windows = windows.len() as u64;
            let skipped = subject.rule.map_or(0, |rule| rule.skipped_windows());
            self.arguments.skipped_windows = skipped as u64;
            for (window, datum) in windows.iter().enumerate() {
                push(datum, window, true);
            }
        } else {
            let transitions = Transitions::new(data.chain());
            self.add_walk(data.chain(), &transitions)?;
            for edge in transitions.by_outcome(|edge| edge) {
                let transition = data.chain().kernel().edges()[edge];
                let continues = matches!(transition.to, Target::State(_));
                push(&data.edges()[edge], transition.from, continues);
            }
        }
        self.arguments.edges = self.put(&edges)?;
        self.arguments.details = self.put(&details)?;
        if subject.program.depth(Input::ImaginaryReward).is_some() {
            let parts = subject.rule.and_then(|rule| rule.imaginary_parts());
            let of_edge = |edge: &Edge| parts?.get(edge.row as usize).copied();
            let parts = edges.iter().map(|edge| of_edge(edge).unwrap_or(0.0));
            self.arguments.imaginary = self.put(&Vec::from_iter(parts))?;
        }
        Ok(())
    }

    /// The tables of `chain.cu`. A state or a law is a pair of a start and a count.
    fn add_walk(
        &mut self,
        chain: &StartedChain,
        transitions: &Transitions<'_>,
    ) -> Result<(), Error> {
        let kernel = chain.kernel();
        let mut states = Vec::new();
        let mut exact_slots = Vec::new();
        for row in (0..kernel.states()).map(|state| kernel.alias_slots(state)) {
            states.push([exact_slots.len() as u32, row.len() as u32]);
            let exact = |slot| ExactSlot::new(slot, |edge| transitions.outcome(edge));
            exact_slots.extend(row.iter().map(exact));
        }
        let mut laws = Vec::new();
        let mut law_slots = Vec::new();
        for law in kernel.restarts().iter().chain([chain.start()]) {
            laws.push([law_slots.len() as u32, law.alias_slots().len() as u32]);
            let exact = |slot| ExactSlot::new(slot, |index| law.states()[index]);
            law_slots.extend(law.alias_slots().iter().map(exact));
        }
        laws.extend(transitions.crowded().iter().map(|&state| [state as u32, 0]));
        self.arguments.slots = self.put(&transitions.slots_by_index())?;
        self.arguments.exact_slots = self.put(&exact_slots)?;
        self.arguments.states = self.put(&states)?;
        self.arguments.laws = self.put(&laws)?;
        self.arguments.law_slots = self.put(&law_slots)?;
        self.arguments.start_law = kernel.restarts().len() as u64;
        Ok(())
    }
}
