//! What a simulation cannot see, read off the data instead: rare features, and rare long traces.

use surestep_linalg::norm;
use surestep_markov::Target;
use surestep_sa::source::RankOneChain;
use surestep_sa::{FeatureLayout, Lsa, Source};

use super::rare;
use surestep_moments::Error;

const FEWEST_VISITS: f64 = 200.0;
/// A feature counts as visited where it has this share of its largest size.
const ACTIVE: f64 = 0.1;
/// The most passes over the edges, which is the longest trace that is followed.
const PASSES: usize = 1000;
/// A share that rounding could account for.
const NEGLIGIBLE: f64 = 1e-9;

fn rank_one(lsa: &Lsa) -> Option<&RankOneChain> {
    match lsa.source() {
        Source::RankOne(source) => Some(source),
        _ => None,
    }
}

/// The edges of the closed class that make an update.
fn updates(source: &RankOneChain) -> impl DoubleEndedIterator<Item = usize> {
    (0..source.edges().len())
        .filter(|&edge| source.edges()[edge].weight > 0.0 && source.chain().edge_share(edge) > 0.0)
}

/// Where an edge starts, and where it takes the trace unless it clears it.
fn ends(source: &RankOneChain, edge: usize) -> (usize, Option<usize>) {
    let edge = source.chain().kernel().edges()[edge];
    match edge.to {
        Target::State(to) => (edge.from, Some(to)),
        Target::Restart(_) => (edge.from, None),
    }
}

/// The steps in which the rarest feature, or state of a dense problem, is met often enough to show
/// its instability. However rare it is, it sets the limit if it diverges first.
pub(super) fn steps_to_see_all(lsa: &Lsa) -> f64 {
    if let Source::Dense(source) = lsa.source() {
        return FEWEST_VISITS / rare::least_share(source);
    }
    // Each sample of a series passes through every tap.
    let slides = |source: &&RankOneChain| {
        matches!(
            source.features().layout(),
            FeatureLayout::Dense { stride: 1, .. }
        )
    };
    let Some(source) = rank_one(lsa).filter(|source| !slides(source)) else {
        return 0.0;
    };
    let (mut peaks, mut shares) = (vec![0.0; lsa.dimension()], vec![0.0; lsa.dimension()]);
    for edge in updates(source) {
        let raise = |feature: usize, value: f64| peaks[feature] = value.abs().max(peaks[feature]);
        source.observation(edge).features.for_each(raise);
    }
    for edge in updates(source) {
        let share = source.chain().edge_share(edge);
        source
            .observation(edge)
            .features
            .for_each(|feature, value| {
                shares[feature] += share * f64::from(value.abs() > ACTIVE * peaks[feature]);
            });
    }
    let visited = shares.into_iter().filter(|&share| share > 0.0);
    FEWEST_VISITS / visited.fold(1.0, f64::min)
}

/// For tabular TD(0), the step up to which each update is an average of values, so that no path
/// grows. Otherwise 0.
pub(super) fn averaging_step(lsa: &Lsa) -> f64 {
    let tabular = |source: &&RankOneChain| {
        source.trace().is_none() && matches!(source.features().layout(), FeatureLayout::OneHot)
    };
    rank_one(lsa).filter(tabular).map_or(0.0, |source| {
        let weights = source.edges().iter().map(|datum| datum.weight);
        weights.fold(0.0, f64::max).recip()
    })
}

/// A step at which what `steps` simulated steps miss should not make the moment of this `power` diverge.
pub(super) fn cautious_step(lsa: &Lsa, power: f64, steps: u64) -> Result<Option<f64>, Error> {
    match lsa.source() {
        Source::Dense(source) => {
            rare::cautious_step(source, power, FEWEST_VISITS / steps as f64).map(Some)
        }
        _ => Ok(rank_one(lsa).map(step_without_overshoot)),
    }
}

/// The step up to which no datum, on any path and over the whole life of its trace, moves the error
/// by more than the error's own length. It does not depend on how rare anything is.
///
/// Below it nothing overshoots, which is how a rare feature diverges. That is no proof of stability.
fn step_without_overshoot(source: &RankOneChain) -> f64 {
    let sizes = |edge: usize| {
        let seen = source.observation(edge);
        let own = seen.features.squared_norm().sqrt();
        let next = seen.next_features.map_or(0.0, |row| row.squared_norm());
        let regressor = own + seen.discount * next.sqrt();
        (ends(source, edge), seen.weight, own, regressor)
    };
    let edges: Vec<_> = updates(source).map(sizes).collect();
    // From each state, the most that the errors to come can add up to on a trace of length 1.
    let mut ahead = vec![0.0; source.chain().kernel().states()];
    let mut largest = 0.0;
    for _ in 0..source.trace().length().unwrap_or(PASSES) {
        let before = ahead.clone();
        for &((from, to), weight, own, regressor) in &edges {
            let later = to.map_or(0.0, |to| source.trace().decay() * before[to]);
            let sum = weight * (regressor + later);
            ahead[from] = sum.max(ahead[from]);
            largest = f64::max(largest, own * sum);
        }
        if (ahead.iter().zip(before)).all(|(&new, old)| new <= (1.0 + 1e-4) * old) {
            break;
        }
    }
    largest.recip().max(f64::MIN_POSITIVE)
}

/// Whether importance ratios can make a trace grow from one step to the next.
pub(super) fn trace_can_grow(lsa: &Lsa) -> bool {
    rank_one(lsa).is_some_and(|source| {
        let gain = |edge: usize| source.trace().decay() * source.edges()[edge].weight;
        !source.trace().is_none() && updates(source).any(|edge| gain(edge) > 1.0)
    })
}

/// The factor above 1 by which the full trace grows in a step around some cycle, if there is one.
///
/// `n` steps around it have a probability of `exp(−O(n))`, and multiply the error by the product of
/// `n` growing traces, which is `exp(Ω(n²))` at any step.
pub(super) fn runaway_trace(lsa: &Lsa) -> Option<f64> {
    let source = rank_one(lsa).filter(|source| source.trace().length().is_none())?;
    if !trace_can_grow(lsa) {
        return None;
    }
    let gain = |edge: usize| (source.trace().decay() * source.edges()[edge].weight).ln();
    // Bellman and Ford's longest paths: a cycle among the best edges has a positive gain.
    let states = source.chain().kernel().states();
    let (mut gains, mut best) = (vec![0.0; states], vec![None; states]);
    for _ in 0..PASSES {
        let mut settled = true;
        for edge in updates(source).rev() {
            if let (from, Some(to)) = ends(source, edge)
                && gain(edge) + gains[to] > gains[from] + NEGLIGIBLE
            {
                (gains[from], best[from]) = (gain(edge) + gains[to], Some((edge, to)));
                settled = false;
            }
        }
        if settled {
            break;
        }
        if let Some(cycle) = cycles(&best).find(|cycle| feeds_back(source, cycle)) {
            let total: f64 = cycle.iter().map(|&edge| gain(edge)).sum();
            return Some((total / cycle.len() as f64).exp());
        }
    }
    None
}

/// The edges of each cycle, where a state has at most one `(edge, next state)`.
fn cycles(next: &[Option<(usize, usize)>]) -> impl Iterator<Item = Vec<usize>> {
    let mut reached_from = vec![None; next.len()];
    (0..next.len()).filter_map(move |start| {
        let mut state = start;
        while reached_from[state].is_none() {
            reached_from[state] = Some(start);
            state = next[state]?.1;
        }
        let onward = |&(_, to): &(usize, usize)| next[to].filter(|_| to != state);
        let lap = std::iter::successors(next[state], onward).map(|(edge, _)| edge);
        (reached_from[state] == Some(start)).then(|| lap.collect())
    })
}

/// Whether an update on the cycle reads the direction in which the trace grows there.
fn feeds_back(source: &RankOneChain, cycle: &[usize]) -> bool {
    let (mut trace, mut scale) = (vec![0.0; source.features().dimension()], 1.0);
    for &edge in cycle {
        let seen = source.observation(edge);
        seen.features.add_to(scale, &mut trace);
        scale /= source.trace().decay() * seen.weight;
    }
    let length = norm(&trace);
    cycle.iter().any(|&edge| {
        let seen = source.observation(edge);
        seen.regressor_dot(&trace).abs() > NEGLIGIBLE * length * seen.features.squared_norm().sqrt()
    })
}
