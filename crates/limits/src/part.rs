//! An upper end from a few states, by an exact solve on a chain that is stopped once it leaves
//! them.

use surestep_linalg::{identity, scaled};
use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_sa::source::{DenseChain, RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{Lsa, Source};

use crate::budget::Budget;
use crate::sizes::update_work;
use crate::{Bracket, Unstable, exact};

/// The links of the part that is tried.
pub(crate) const LINKS: f64 = 20.0;
/// The stopped chain rests in a state whose update is stable up to this many times the known upper end.
const FAR: f64 = 10.0;

/// The mean-square limit of the stopped chain, if it is below the step `unstable`.
pub(crate) fn witness(
    source: &Source,
    states: &[usize],
    unstable: f64,
    budget: &Budget,
) -> Option<Bracket> {
    let d = source.dimension() as f64;
    let building = 30.0 * d.powi(3) + LINKS * d * update_work(source);
    let allowance = 0.1 * budget.left();
    budget.afford(0.05, building, 0.0).ok()?;
    let lsa = stopped(source, states, 2.0 / (FAR * unstable))?;
    let own = Budget::new(allowance, None, &|_| ());
    let found = exact::model(&lsa, &own)
        .and_then(|model| exact::mean_square(&model, false, &mut Bracket::default(), &own));
    budget.spend(building + own.spent());
    let step = found.ok()?.0.upper_step();
    (step < unstable).then(|| Bracket::unstable(step, Unstable::Part))
}

/// The chain on `states`, from which every exit leads to one last state with an update of this `size`.
fn stopped(source: &Source, states: &[usize], size: f64) -> Option<Lsa> {
    let kernel = source.finite_chain()?.kernel();
    let last = states.len();
    let place = |state: usize| states.binary_search(&state).unwrap_or(last);
    let law = |law: &Distribution| {
        Distribution::new(law.iter().map(|(state, share)| (place(state), share))).ok()
    };
    let mut restarts: Vec<Distribution> =
        kernel.restarts().iter().map(law).collect::<Option<_>>()?;
    restarts.push(Distribution::point(last));
    let exit = Target::Restart(restarts.len() - 1);
    let kept = || {
        states
            .iter()
            .flat_map(|&state| kernel.edges_from(state))
            .map(|&edge| edge as usize)
    };
    let moved = |edge: Edge| Edge {
        from: place(edge.from),
        to: match edge.to {
            Target::State(state) if place(state) == last => exit,
            Target::State(state) => Target::State(place(state)),
            restart => restart,
        },
        ..edge
    };
    let mut edges: Vec<Edge> = kept().map(|edge| moved(kernel.edges()[edge])).collect();
    edges.push(Edge {
        from: last,
        to: exit,
        probability: 1.0,
    });
    let kernel = FiniteChain::new(last + 1, edges, restarts).ok()?;
    let chain = StartedChain::new(kernel, Some(Distribution::uniform(last + 1))).ok()?;
    let source: Source = match source {
        Source::Dense(source) => {
            let d = source.vectors()[0].len();
            let matrices = states.iter().map(|&state| source.matrices()[state].clone());
            let matrices = matrices
                .chain([scaled(size, identity(d).as_ref())])
                .collect();
            DenseChain::new(chain, matrices, vec![vec![0.0; d]; last + 1])
                .ok()?
                .into()
        }
        Source::RankOne(source) => {
            let mut data: Vec<RankOneEdge> = kept().map(|edge| source.edges()[edge]).collect();
            let first = *data.first()?;
            let weight = size / source.features().row(first.row as usize).squared_norm();
            data.push(RankOneEdge {
                next_row: None,
                weight,
                ..first
            });
            let features = source.features().clone();
            RankOneChain::new(chain, data, features, source.discount(), source.trace())
                .ok()?
                .into()
        }
        _ => return None,
    };
    Lsa::finite(source, None).ok()
}
