//! The search for a witness. Nothing here is trusted: every piece goes through the checker.

use surestep_linalg::{
    LyapunovSolver, MatMut, combine, identity, least_real_part, norm, symmetric_part,
};
use surestep_markov::PoissonSolver;
use surestep_sa::{EdgeModel, Row};

use super::check::Checker;
use super::{Certificate, Flaw, Knot};
use crate::Error;
use crate::stability::Prober;

/// The residual allowed in a knot, as a share of its margin.
const ACCURACY: f64 = 0.4;
/// A piece this much shorter than the whole is lost in rounding.
const SHORTEST_PIECE: f64 = 1e-9;
const MAX_KNOTS: usize = 5000;
const RATES_TRIED: usize = 5;

/// Proves that every step up to `step` is stable. `visit` sees the step of each accepted knot.
///
/// [`Error::Unstable`] holds a step that is not.
pub(crate) fn cover(
    model: &EdgeModel,
    prober: &mut Prober,
    step: f64,
    visit: &mut dyn FnMut(f64, &[f64]),
) -> Result<(), Error> {
    verified_knots(model, prober, step, 0.0, visit).map(drop)
}

/// Finds a rate and a witness for it. `visit` sees each accepted knot.
pub(crate) fn certify_with(
    model: &EdgeModel,
    prober: &mut Prober,
    step: f64,
    visit: &mut dyn FnMut(f64, &[f64]),
) -> Result<Certificate, Error> {
    let mut slowest = step;
    let mut rate = 2.0 * least_real_part(model.mean())?;
    for _ in 0..RATES_TRIED {
        rate = 0.5 * rate.min(prober.decay_rate(slowest)?);
        match verified_knots(model, prober, step, rate, visit) {
            Err(Error::Unstable { step }) => slowest = step,
            outcome => return outcome?.finish(),
        }
    }
    Err(Flaw::Knot { step: slowest }.into())
}

/// Halves each piece until the checker accepts it.
fn verified_knots<'a>(
    model: &'a EdgeModel,
    prober: &mut Prober,
    step: f64,
    rate: f64,
    visit: &mut dyn FnMut(f64, &[f64]),
) -> Result<Checker<'a>, Error> {
    let origin = origin(model, prober, rate)?;
    visit(0.0, &origin.matrices);
    let mut pending = vec![solved(prober, step, rate, origin.matrices.clone())?];
    let mut checker = Checker::new(model, prober.operator().clone(), rate, origin)?;
    let (mut knots, mut accepted) = (0, f64::INFINITY);
    while let Some(next) = pending.pop() {
        let (from, to) = (checker.last().step, next.step);
        // Pieces change their length gradually, so a much longer one is not worth a check.
        if to - from < 3.0 * accepted && checker.check_piece(&next).is_ok() {
            visit(to, &next.matrices);
            checker.accept(next)?;
            accepted = to - from;
            continue;
        }
        knots += 1;
        if to - from < SHORTEST_PIECE * step || knots > MAX_KNOTS {
            return Err(Flaw::Piece { from, to }.into());
        }
        let last = checker.last();
        // Towards the limit the knots grow like a pole, so their reciprocals are what is linear.
        let share = norm(&last.matrices) / (norm(&last.matrices) + norm(&next.matrices));
        let start = last
            .matrices
            .iter()
            .zip(&next.matrices)
            .map(|(low, high)| low + share * (high - low))
            .collect();
        let middle = solved(prober, 0.5 * (last.step + next.step), rate, start)?;
        pending.extend([next, middle]);
    }
    Ok(checker)
}

fn solved(
    prober: &mut Prober,
    step: f64,
    rate: f64,
    mut matrices: Vec<f64>,
) -> Result<Knot, Error> {
    if prober.probe(step, rate, &mut matrices, ACCURACY)? {
        Ok(Knot { step, matrices })
    } else {
        Err(Error::Unstable { step })
    }
}

/// The limit of the knots as `α → 0`: the `Q` of (7) for `A − (r/2)·I`, and at a transient state a
/// multiple of the mean time to the closed class.
fn origin(model: &EdgeModel, prober: &Prober, rate: f64) -> Result<Knot, Error> {
    let (d, leading) = (model.dimension(), model.recurrent_dimension());
    let unit = identity(leading);
    let shifted = combine(1.0, model.mean(), -0.5 * rate, unit.as_ref());
    let q = LyapunovSolver::new(shifted.as_ref())?.solve_checked(unit.as_ref())?;
    let mut block = vec![0.0; d * d];
    let whole = MatMut::from_column_major_slice_mut(&mut block, d, d);
    whole
        .get_mut(..leading, ..leading)
        .copy_from(symmetric_part(q.as_ref()));
    let mut matrices = block.repeat(prober.operator().states());
    let unit = prober.operator().layout().unit();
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
    let transient: Vec<f64> = chain
        .recurrent()
        .iter()
        .map(|&recurrent| f64::from(!recurrent))
        .collect();
    if !transient.contains(&1.0) {
        return Ok(transient);
    }
    let times = PoissonSolver::new(chain.kernel(), chain.stationary())?.solve(&transient);
    Ok(times
        .iter()
        .zip(transient)
        .map(|(time, transient)| time * transient)
        .collect())
}
