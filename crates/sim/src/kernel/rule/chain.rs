//! The paths of a finite chain, a log or a recording. They are those of the tuned kernels.

use std::ops::Range;

use surestep_draws::{Transitions, Walker};
use surestep_engine::{DenseTable, NO_ROW, Paths, Record, Table};
use surestep_kernels::Plan;
use surestep_markov::Target;
use surestep_sa::FeatureLayout;
use surestep_sa::rule::RuleSource;
use surestep_sa::source::RankOneChain;

use super::draws::{Draws, History};

pub(super) struct ChainTables<'a> {
    chain: &'a RankOneChain,
    transitions: Transitions<'a>,
    /// By outcome.
    edges: Vec<u32>,
    /// By edge, what the rule sees there, and then the datum before the start.
    records: Vec<Record>,
    /// Unless the rows are sparse.
    dense: DenseTable,
}

impl<'a> ChainTables<'a> {
    pub(super) fn new(source: &RuleSource, chain: &'a RankOneChain) -> Self {
        let record = |edge: usize| {
            let datum = &chain.edges()[edge];
            let imaginary = source.imaginary_parts();
            let ends = matches!(chain.chain().kernel().edges()[edge].to, Target::Restart(_));
            Record {
                features: datum.row,
                next: datum.next_row.unwrap_or(NO_ROW),
                reward: [
                    datum.reward,
                    imaginary.map_or(0.0, |parts| parts[datum.row as usize]),
                ],
                weight: datum.weight,
                continues: f64::from(!ends),
            }
        };
        let transitions = Transitions::new(chain.chain());
        let features = chain.features();
        let records = (0..chain.edges().len()).map(record);
        Self {
            chain,
            edges: transitions.by_outcome(|edge| edge as u32),
            transitions,
            records: records.chain([Record::ZERO]).collect(),
            dense: match features.layout() {
                FeatureLayout::Dense { values, stride } => {
                    DenseTable::new(values, *stride, features.dimension())
                }
                _ => DenseTable::zeros(0, 1),
            },
        }
    }
}

#[derive(Clone)]
pub(super) struct ChainDraws<'a> {
    source: &'a RuleSource,
    tables: &'a ChainTables<'a>,
    walker: Walker<'a>,
    /// The steps of the last walk that have been taken.
    taken: usize,
    edges: History<u32>,
    /// On a recording that the rule looks back into, the edge that each path took last.
    last_edges: Option<Vec<Option<usize>>>,
    jumped: Vec<usize>,
}

impl<'a> ChainDraws<'a> {
    pub(super) fn new(
        source: &'a RuleSource,
        tables: &'a ChainTables<'a>,
        plan: &Plan<'_>,
        replicas: Range<usize>,
    ) -> Self {
        let lag = source.program().lag();
        let paths = replicas.len();
        Self {
            source,
            tables,
            walker: Walker::new(&tables.transitions, plan.instructions, plan.seed, replicas),
            taken: 0,
            edges: History::new(tables.records.len() as u32 - 1, paths, lag),
            last_edges: (source.is_filter() && lag > 0).then(|| vec![None; paths]),
            jumped: Vec::new(),
        }
    }

    /// Gives each path that has jumped the past of its new place.
    fn follow_jumps(&mut self) {
        let Some(last_edges) = &mut self.last_edges else {
            return;
        };
        let source = self.source;
        let chain = self.tables.chain;
        let edges = chain.chain().kernel().edges();
        self.jumped.clear();
        for (path, last) in last_edges.iter_mut().enumerate() {
            let edge = self.edges.get(0)[path] as usize;
            let state = edges[edge].from;
            let goes_on = last.is_some_and(|last| matches!(edges[last].to, Target::State(_)));
            if !goes_on || state == source.skipped_windows() {
                self.jumped.push(path);
                for lag in 1..=source.program().lag() {
                    self.edges.at(-(lag as isize))[path] =
                        source.edge_before(chain, state, lag) as u32;
                }
            }
            self.edges.at(0)[path] = source.edge_seen(chain, edge) as u32;
            *last = Some(edge);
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
        let walk = self.walker.look_up(&self.tables.edges, 0, present.len());
        for (path, edge) in present.iter_mut().enumerate() {
            *edge = *walk.get(self.taken, path);
        }
        self.taken += 1;
        self.follow_jumps();
    }

    #[inline(always)]
    fn records(&self, lag: usize) -> impl Fn(usize) -> Record {
        let records = &self.tables.records[..];
        let edges = self.edges.get(lag);
        move |path| records[edges[path] as usize]
    }

    fn jumped(&self) -> &[usize] {
        &self.jumped
    }

    fn table(&self) -> Table<'_> {
        match self.tables.chain.features().layout() {
            FeatureLayout::OneHot => Table::OneHot,
            FeatureLayout::Dense { .. } => Table::Dense(&self.tables.dense),
            FeatureLayout::Sparse {
                starts,
                indices,
                values,
            } => Table::Sparse {
                starts,
                indices,
                values,
            },
        }
    }
}

impl Draws for ChainDraws<'_> {}
