//! The search for a witness. Nothing here is trusted: every piece goes through the checker.

use surestep_linalg::{
    LyapunovSolver, MatMut, combine, identity, least_real_part, norm, symmetric_part,
};
use surestep_markov::PoissonSolver;
use surestep_sa::{EdgeModel, Row};

use super::check::Checker;
use super::constants::Certificate;
use super::witness::Knot;
use crate::branch::{Branch, Solution};
use crate::error::{Error, Flaw};
use crate::stability::Prober;

/// The residual allowed in a knot, as a share of its margin: at first, and once four pieces that end
/// at it have failed.
const ACCURACIES: [f64; 2] = [0.25, 0.01];
/// A piece this much shorter than the whole is lost in rounding.
const SHORTEST_PIECE: f64 = 1e-9;
const MAX_KNOTS: usize = 5000;
/// The work of checking the pieces at one knot, in applications of the operator.
const CHECKING: f64 = 12.0;
const RATES_TRIED: usize = 5;

/// Proves that every step up to `step` is stable, from the solutions that found the crossing at
/// `pole`.
///
/// [`Error::Unstable`] holds a step that is not.
pub(crate) fn cover(
    model: &EdgeModel,
    prober: &mut Prober,
    step: f64,
    pole: f64,
) -> Result<(), Error> {
    let branch = std::mem::take(&mut prober.branch);
    let first = origin(model, prober, 0.0)?;
    let at_zero = Solution {
        step: 0.0,
        blocks: first.matrices.clone(),
    };
    let checker = Checker::new(model, prober.operator().clone(), 0.0, first)?;
    let mut knot = |step: f64, accuracy: f64, _: [&Knot; 2]| {
        let start = branch.interpolate(&at_zero, pole, step);
        let mut knot = solved(prober, step, 0.0, start, accuracy)?;
        // Without its pole a knot is nearly linear in the step, so pieces are longer.
        let scale = 1.0 - step / pole;
        knot.matrices.iter_mut().for_each(|entry| *entry *= scale);
        Ok(knot)
    };
    verify(checker, step, &mut knot, &mut |_| ()).map(drop)
}

/// Finds a rate and a witness for it. `visit` sees each accepted knot.
pub(super) fn certify_with(
    model: &EdgeModel,
    prober: &mut Prober,
    step: f64,
    visit: &mut dyn FnMut(&Knot),
) -> Result<Certificate, Error> {
    // The solutions that found the crossing are large, and belong to the rate 0.
    prober.branch = Branch::default();
    let mut slowest = step;
    let mut rate = 2.0 * least_real_part(model.mean())?;
    for _ in 0..RATES_TRIED {
        rate = 0.5 * rate.min(prober.decay_rate(slowest)?);
        let first = origin(model, prober, rate)?;
        let checker = Checker::new(model, prober.operator().clone(), rate, first)?;
        let mut knot = |step: f64, accuracy: f64, ends: [&Knot; 2]| {
            solved(prober, step, rate, middle(ends), accuracy)
        };
        match verify(checker, step, &mut knot, visit) {
            Err(Error::Unstable { step }) => slowest = step,
            outcome => return outcome?.finish(),
        }
    }
    Err(Flaw::Knot { step: slowest }.into())
}

/// Makes the knot at a step, to an accuracy, given the ends of a piece that it lies on.
type KnotMaker<'a> = dyn FnMut(f64, f64, [&Knot; 2]) -> Result<Knot, Error> + 'a;

/// Takes the checker up to `step`, and halves each piece until it is accepted.
fn verify<'a>(
    mut checker: Checker<'a>,
    step: f64,
    knot: &mut KnotMaker<'_>,
    visit: &mut dyn FnMut(&Knot),
) -> Result<Checker<'a>, Error> {
    visit(&checker.last);
    let mut pending = vec![(knot(step, ACCURACIES[0], [&checker.last; 2])?, 0)];
    let mut knots = 0;
    let mut longest = f64::INFINITY;
    while let Some((mut next, mut failures)) = pending.pop() {
        let from = checker.last.step;
        let to = next.step;
        if to - from < longest {
            if checker.check_piece(&next).is_ok() {
                visit(&next);
                checker.accept(next)?;
                // Pieces change their length gradually, so a much longer one is not worth a check.
                longest = 3.0 * (to - from);
                continue;
            }
            failures += 1;
            if failures == 4 {
                next = knot(to, ACCURACIES[1], [&next; 2])?;
            }
        }
        knots += 1;
        if to - from < SHORTEST_PIECE * step || knots > MAX_KNOTS {
            return Err(Flaw::Piece { from, to }.into());
        }
        let middle = knot(0.5 * (from + to), ACCURACIES[0], [&checker.last, &next])?;
        pending.extend([(next, failures), (middle, 0)]);
    }
    Ok(checker)
}

/// A guess at the middle of a piece. Towards the limit the knots grow like a pole, so their
/// reciprocals are what is linear.
fn middle([low, high]: [&Knot; 2]) -> Vec<f64> {
    let share = norm(&low.matrices) / (norm(&low.matrices) + norm(&high.matrices));
    let pairs = low.matrices.iter().zip(&high.matrices);
    pairs
        .map(|(low, high)| low + share * (high - low))
        .collect()
}

fn solved(
    prober: &mut Prober,
    step: f64,
    rate: f64,
    mut matrices: Vec<f64>,
    accuracy: f64,
) -> Result<Knot, Error> {
    prober.solver.charge(CHECKING)?;
    if prober.probe(step, rate, &mut matrices, accuracy)? {
        Ok(Knot { step, matrices })
    } else {
        Err(Error::Unstable { step })
    }
}

/// The limit of the knots as `α → 0`: the `Q` of (7) for `A − (r/2)·I`, and at a transient state a
/// multiple of the mean time to the closed class.
fn origin(model: &EdgeModel, prober: &Prober, rate: f64) -> Result<Knot, Error> {
    let d = model.dimension();
    let leading = model.recurrent_dimension();
    let unit = identity(leading);
    let shifted = combine(1.0, model.mean(), -0.5 * rate, unit.as_ref());
    let q = LyapunovSolver::new(shifted.as_ref())?.solve_checked(unit.as_ref())?;
    let mut block = vec![0.0; d * d];
    let whole = MatMut::from_column_major_slice_mut(&mut block, d, d);
    whole
        .get_mut(..leading, ..leading)
        .copy_from(symmetric_part(q.as_ref()));
    let mut matrices = block.repeat(prober.operator().states());
    let unit = prober.operator().packing.unit();
    for (block, time) in matrices.chunks_exact_mut(d * d).zip(times_to_recur(model)?) {
        Row::Dense(&unit).add_to(prober.scale * time, block);
    }
    Ok(Knot {
        step: 0.0,
        matrices,
    })
}

/// The mean number of steps from each state to the closed class.
pub(super) fn times_to_recur(model: &EdgeModel) -> Result<Vec<f64>, Error> {
    let chain = model.chain();
    let mut times: Vec<f64> = chain.recurrent().iter().map(|&is| f64::from(!is)).collect();
    if times.contains(&1.0) {
        let solved = PoissonSolver::new(chain.kernel(), chain.stationary())?.solve(&times);
        for (transient, time) in times.iter_mut().zip(solved) {
            *transient *= time;
        }
    }
    Ok(times)
}
