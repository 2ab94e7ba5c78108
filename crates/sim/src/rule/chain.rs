//! The paths of a finite chain or a log. Every algorithm draws the same ones.

use std::ops::Range;

use surestep_draws::{Transitions, Walker, addressable};
use surestep_engine::{Catalogue, ChainData, CompiledRule, Listed, Paths, Record, Runs, Table};
use surestep_kernels::{Job, OutputError, Plan, before_edges, residuals};
use surestep_markov::Target;
use surestep_sa::rule::RuleSource;
use surestep_sa::source::RankOneChain;

use super::draws::Draws;

pub(super) struct Chain<'a> {
    chain: &'a RankOneChain,
    data: ChainData<'a>,
    transitions: Transitions<'a>,
    /// By edge.
    reward: Box<dyn Fn(usize) -> f64 + Sync + 'a>,
    /// By outcome, and then the datum before the start.
    catalogue: Catalogue,
}

impl<'a> Chain<'a> {
    pub(super) fn of_rule(source: &'a RuleSource, engine: &CompiledRule) -> Option<Self> {
        let chain = source
            .chain()
            .filter(|own| addressable(own.chain().kernel()))?;
        let reward = Box::new(|edge: usize| chain.edges()[edge].reward);
        Some(Self::new(chain, source.imaginary_parts(), reward, engine))
    }

    pub(super) fn of_plain(chain: &'a RankOneChain, origin: &[f64], engine: &CompiledRule) -> Self {
        Self::new(chain, None, Box::new(residuals(chain, origin)), engine)
    }

    fn new(
        chain: &'a RankOneChain,
        imaginary: Option<&'a [f64]>,
        reward: Box<dyn Fn(usize) -> f64 + Sync + 'a>,
        engine: &CompiledRule,
    ) -> Self {
        let data = ChainData::new(chain.features(), imaginary, engine.layout());
        let mut own = Self {
            chain,
            catalogue: engine.catalogue(data.table(), std::iter::empty()),
            data,
            transitions: Transitions::new(chain.chain()),
            reward,
        };
        let records = (0..=own.transitions.outcomes()).map(|outcome| own.record(outcome));
        own.catalogue = engine.catalogue(own.data.table(), records);
        own
    }

    #[inline]
    fn record(&self, outcome: usize) -> Record {
        if outcome == self.transitions.outcomes() {
            return Record::ZERO;
        }
        let edge = self.transitions.edge(outcome);
        let ends = matches!(
            self.chain.chain().kernel().edges()[edge].to,
            Target::Restart(_)
        );
        let mut record = self.data.record(&self.chain.edges()[edge], ends);
        record.reward[0] = (self.reward)(edge);
        record
    }
}

#[derive(Clone)]
pub(super) struct ChainDraws<'a> {
    chain: &'a Chain<'a>,
    walker: Walker<'a>,
    lag: usize,
    /// By step and by path. Those of the last walk follow those of `lag` earlier steps.
    outcomes: Vec<u32>,
}

impl<'a> ChainDraws<'a> {
    pub(super) fn new(
        chain: &'a Chain<'a>,
        lag: usize,
        plan: &Plan<'_>,
        replicas: Range<usize>,
    ) -> Self {
        let steps = lag + Runs::MOST_PREPARED + Listed::LOOKAHEAD;
        Self {
            chain,
            lag,
            outcomes: vec![chain.transitions.outcomes() as u32; steps * replicas.len()],
            walker: Walker::new(&chain.transitions, plan.instructions, plan.seed, replicas),
        }
    }
}

impl Paths for ChainDraws<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        let past = self.lag * self.walker.replicas();
        let last = self.walker.walked() * self.walker.replicas();
        self.outcomes.copy_within(last..last + past, 0);
        self.walker.walk(most);
        self.walker.write_outcomes(&mut self.outcomes[past..]);
        most
    }

    #[inline]
    fn record(&self, step: usize, path: usize, lag: usize) -> Record {
        let outcome = self.outcomes[(self.lag + step - lag) * self.walker.replicas() + path];
        self.chain.record(outcome as usize)
    }

    fn table(&self) -> Table<'_> {
        self.chain.data.table()
    }

    fn listed(&self) -> Option<Listed<'_>> {
        Some(Listed {
            catalogue: &self.chain.catalogue,
            indices: &self.outcomes,
            past: self.lag,
        })
    }
}

impl Draws for ChainDraws<'_> {
    fn output_errors(&self, job: &Job<'_>, errors: &[f64]) -> Option<Vec<OutputError>> {
        let edges = self.walker.next_edges();
        Some(before_edges(self.chain.chain, job, &edges, errors))
    }
}
