//! Cycles as witnesses. If one lap has the probability `p` and the product `M`, then the runs that
//! keep to the cycle make the moment of power `k` grow once `p·ρ(M)^k > 1`.

use surestep_particles::{Link, Subchain};
use surestep_sa::Source;

use crate::budget::Budget;
use crate::graph::{self, Arc, NEGLIGIBLE};
use crate::lap::Lap;
use crate::search::{Search, Verdict};
use crate::sizes::{largest_entry, state_size, update_work};
use crate::{Bracket, Unstable};

const PASSES: usize = 30;
/// The most cycles that are tried of each kind.
const CANDIDATES: usize = 24;
/// The work of weighing a link and of the passes over it, in all probes together.
pub(crate) const LINK_WORK: f64 = 4000.0;

/// The least step at which one of the most promising cycles of `subchain` makes the moment grow.
pub(crate) fn witness(
    source: &Source,
    subchain: &Subchain,
    power: f64,
    budget: &Budget,
) -> Bracket {
    let links = subchain.links();
    let gains: Vec<f64> = links
        .iter()
        .map(|link| gain(source.data(), subchain, link))
        .collect();
    let start = gains
        .iter()
        .fold(0.0, |most, gain| gain.abs().max(most))
        .recip();
    budget.spend(links.len() as f64 * (LINK_WORK + update_work(source)));

    // To propose cycles, each update is taken for the number 1 − α·gain.
    let mut candidates: Vec<Vec<usize>> = Vec::new();
    let proposing = Search {
        start: 4.0 * start,
        stride: 2.0,
        resolution: 1.05,
    };
    proposing.run(|step| {
        let arc = |(link, gain): (&Link, &f64)| Arc {
            from: link.from,
            to: link.to,
            weight: link.ln_probability + power * (1.0 - step * gain).abs().ln(),
        };
        let arcs: Vec<Arc> = links.iter().zip(&gains).map(arc).collect();
        let mut is_found = false;
        graph::heaviest_paths(subchain.nodes(), &arcs, PASSES, |cycle| {
            candidates.retain(|known| *known != cycle);
            candidates.insert(0, cycle);
            is_found = true;
            true
        });
        Verdict::unstable_if(is_found)
    });
    // The cycle at the least step comes first, and then the longest, in case the budget ends there.
    if let Some(longest) = (1..candidates.len()).max_by_key(|&place| candidates[place].len()) {
        candidates.swap(1, longest);
    }
    candidates.truncate(CANDIDATES);
    let stay_step = |&link: &usize| {
        ((-links[link].ln_probability / power).exp() + gains[link].signum()) / gains[link].abs()
    };
    let mut stays: Vec<usize> = (0..links.len())
        .filter(|&i| links[i].from == links[i].to)
        .collect();
    stays.sort_by(|a, b| stay_step(a).total_cmp(&stay_step(b)));
    let stays = stays.into_iter().take(CANDIDATES).map(|link| vec![link]);

    let reserve = 0.65 * budget.left();
    let mut least = f64::INFINITY;
    for cycle in stays.chain(candidates) {
        let lap: Vec<Link> = cycle.iter().map(|&link| links[link]).collect();
        let search = Search {
            start: if least.is_finite() {
                0.999 * least
            } else {
                2.0 * start
            },
            stride: 1.2,
            resolution: 1.001,
        };
        let found = search.run(|step| {
            if step > least || budget.left() <= reserve {
                return Verdict::Spent;
            }
            grows(source, &lap, power, step, budget)
        });
        least = least.min(found.unstable);
    }
    Bracket::unstable(least, Unstable::Cycle)
}

/// The non-zero eigenvalue of a link's `Ā`, if the trace held only this link's features. A full
/// matrix may have any eigenvalues, so it counts as one that pushes the error outwards.
fn gain(source: &Source, subchain: &Subchain, link: &Link) -> f64 {
    match (source, link.edge) {
        (Source::RankOne(source), Some(edge)) => {
            let seen = source.observation(edge);
            let mut overlap = 0.0;
            if let Some(next) = seen.next_features {
                overlap = seen
                    .features
                    .dot(&next.to_vec(source.features().dimension()));
            }
            let own = seen.features.squared_norm() - seen.discount * overlap;
            seen.weight * own / (1.0 - source.trace().decay()).max(0.1)
        }
        (Source::Dense(source), Some(_)) => {
            -largest_entry(&source.matrices()[subchain.states()[link.from]])
        }
        _ => 0.0,
    }
}

/// Whether `p·ρ(M)^power > 1` for one lap along the `links`, with the memory in its steady state.
fn grows(source: &Source, links: &[Link], power: f64, step: f64, budget: &Budget) -> Verdict {
    let edges: Vec<usize> = links.iter().filter_map(|link| link.edge).collect();
    // Each step carries its share of the probability.
    let ln_probability: f64 = links.iter().map(|link| link.ln_probability).sum();
    let damping = (ln_probability / power / edges.len() as f64).exp();
    let Some(mut lap) = Lap::new(source, &edges, damping) else {
        return Verdict::Spent;
    };
    // The rarer a lap is, the more steeply its growth depends on the step.
    let tolerance = (-1e-5 * ln_probability).clamp(0.1 * NEGLIGIBLE, 1e-2);
    let verdict = match lap.settle(step) {
        true => lap.outgrows(step, tolerance),
        false => Verdict::Spent,
    };
    let step_work = update_work(source) + 2.0 * source.dimension() as f64;
    let copies = (lap.steps / lap.len().clamp(1, 8)) as f64 * state_size(source);
    budget.spend(2e4 + lap.steps as f64 * step_work + copies);
    verdict
}
