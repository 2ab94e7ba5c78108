//! A full trace that grows without bound and feeds back, which makes every step unstable.
//!
//! `n` steps round a cycle have a probability of `exp(−O(n))`. If `λγρ` has a product above 1 there,
//! they leave a trace of size `exp(Ω(n))`, which lasts for `Ω(n)` steps on any later cycle. If the
//! product is 1, as in Monte Carlo, they leave one of size `n`, which lasts on a later cycle of the
//! same kind. Where an update on the later cycle reads the trace, the error is multiplied by a
//! growing number in each lap, and that outweighs the probability at any step.
//!
//! The memory of another rule has no such formula, so the rule itself is run round the same cycles.

use rand::seq::IndexedRandom;
use surestep_linalg::norm;
use surestep_markov::{Target, stream};
use surestep_sa::Source;
use surestep_sa::source::{RankOneChain, RankOneEdge};

use crate::Obstacle;
use crate::graph::{self, Arc, NEGLIGIBLE};
use crate::lap::{LONGEST_MEMORY, Lap};
use crate::search::Verdict;
use crate::sizes::typical_step;

/// The most passes over the edges in the search for a cycle, and again for what reads its trace.
const PASSES: usize = 200;
/// The cycles that a rule is run round, for each way of weighing the moves.
const RULE_CYCLES: usize = 6;
/// A memory that has grown by this factor is taken to be unbounded.
const VAST: f64 = 1e9;
/// Each step of a lap is damped by this factor. At a tiny step size, only a large memory can then
/// still make the error grow.
const DAMPING: f64 = 0.8;

/// The moves along which a trace lives on, weighted by `ln λγρ`.
struct TraceGraph<'a> {
    source: &'a RankOneChain,
    arcs: Vec<Arc>,
    /// The chain's edge behind each arc.
    edges: Vec<usize>,
    successors: Vec<Vec<usize>>,
}

/// The trace or other memory that runs away, if there is one.
pub(crate) fn obstacle(source: &Source) -> Option<Obstacle> {
    let Source::RankOne(data) = source.data() else {
        return None;
    };
    let Some(rule) = source.rule() else {
        data.trace().length().is_none().then_some(())?;
        let growth = on_some_cycle(data, data.trace().decay(), PASSES, TraceGraph::trace_growth)?;
        return Some(Obstacle::RunawayTrace { growth });
    };
    let program = rule.program();
    let has_memory = program.variables().iter().any(|kept| !kept.is_learned);
    let is_full = program.setting().trace().1.is_none();
    (has_memory && is_full && program.degree_in_alpha().is_some()).then_some(())?;
    let test = |trace_graph: &TraceGraph<'_>, cycle: &[usize], _: &[usize]| {
        let edges: Vec<usize> = cycle.iter().map(|&arc| trace_graph.edges[arc]).collect();
        memory_growth(source, &edges)
    };
    let mut decays = [data.trace().decay(), data.discount()].into_iter();
    let growth = decays.find_map(|decay| on_some_cycle(data, decay, RULE_CYCLES, test))?;
    Some(Obstacle::RunawayMemory { growth })
}

/// The factor by which a rule's memory grows in a step along these edges, if it grows without bound
/// and makes the laps expand the error.
fn memory_growth(source: &Source, edges: &[usize]) -> Option<f64> {
    let mut lap = Lap::new(source, edges, DAMPING)?;
    let mut sizes = Vec::new();
    while sizes.len() < 4 || lap.steps < LONGEST_MEMORY {
        lap.go_round(0.0);
        let size = lap.memory().size();
        if sizes.last() == Some(&size) || !size.is_finite() {
            return None;
        }
        sizes.push(size);
        if sizes.len() >= 4 && size > VAST * sizes[0] {
            break;
        }
    }
    let quarter = (sizes.len() / 4).max(1);
    let [early, middle, late] = [2, 1, 0].map(|back| sizes[sizes.len() - 1 - back * quarter]);
    // A memory with a bound grows by less and less.
    let speeding = (late - middle) / (middle - early);
    let multiple = late / (sizes[0] / lap.len() as f64);
    (speeding > 1.0 - 1e-6 && multiple > 1e4).then_some(())?;
    let tiny_step = 1e3 * typical_step(source, 0) / multiple;
    let growth = speeding.powf(((quarter * lap.len()) as f64).recip());
    // An overflow leaves the verdict unknown, and is growth here.
    (lap.outgrows(tiny_step, 1e-3) != Verdict::Stable).then_some(if growth < 1.0 + 1e-3 {
        1.0
    } else {
        growth
    })
}

/// The first result of `test` on up to `most` cycles round which `decay·ρ` has a product above 1, and
/// then as many on which it is 1. `test` also gets the arcs on which a trace of that kind can last.
fn on_some_cycle<'a>(
    source: &'a RankOneChain,
    decay: f64,
    most: usize,
    test: impl Fn(&TraceGraph<'a>, &[usize], &[usize]) -> Option<f64>,
) -> Option<f64> {
    let gain = |weight: f64| (decay * weight).ln();
    let shrinks = |datum: &RankOneEdge| gain(datum.weight) < -NEGLIGIBLE;
    if decay == 0.0 || source.edges().iter().all(shrinks) {
        return None;
    }
    let chain = source.chain();
    let nodes = chain.kernel().states();
    let carries = |(index, edge): (usize, &surestep_markov::Edge)| {
        let Target::State(to) = edge.to else {
            return None;
        };
        let weight = gain(source.edges()[index].weight);
        let occurs = chain.reachable()[edge.from] && edge.probability > 0.0 && weight.is_finite();
        occurs.then_some((
            Arc {
                from: edge.from,
                to,
                weight,
            },
            index,
        ))
    };
    let (arcs, edges): (Vec<Arc>, _) = chain
        .kernel()
        .edges()
        .iter()
        .enumerate()
        .filter_map(carries)
        .unzip();
    let cyclic = graph::on_cycles(nodes, &arcs, (0..arcs.len()).collect());
    if cyclic.is_empty() {
        return None;
    }
    let trace_graph = TraceGraph {
        source,
        successors: graph::successors(nodes, arcs.iter().map(|arc| (arc.from, arc.to))),
        arcs,
        edges,
    };
    let arcs = &trace_graph.arcs;

    let mut found = None;
    let mut tries = 0;
    let totals = graph::heaviest_paths(nodes, arcs, PASSES, |cycle| {
        tries += 1;
        found = test(&trace_graph, &cycle, &cyclic);
        found.is_some() || tries == most
    });
    found.or_else(|| {
        // A cycle has the product 1 if each of its arcs lies on a heaviest path.
        let slack = |arc: &Arc| (arc.weight + totals[arc.to] - totals[arc.from]).abs();
        let tight = cyclic
            .into_iter()
            .filter(|&arc| slack(&arcs[arc]) <= 2.0 * NEGLIGIBLE);
        let neutral = graph::on_cycles(nodes, arcs, tight.collect());
        let mut cycles = trace_graph.random_cycles(&neutral).take(most);
        cycles.find_map(|cycle| test(&trace_graph, &cycle, &neutral))
    })
}

impl TraceGraph<'_> {
    /// Closed walks at random on the `cyclic` arcs, until each state is on or beside one. Unlike a
    /// simple cycle, a random one leaves a trace that is read if that of any cycle is.
    fn random_cycles(&self, cyclic: &[usize]) -> impl Iterator<Item = Vec<usize>> {
        let nodes = self.successors.len();
        let leaving =
            graph::successors(nodes, cyclic.iter().map(|&arc| (self.arcs[arc].from, arc)));
        let mut first_visits = vec![None; nodes];
        let mut rng = stream(0, 0);
        (0..nodes).filter_map(move |start| {
            if first_visits[start].is_some() {
                return None;
            }
            let mut walk = Vec::new();
            let mut node = start;
            let mut states = 0;
            let mut longest = 0..0;
            while walk.len() < 64 + 8 * states {
                match first_visits[node] {
                    Some((walker, time)) if walker == start => {
                        longest = std::cmp::max_by_key(longest, time..walk.len(), |lap| lap.len());
                    }
                    _ => {
                        first_visits[node] = Some((start, walk.len()));
                        states += 1;
                    }
                }
                let &arc = leaving[node].choose(&mut rng)?;
                walk.push(arc);
                node = self.arcs[arc].to;
            }
            Some(walk[longest].to_vec())
        })
    }

    /// The geometric mean of `λγρ` round `cycle`, if the trace that it leaves is read.
    fn trace_growth(&self, cycle: &[usize], readers: &[usize]) -> Option<f64> {
        let total: f64 = cycle.iter().map(|&arc| self.arcs[arc].weight).sum();
        let mean = total / cycle.len() as f64;
        let growth = if mean > 2.0 * NEGLIGIBLE {
            mean.exp()
        } else {
            1.0
        };
        self.is_read(cycle, readers).then_some(growth)
    }

    /// Whether one of the `readers`, within reach of `cycle`, reads the direction in which its trace grows.
    fn is_read(&self, cycle: &[usize], readers: &[usize]) -> bool {
        let observation = |arc: usize| self.source.observation(self.edges[arc]);
        let mut trace = vec![0.0; self.source.features().dimension()];
        let mut scale = 1.0;
        let mut size = 0.0;
        for &arc in cycle {
            let features = observation(arc).features;
            features.add_to(scale, &mut trace);
            size += scale * features.squared_norm().sqrt();
            scale /= self.arcs[arc].weight.exp();
        }
        let start = self.arcs[cycle[0]].from;
        let reached = graph::components(&self.successors, start..start + 1);
        let length = norm(&trace);
        length > NEGLIGIBLE * size
            && readers
                .iter()
                .filter(|&&arc| reached[self.arcs[arc].from].is_some())
                .any(|&arc| {
                    let seen = observation(arc);
                    let rounding = NEGLIGIBLE * length * seen.features.squared_norm().sqrt();
                    seen.regressor_dot(&trace).abs() > rounding
                })
    }
}
