//! The paths of a finite chain or a log. They are those of plain TD.

use std::ops::Range;

use surestep_draws::{Transitions, Walker, addressable};
use surestep_engine::{ChainData, Paths, Record, Table};
use surestep_kernels::Plan;
use surestep_markov::Target;
use surestep_sa::rule::RuleSource;

use super::draws::{Draws, History};

pub(super) struct Chain<'a> {
    data: ChainData<'a>,
    transitions: Transitions<'a>,
    /// By outcome.
    edges: Vec<u32>,
    /// By edge, and then the datum before the start.
    records: Vec<Record>,
}

impl<'a> Chain<'a> {
    pub(super) fn new(source: &'a RuleSource) -> Option<Self> {
        let chain = source
            .chain()
            .filter(|own| addressable(own.chain().kernel()))?;
        let data = ChainData::new(source, chain);
        let transitions = Transitions::new(chain.chain());
        let edges = chain.edges().iter().zip(chain.chain().kernel().edges());
        let records =
            edges.map(|(datum, edge)| data.record(datum, matches!(edge.to, Target::Restart(_))));
        Some(Self {
            records: records.chain([Record::ZERO]).collect(),
            edges: transitions.by_outcome(|edge| edge as u32),
            transitions,
            data,
        })
    }
}

#[derive(Clone)]
pub(super) struct ChainDraws<'a> {
    chain: &'a Chain<'a>,
    walker: Walker<'a>,
    /// The steps of the last walk that have been taken.
    taken: usize,
    edges: History<u32>,
}

impl<'a> ChainDraws<'a> {
    pub(super) fn new(
        chain: &'a Chain<'a>,
        lag: usize,
        plan: &Plan<'_>,
        replicas: Range<usize>,
    ) -> Self {
        Self {
            chain,
            edges: History::new(chain.records.len() as u32 - 1, replicas.len(), lag),
            walker: Walker::new(&chain.transitions, plan.instructions, plan.seed, replicas),
            taken: 0,
        }
    }
}

impl Paths for ChainDraws<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        self.walker.walk(most);
        self.taken = 0;
        most
    }

    #[inline]
    fn step(&mut self) {
        self.edges.steps += 1;
        let present = self.edges.at(0);
        let walk = self.walker.look_up(&self.chain.edges, 0, present.len());
        for (path, edge) in present.iter_mut().enumerate() {
            *edge = *walk.get(self.taken, path);
        }
        self.taken += 1;
    }

    #[inline(always)]
    fn records(&self, lag: usize) -> impl Fn(usize) -> Record {
        let records = &self.chain.records[..];
        let edges = self.edges.get(lag);
        move |path| records[edges[path] as usize]
    }

    fn jumped(&self) -> &[usize] {
        &[]
    }

    fn table(&self) -> Table<'_> {
        self.chain.data.table()
    }
}

impl Draws for ChainDraws<'_> {}
