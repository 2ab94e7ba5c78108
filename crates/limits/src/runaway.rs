//! A full trace that grows without bound and feeds back, which makes every step unstable.
//!
//! `n` steps round a cycle have a probability of `exp(−O(n))`. If `λγρ` has a product above 1 there,
//! they leave a trace of size `exp(Ω(n))`, which lasts for `Ω(n)` steps on any later cycle. If the
//! product is 1, as in Monte Carlo, they leave one of size `n`, which lasts on a later cycle of the
//! same kind. Where an update on the later cycle reads the trace, the error is multiplied by a
//! growing number in each lap, and that outweighs the probability at any step.

use rand::seq::IndexedRandom;
use surestep_linalg::norm;
use surestep_markov::{Target, stream};
use surestep_sa::source::RankOneChain;

use crate::graph::{self, Arc, NEGLIGIBLE};

/// The most passes over the edges in the search for a cycle, and again for what reads its trace.
const PASSES: usize = 200;

/// The moves along which a trace lives on, weighted by `ln λγρ`.
struct Carriers<'a> {
    source: &'a RankOneChain,
    arcs: Vec<Arc>,
    /// The chain's edge behind each arc.
    edges: Vec<usize>,
    successors: Vec<Vec<usize>>,
}

/// The geometric mean of `λγρ` round a cycle on which the trace runs away, if there is one.
pub(crate) fn growth(source: &RankOneChain) -> Option<f64> {
    let gain = |weight: f64| (source.trace().decay() * weight).ln();
    let never_grows = source
        .edges()
        .iter()
        .all(|datum| gain(datum.weight) < -NEGLIGIBLE);
    if source.trace().length().is_some() || never_grows {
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
    let carriers = Carriers {
        source,
        successors: graph::successors(nodes, arcs.iter().map(|arc| (arc.from, arc.to))),
        arcs,
        edges,
    };
    let arcs = &carriers.arcs;

    let mut found = None;
    let mut tries = 0;
    let totals = graph::heaviest_paths(nodes, arcs, PASSES, |cycle| {
        tries += 1;
        let total: f64 = cycle.iter().map(|&arc| arcs[arc].weight).sum();
        found = carriers
            .is_read(&cycle, &cyclic)
            .then(|| (total / cycle.len() as f64).exp());
        found.is_some() || tries == PASSES
    });
    found.or_else(|| {
        // A cycle has the product 1 if each of its arcs lies on a heaviest path.
        let slack = |arc: &Arc| (arc.weight + totals[arc.to] - totals[arc.from]).abs();
        let tight = cyclic
            .into_iter()
            .filter(|&arc| slack(&arcs[arc]) <= 2.0 * NEGLIGIBLE);
        let neutral = graph::on_cycles(nodes, arcs, tight.collect());
        let is_read = |cycle: Vec<usize>| carriers.is_read(&cycle, &neutral);
        carriers
            .random_cycles(&neutral)
            .take(PASSES)
            .any(is_read)
            .then_some(1.0)
    })
}

impl Carriers<'_> {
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
        let mut reached = vec![false; self.successors.len()];
        graph::explore(&self.successors, self.arcs[cycle[0]].from, &mut reached);
        let length = norm(&trace);
        length > NEGLIGIBLE * size
            && readers
                .iter()
                .filter(|&&arc| reached[self.arcs[arc].from])
                .any(|&arc| {
                    let seen = observation(arc);
                    let rounding = NEGLIGIBLE * length * seen.features.squared_norm().sqrt();
                    seen.regressor_dot(&trace).abs() > rounding
                })
    }
}
