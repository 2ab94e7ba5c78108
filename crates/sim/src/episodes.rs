//! Where a replica's episodes end. Every kernel draws the same path, so a walker can look ahead on it.

use surestep_draws::{Transitions, Walker};
use surestep_kernels::Plan;
use surestep_markov::Target;
use surestep_sa::Source;
use surestep_sa::source::StartedChain;

/// The steps that a scout draws at a time.
const AHEAD: usize = 64;

/// The mean number of steps in an episode, if the data are a finite chain whose episodes keep ending.
pub fn episode_length(source: &Source) -> Option<f64> {
    let Source::RankOne(data) = source.data() else {
        return None;
    };
    let chain = data.chain();
    let ends = (0..data.edge_count()).filter(|&edge| ends_episode(chain, edge));
    let share: f64 = ends.map(|edge| chain.edge_share(edge)).sum();
    (share > 0.0).then(|| share.recip())
}

fn ends_episode(chain: &StartedChain, edge: usize) -> bool {
    matches!(chain.kernel().edges()[edge].to, Target::Restart(_))
}

/// The tables that all scouts on a chain share.
pub(crate) struct Episodes<'a> {
    transitions: Transitions<'a>,
    /// By outcome, whether the step ends an episode.
    ends: Vec<bool>,
}

impl<'a> Episodes<'a> {
    pub(crate) fn new(chain: &'a StartedChain) -> Self {
        let transitions = Transitions::new(chain);
        let ends = transitions.by_outcome(|edge| ends_episode(chain, edge));
        Self { transitions, ends }
    }

    /// Gives the steps in each next number of a replica's episodes.
    pub(crate) fn scout(&self, plan: Plan<'_>, replica: usize) -> impl FnMut(u64) -> u64 + use<'_> {
        let replicas = replica..replica + 1;
        let mut walker = Walker::new(&self.transitions, plan.instructions, plan.seed, replicas);
        let mut seen = 0;
        move |mut episodes| {
            let first = seen;
            while episodes > 0 {
                if seen % AHEAD == 0 {
                    walker.walk(AHEAD);
                }
                episodes -= u64::from(*walker.look_up(&self.ends, 0, 1).get(seen % AHEAD, 0));
                seen += 1;
            }
            (seen - first) as u64
        }
    }
}
