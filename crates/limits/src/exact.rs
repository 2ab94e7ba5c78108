//! The exact solvers of a finite chain, each started only if it fits the budget.

use std::borrow::Cow;

use surestep_moments::certificate::certify_within;
use surestep_moments::limits::{self as solvers, Blocks, COVERED, MeanProber, Prober, TOLERANCE};
use surestep_moments::operator::{Cost, Moment};
use surestep_sa::{EdgeModel, Lsa};

use crate::budget::{Budget, MEMORY};
use crate::search::{Search, Verdict};
use crate::{Bracket, Cause, Note, Stable, Unstable};

/// The solves that a crossing and a grid of steps below it take. A proof takes twice as many.
const SOLVES: f64 = 25.0;
/// The solves that are worth starting on, to check an estimate.
const FEWEST_SOLVES: f64 = 3.0;
/// The sets of moments, each with a block for every state, that the search and the checker hold beside
/// those of the solver.
const MOMENT_SETS: f64 = 20.0;
/// The share of a budget that a solver may use up. If it fails, the rest goes to an estimate.
const SHARE: f64 = 0.8;

/// The model for exact analysis, if anything could be solved on it.
pub(crate) fn model(lsa: &Lsa, budget: &Budget) -> Result<EdgeModel, Cause> {
    let data = lsa.source().data();
    let chain = data.finite_chain().ok_or(Cause::NotFinite)?;
    let states = chain.visited_states() as f64;
    let d = lsa.span().dimension() as f64;
    let degree = chain.kernel().edges().len() as f64 / chain.kernel().states() as f64;
    let state_bytes = 16.0 * (degree + 1.0) * (d + 8.0);
    let state_work = degree * (2000.0 + 20.0 * d);
    budget.afford(0.1, states * state_work, states * state_bytes)?;
    // List no more windows of a trace than the budget could solve the second moments for.
    let windows = budget.left() / (SOLVES * 20.0 * degree * (3.0 * d * d + 200.0));
    let model = lsa.edge_model(windows.min(MEMORY / state_bytes).max(states) as usize)?;
    budget.spend(model.chain().kernel().states() as f64 * state_work);
    Ok(model)
}

/// Runs `solve` with a solver, if about that many `solves` fit in the budget. If it fails, the steps
/// that it did solve for are joined to what is `known`.
fn with_prober<T>(
    model: &EdgeModel,
    moment: Moment,
    solves: f64,
    known: &mut Bracket,
    budget: &Budget,
    solve: impl FnOnce(&mut Prober) -> Result<T, surestep_moments::Error>,
) -> Result<T, Cause> {
    let cost = Cost::of(model, moment);
    let bytes = cost.solve_bytes + MOMENT_SETS * cost.moment_bytes;
    budget.afford(SHARE, least_work(&cost, solves), bytes)?;
    let before = budget.spent();
    let watch = |spent: f64| {
        budget.spend(before + spent - budget.spent());
        budget.left() > 0.0
    };
    let mut prober = Prober::new(model, moment, SHARE * budget.left())?.watched_by(&watch);
    // How many states close a cycle is only known once the solver is built.
    budget.afford(SHARE, cost.setup + solves * prober.usual_work(), bytes)?;
    let found = solve(&mut prober);
    if found.is_err() {
        *known = known.join(seen_by(&prober));
    }
    Ok(found?)
}

fn least_work(cost: &Cost, solves: f64) -> f64 {
    cost.setup + solves * 10.0 * cost.apply
}

fn seen_by(prober: &Prober) -> Bracket {
    let steps = |wanted: bool| {
        prober
            .verdicts()
            .iter()
            .filter(move |seen| seen.1 == wanted)
            .map(|seen| seen.0)
    };
    let unstable = steps(false).fold(f64::INFINITY, f64::min);
    let stable = steps(true)
        .filter(|&step| step < unstable)
        .fold(0.0, f64::max);
    Bracket::stable(stable, Stable::SingleSolve).join(Bracket::unstable(unstable, Unstable::Solved))
}

/// The least limit that `solve` finds over the blocks of a model. If it fails on one, what it has seen
/// of the model is joined to what is `known`.
fn least_of_blocks(
    blocks: &[Cow<'_, EdgeModel>],
    moment: Moment,
    known: &mut Bracket,
    budget: &Budget,
    solve: impl Fn(&EdgeModel, &mut Prober) -> Result<f64, surestep_moments::Error>,
) -> Result<f64, Cause> {
    let work = |block: &Cow<'_, EdgeModel>| least_work(&Cost::of(block, moment), SOLVES);
    budget.afford(SHARE, blocks.iter().map(work).sum(), 0.0)?;
    let mut least = f64::INFINITY;
    for block in blocks {
        let mut seen = Bracket::UNKNOWN;
        let found = with_prober(block, moment, SOLVES, &mut seen, budget, |prober| {
            solve(block, prober)
        });
        // One block can show that the model is unstable, but not that it is stable.
        let seen = if blocks.len() == 1 {
            seen
        } else {
            seen.as_ceiling()
        };
        let earlier = Bracket::solved(least, TOLERANCE).as_ceiling();
        least = least.min(found.inspect_err(|_| *known = known.join(seen).join(earlier))?);
    }
    Ok(least)
}

/// The mean-square limit, and a remark on its proof.
pub(crate) fn mean_square(
    model: &EdgeModel,
    certify: bool,
    known: &mut Bracket,
    budget: &Budget,
) -> Result<(Bracket, Option<Note>), Cause> {
    let blocks = Blocks::of(model);
    let (limit, proof) = if blocks.is_unchanged() {
        let found = with_prober(model, Moment::Second, SOLVES, known, budget, |prober| {
            solvers::mean_square_with(model, prober, certify)
        })?;
        let gap = found.gap.map(|gap| Err(gap.into()));
        (found.limit, found.certificate.map(Ok).or(gap))
    } else {
        let limit = least_of_blocks(
            &blocks.apart()?,
            Moment::Second,
            known,
            budget,
            |block, prober| Ok(solvers::mean_square_with(block, prober, false)?.limit),
        )?;
        // The constants of a certificate are about the model as it is.
        let prove = || {
            model.is_proportional().then_some(()).ok_or(Cause::Rule)?;
            with_prober(
                model,
                Moment::Second,
                SOLVES,
                &mut Bracket::default(),
                budget,
                |prober| certify_within(model, prober, COVERED * limit),
            )
        };
        (limit, certify.then(prove))
    };
    let solved = Bracket::solved(limit, TOLERANCE);
    let certificate = match proof {
        Some(Ok(certificate)) => certificate,
        Some(Err(cause)) => return Ok((solved, Some(Note::NotProved(cause)))),
        None => return Ok((solved, None)),
    };
    let proved = Bracket {
        certificate: Some(certificate),
        estimate: solved.estimate,
        upper: solved.upper,
        ..Bracket::stable(certificate.step(), Stable::Certificate)
    };
    let frozen = model.reads_frozen_directions();
    Ok((proved, frozen.then_some(Note::FrozenDirections)))
}

/// Whether a few solves of the mean square could fit in the budget.
pub(crate) fn can_check(model: &EdgeModel, budget: &Budget) -> bool {
    let cost = Cost::of(model, Moment::Second);
    let work = cost.setup + FEWEST_SOLVES * cost.solve;
    budget.afford(0.6, work, cost.solve_bytes).is_ok()
}

/// Checks an estimate of the mean-square limit with as many single solves as the budget allows.
pub(crate) fn single_solves(model: &EdgeModel, estimate: f64, budget: &Budget) -> Bracket {
    let search = Search {
        start: 0.92 * estimate,
        stride: 1.12,
        resolution: 1.02,
    };
    let Ok(model) = Blocks::of(model).together() else {
        return Bracket::UNKNOWN;
    };
    let mut known = Bracket::UNKNOWN;
    let found = with_prober(
        &model,
        Moment::Second,
        FEWEST_SOLVES,
        &mut known,
        budget,
        |prober| {
            let middle = search
                .run(|step| verdict(prober.is_stable(step).map(|stable| !stable)))
                .middle();
            let seen = seen_by(prober);
            // If the solves contradict the estimate, the midpoint of their bracket replaces it.
            let middle = middle.filter(|_| !seen.holds(estimate));
            Ok(seen.join(middle.map_or(Bracket::UNKNOWN, Bracket::estimated)))
        },
    );
    found.unwrap_or(known)
}

fn verdict(grows: Result<bool, surestep_moments::Error>) -> Verdict {
    match grows {
        Ok(grows) => Verdict::unstable_if(grows),
        Err(surestep_moments::Error::Linalg(_) | surestep_moments::Error::Rounding { .. }) => {
            Verdict::Unknown
        }
        Err(_) => Verdict::Spent,
    }
}

/// The fourth-moment limit, which lies below the step `unstable`.
pub(crate) fn fourth_moment(
    model: &EdgeModel,
    unstable: f64,
    known: &mut Bracket,
    budget: &Budget,
) -> Result<Bracket, Cause> {
    let blocks = Blocks::of(model).apart()?;
    let value = least_of_blocks(&blocks, Moment::Fourth, known, budget, |_, prober| {
        solvers::fourth_moment_with(prober, unstable)
    })?;
    Ok(Bracket::solved(value, TOLERANCE))
}

/// The limit of the mean, scanned upwards from the step `stable`.
pub(crate) fn mean(model: &EdgeModel, stable: f64, budget: &Budget) -> Result<Bracket, Cause> {
    let (work, bytes) = MeanProber::cost(model);
    budget.afford(0.6, 6.0 * work, bytes)?;
    let model = Blocks::of(model).together()?;
    let mut prober = MeanProber::new(&model, 0.6 * budget.left());
    let found = prober.first_crossing(stable);
    budget.spend(prober.spent());
    Ok(Bracket::solved(found?, TOLERANCE))
}

/// A step above `stable` at which the mean diverges, as low as the budget can find one.
pub(crate) fn mean_at_most(
    model: &EdgeModel,
    stable: f64,
    budget: &Budget,
) -> Result<Bracket, Cause> {
    let (work, bytes) = MeanProber::cost(model);
    budget.afford(1.0, work, bytes)?;
    let model = Blocks::of(model).together()?;
    let mut prober = MeanProber::new(&model, budget.left());
    let search = Search {
        start: 1.5 * stable,
        stride: 1.5,
        resolution: 1.005,
    };
    let mut found = search.run(|step| verdict(prober.evidently_grows(step)));
    // Slower growth takes longer to show, and is looked for as long as that lowers the step.
    while prober.look_longer() {
        let below = Search {
            start: found.stable,
            stride: 1.01,
            ..search
        };
        let lower = below.run(|step| match step <= found.stable {
            true => verdict(prober.evidently_grows(step)),
            false => Verdict::Spent,
        });
        if lower.unstable.is_infinite() {
            break;
        }
        found = lower;
    }
    budget.spend(prober.spent());
    let value = found.middle().map_or(Bracket::UNKNOWN, Bracket::estimated);
    Ok(Bracket::unstable(found.unstable, Unstable::Solved).join(value))
}
