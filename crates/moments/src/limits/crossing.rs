//! Where an even moment loses stability.
//!
//! The solution of `X − L_α·X = α·I` has a pole there. Three solutions locate it, through
//! `X ≈ c + R/(α* − α)`, and whether each is positive keeps a bracket around it. Slow modes, which
//! stall an eigensolver, are only part of `c`.

use surestep_sa::EdgeModel;

use crate::Error;
use crate::branch::Branch;
use crate::certificate::{Certificate, certify_within, cover};
use crate::operator::MAX_ITERATIONS;
use crate::stability::Prober;

/// The relative error of an exact limit.
pub const TOLERANCE: f64 = 1e-7;
/// The share of the critical step that is covered by a proof.
pub const COVERED: f64 = 0.992;
/// The loosest accuracy of a probe.
const ROUGH: f64 = 3e-2;
/// A variable that does not move with the step, such as a velocity, can be unstable by itself. The
/// limit is 0 if every step tried is unstable, down to this share of the first.
const NEGLIGIBLE: f64 = 1e-10;
const MAX_PROBES: usize = 150;
/// A stride by more than this factor may land far past the limit, where a solve converges slowly, so it
/// gets only so many iterations.
const LEAP: f64 = 1.12;
const LEAP_ITERATIONS: usize = 60;
/// The work that may go into checking a grid of steps.
const GRID_WORK: f64 = 2e8;
const MAX_WINDOWS: usize = 20;

/// A crossing of the stability boundary, to a relative `tolerance`, searched from `start` and
/// below the step `unstable`. It need not be the first.
pub(super) fn near(
    prober: &mut Prober,
    start: f64,
    unstable: f64,
    tolerance: f64,
) -> Result<f64, Error> {
    let mut lower = 0.0;
    let mut upper = unstable;
    // Far past the limit a solve can fail. That is a reason to step back, but proves nothing.
    let mut failure: Option<(f64, bool, Error)> = None;
    let mut pole = None;
    prober.branch = Branch::default();
    let mut step = start;
    for _ in 0..MAX_PROBES {
        let guess = prober.branch.extrapolate(pole, step);
        let mut blocks = guess.unwrap_or_else(|| vec![0.0; prober.operator().size()]);
        let leap = lower > 0.0 && step > LEAP * lower;
        if leap {
            prober.solver.max_iterations = LEAP_ITERATIONS;
        }
        // Far from the pole, the fit errs by more than a rough solve does. Close to it, a solve
        // moves the pole by its accuracy times the distance.
        let near_pole = pole.filter(|pole| step >= 0.98 * pole);
        let accuracy = match near_pole {
            Some(pole) => (tolerance * (pole / (pole - step)).max(100.0)).clamp(1e-3, ROUGH),
            None => ROUGH,
        };
        prober.solver.is_near_pole = near_pole.is_some();
        let verdict = prober.probe(step, 0.0, &mut blocks, accuracy);
        prober.solver.is_near_pole = false;
        prober.solver.max_iterations = MAX_ITERATIONS;
        // The solution at an unstable step fits the same pole only if that step is close to a
        // stable one.
        let useful = matches!(verdict, Ok(stable) if stable || step < 1.02 * lower);
        match verdict {
            Ok(true) => lower = step,
            Ok(false) => upper = step,
            Err(Error::Linalg(surestep_linalg::Error::Singular)) => upper = step,
            Err(error @ (Error::Linalg(_) | Error::Rounding { .. })) => {
                failure = Some((step, leap, error))
            }
            Err(error) => return Err(error),
        }
        failure.take_if(|(step, leap, _)| *leap && *step < LEAP * lower);
        let earlier = pole;
        if useful {
            prober.branch.push(step, blocks);
        }
        let ceiling = upper.min(failure.as_ref().map_or(upper, |failure| failure.0));
        pole = (prober.branch.pole()).filter(|&pole| lower < pole && pole < upper);
        let change = match (pole, earlier) {
            (Some(new), Some(old)) if useful => (new - old).abs(),
            _ => f64::INFINITY,
        };
        match pole {
            Some(pole)
                if change < tolerance * pole && pole - lower < 0.1 * tolerance.sqrt() * pole =>
            {
                return Ok(pole);
            }
            _ if upper - lower <= tolerance * lower => return Ok(pole.unwrap_or(lower)),
            _ if !prober.proportional && upper < NEGLIGIBLE * start => return Ok(0.0),
            _ if ceiling - lower <= tolerance * lower => break,
            _ => {}
        }
        step = match pole.filter(|&pole| pole < ceiling) {
            Some(pole) => {
                let short = (0.5 * change).clamp(0.02 * (pole - lower), 0.25 * (pole - lower));
                (pole - short).min(1.6 * lower)
            }
            None if lower == 0.0 => 0.25 * ceiling,
            None => {
                // A loose search starts from a good guess, so it begins with shorter strides.
                let is_careful = tolerance > TOLERANCE && prober.branch.len() < 3;
                (0.5 * (lower + ceiling)).min(lower * if is_careful { 1.1 } else { 1.5 })
            }
        };
    }
    Err(failure.map_or(Error::NoCrossing { lower, upper }, |failure| failure.2))
}

/// The first crossing, and what `proof` makes of the steps below it.
///
/// `proof` is given a step, and fails with [`Error::Unstable`] if it meets an earlier crossing.
fn first<T>(
    prober: &mut Prober,
    mut limit: f64,
    mut proof: impl FnMut(&mut Prober, f64) -> Result<T, Error>,
) -> Result<(f64, Result<T, Error>), Error> {
    for _ in 0..MAX_WINDOWS {
        match proof(prober, COVERED * limit) {
            Err(Error::Unstable { step }) => limit = near(prober, 0.5 * step, step, TOLERANCE)?,
            outcome => return Ok((limit, outcome)),
        }
    }
    Err(Error::NoCrossing {
        lower: 0.0,
        upper: limit,
    })
}

/// The first crossing among those that a grid of steps finds, for where there is no proof.
pub(super) fn first_on_grid(prober: &mut Prober, limit: f64) -> Result<f64, Error> {
    if limit == 0.0 {
        return Ok(0.0);
    }
    let scan = |prober: &mut Prober, top: f64| {
        let points = (GRID_WORK / prober.solver.usual_work()).clamp(5.0, 40.0) as i32;
        let tiny = (0..points / 8).rev().map(|k| 0.25f64.powi(k + 3));
        let shares = tiny.chain((1..=points).map(|k| (f64::from(k) - 0.5) / f64::from(points)));
        let mut blocks = vec![0.0; prober.operator().size()];
        for step in shares.map(|share| share * top) {
            if !prober.probe(step, 0.0, &mut blocks, 0.05)? {
                return Err(Error::Unstable { step });
            }
        }
        Ok(())
    };
    let (limit, outcome) = first(prober, limit, scan)?;
    outcome.map(|()| limit)
}

/// The mean-square limit, and how far the proof that it is the first crossing got.
pub struct MeanSquare {
    /// The first crossing, to a relative [`TOLERANCE`].
    pub limit: f64,
    /// The certificate, if it was asked for and found.
    pub certificate: Option<Certificate>,
    /// Why the proof that was asked for is missing.
    pub gap: Option<Error>,
}

/// [`mean_square`](super::mean_square) within the budget of a `prober` of that moment, for a model
/// with no obstacle. If the budget ends during the proof, a grid of steps is checked instead.
pub fn mean_square_with(
    model: &EdgeModel,
    prober: &mut Prober,
    certify: bool,
) -> Result<MeanSquare, Error> {
    let some = near(prober, 0.5 * prober.scale, f64::INFINITY, TOLERANCE)?;
    let prove = |prober: &mut Prober, top: f64| {
        if certify {
            certify_within(model, prober, top).map(Some)
        } else if prober.operator().states() == 1 {
            // With independent data L_α − I is α times a linear function of α: one crossing.
            Ok(None)
        } else {
            cover(model, prober, top, top / COVERED).map(|()| None)
        }
    };
    let (limit, certificate, gap) = match model.is_proportional() {
        false => (
            first_on_grid(prober, some)?,
            None,
            certify.then_some(Error::NotProportional),
        ),
        true => match first(prober, some, prove)? {
            (limit, Ok(certificate)) => (limit, certificate, None),
            (limit, Err(gap)) => {
                prober.solver.extend_budget(40.0 * prober.usual_work());
                (first_on_grid(prober, limit)?, None, Some(gap))
            }
        },
    };
    Ok(MeanSquare {
        limit,
        certificate,
        gap,
    })
}
