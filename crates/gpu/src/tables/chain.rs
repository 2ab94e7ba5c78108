//! A chain's alias tables, and the datum on each of its edges.

use bytemuck_derive::{Pod, Zeroable};
use surestep_markov::{AliasSlot, Distribution, FiniteChain, Target};
use surestep_rule::Input;
use surestep_sa::source::{RankOneChain, RankOneEdge, StartedChain};

use super::store::Tables;
use crate::subject::Subject;
use crate::{Device, Error};

/// The most edges of a state from which 32 bits draw, here as on the processor.
pub(crate) const WIDEST_ROW: usize = i16::MAX as usize;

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
        if let Some((windows, jump)) = subject.bootstrap() {
            self.arguments.exact_slots = self.put(&jump_slots(jump))?;
            self.arguments.windows = windows.len() as u64;
            let skipped = subject.rule.map_or(0, |rule| rule.skipped_windows());
            self.arguments.skipped_windows = skipped as u64;
            for (window, datum) in windows.iter().enumerate() {
                push(datum, window, true);
            }
        } else {
            let kernel = data.chain().kernel();
            let walk = Walk::new(data.chain(), subject.simulation.is_in_episodes());
            self.arguments.slots = self.put(&walk.slots)?;
            self.arguments.exact_slots = self.put(&walk.exact_slots)?;
            self.arguments.states = self.put(&walk.states)?;
            self.arguments.laws = self.put(&walk.laws)?;
            self.arguments.law_slots = self.put(&walk.law_slots)?;
            self.arguments.start_law = kernel.restarts().len() as u64;
            for &edge in &walk.edges {
                let transition = kernel.edges()[edge];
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
}

/// The alias table of a window's two edges: 0 goes on, and 1 jumps.
fn jump_slots(jump: f64) -> Vec<ExactSlot> {
    let edges = [1.0 - jump, jump].map(|probability| surestep_markov::Edge {
        from: 0,
        to: Target::State(0),
        probability,
    });
    let row = FiniteChain::new(1, edges.to_vec(), Vec::new())
        .expect("a resampling's jump is a probability");
    let exact = |slot| ExactSlot::new(slot, |edge| edge);
    row.alias_slots(0).iter().map(exact).collect()
}

/// The tables of `chain.cu`. A link or a law is a pair of a start and a count.
#[derive(Default)]
struct Walk {
    /// The edge that owns each slot.
    edges: Vec<usize>,
    slots: Vec<[u32; 4]>,
    exact_slots: Vec<ExactSlot>,
    states: Vec<[u32; 2]>,
    /// The restarts, the start, and the states with more than [`WIDEST_ROW`] edges.
    laws: Vec<[u32; 2]>,
    law_slots: Vec<ExactSlot>,
}

impl Walk {
    /// A restart that has one state takes no draw, unless `always_draws`.
    fn new(chain: &StartedChain, always_draws: bool) -> Self {
        let kernel = chain.kernel();
        let mut walk = Self::default();
        for law in kernel.restarts().iter().chain([chain.start()]) {
            walk.add_law(law);
        }
        let mut slot_of = vec![0; kernel.edges().len()];
        let mut arrivals = Vec::with_capacity(kernel.states());
        for state in 0..kernel.states() {
            let row = kernel.alias_slots(state);
            let link = [walk.edges.len() as u32, row.len() as u32];
            walk.states.push(link);
            if row.len() > WIDEST_ROW {
                arrivals.push([walk.laws.len() as u32, 0]);
                walk.laws.push([state as u32, 0]);
            } else {
                arrivals.push(link);
            }
            for slot in row {
                slot_of[slot.own as usize] = walk.edges.len();
                walk.edges.push(slot.own as usize);
            }
        }
        let link = |edge: u32| match kernel.edges()[edge as usize].to {
            Target::State(state) => arrivals[state],
            Target::Restart(index) => match *kernel.restarts()[index].states() {
                [state] if !always_draws => arrivals[state],
                _ => [index as u32, 0],
            },
        };
        for slot in (0..kernel.states()).flat_map(|state| kernel.alias_slots(state)) {
            let exact = ExactSlot::new(slot, |edge| slot_of[edge]);
            let [own_first, own_width] = link(slot.own);
            let [alias_first, alias_width] = link(slot.alias);
            let threshold = (slot.threshold >> 48) as u32;
            let distance = (exact.alias + WIDEST_ROW as u32).wrapping_sub(exact.own);
            walk.slots.push([
                threshold << 16 | own_width,
                own_first,
                alias_first,
                distance << 16 | alias_width,
            ]);
            walk.exact_slots.push(exact);
        }
        walk
    }

    fn add_law(&mut self, law: &Distribution) {
        let slots = law.alias_slots();
        self.laws
            .push([self.law_slots.len() as u32, slots.len() as u32]);
        let exact = |slot| ExactSlot::new(slot, |index| law.states()[index]);
        self.law_slots.extend(slots.iter().map(exact));
    }
}
