//! Critical steps: the first constant step at which the error stops being stable, in each sense.
//!
//! `fourth_moment ≤ mean_square ≤ mean`, and `mean_square ≤ almost_sure`. The stable steps need not
//! form an interval, and a later crossing is not safe, so each limit is the *first*.
//!
//! These functions are exact, take an [`EdgeModel`], and run for as long as it needs. They return 0 where there is
//! an [`Obstacle`]. To keep to a budget instead, use a [`Prober`] or a [`MeanProber`] on the
//! model's [`Blocks`].

mod blocks;
mod crossing;
pub mod independent;
mod mean;
mod radius;
mod renewal;

use surestep_sa::EdgeModel;
use surestep_sa::check::check_positive;

pub use self::blocks::Blocks;
pub use self::crossing::{COVERED, MeanSquare, TOLERANCE, mean_square_with};
pub use self::mean::MeanProber;
use crate::Error;
use crate::error::check_proportional;
pub use crate::obstacle::Obstacle;
use crate::operator::Moment;
pub use crate::operator::WORK_PER_SECOND;
pub use crate::stability::Prober;

fn unless_blocked(
    model: &EdgeModel,
    limit: impl FnOnce() -> Result<f64, Error>,
) -> Result<f64, Error> {
    Obstacle::of_mean(model.mean())?.map_or_else(limit, |_| Ok(0.0))
}

/// The least `limit` of an even moment over the [`Blocks`] of a model, or 0 where there is an obstacle.
fn least_of_blocks(
    model: &EdgeModel,
    limit: impl Fn(&EdgeModel) -> Result<f64, Error>,
) -> Result<f64, Error> {
    unless_blocked(model, || {
        let blocks = Blocks::of(model).apart()?;
        (blocks.iter()).try_fold(f64::INFINITY, |least, block| Ok(least.min(limit(block)?)))
    })
}

/// The first step at which `E‖θ_n − θ*‖²` is unbounded, to a relative 1e-7.
///
/// Every step up to 99% of it is proved stable. Where rounding forbids that, or the updates are not
/// [proportional](EdgeModel::is_proportional) to the step, a grid of steps is checked instead.
///
/// # Errors
/// A solve does not converge.
pub fn mean_square(model: &EdgeModel) -> Result<f64, Error> {
    least_of_blocks(model, |model| {
        let prober = &mut Prober::new(model, Moment::Second, f64::INFINITY)?;
        Ok(mean_square_with(model, prober, false)?.limit)
    })
}

/// The mean-square crossing that lies near `guess`, to about 0.5%, in a handful of solves.
///
/// It is meant for the resamples of a problem whose first crossing is `guess`, and does not look
/// for an earlier one.
///
/// # Errors
/// The guess is not positive, or a solve does not converge.
pub fn mean_square_near(model: &EdgeModel, guess: f64) -> Result<f64, Error> {
    check_positive("the guess", guess)?;
    least_of_blocks(model, |model| {
        let prober = &mut Prober::new(model, Moment::Second, f64::INFINITY)?;
        crossing::near(prober, 0.75 * guess, f64::INFINITY, 1e-3)
    })
}

/// The first step at which `E[θ_n]` is unbounded. Steps past the mean-square limit are scanned
/// 2.5% apart, and more closely where the spectral radius peaks. With more than 500 states times
/// features, a mode that grows by less than about 1e-5 in a step can be missed.
///
/// # Errors
/// An eigenvalue does not converge.
pub fn mean(model: &EdgeModel) -> Result<f64, Error> {
    unless_blocked(model, || {
        let stable = (1.0 - 1e-5) * mean_square(model)?;
        MeanProber::new(&*Blocks::of(model).together()?, f64::INFINITY).first_crossing(stable)
    })
}

/// The first step at which `E‖θ_n − θ*‖⁴` is unbounded, checked on a grid of smaller steps. Past it
/// the standard error of a simulated mean square means nothing.
///
/// A state has `(d + 3)!/(4!·(d − 1)!)` unknowns: see [`Cost`](crate::operator::Cost) first.
///
/// # Errors
/// A solve does not converge.
pub fn fourth_moment(model: &EdgeModel) -> Result<f64, Error> {
    least_of_blocks(model, |model| {
        let square = mean_square(model)?;
        let prober = &mut Prober::new(model, Moment::Fourth, f64::INFINITY)?;
        fourth_moment_with(prober, square)
    })
}

/// [`fourth_moment`] within the budget of a `prober` of that moment, given the `mean_square` limit.
pub fn fourth_moment_with(prober: &mut Prober, mean_square: f64) -> Result<f64, Error> {
    let unstable = mean_square * (1.0 + 1e-4);
    let some = crossing::near(prober, 0.4 * mean_square, unstable, TOLERANCE)?;
    Ok(crossing::first_on_grid(prober, some)?.min(mean_square))
}

/// The mean-square limit if the same coefficients were drawn independently, which is what the
/// usual rules assume.
///
/// # Errors
/// An eigenvalue does not converge, or [`Error::NotProportional`].
pub fn independent(model: &EdgeModel) -> Result<f64, Error> {
    check_proportional(model)?;
    least_of_blocks(model, independent::of_model)
}

/// Whether `E‖θ_n − θ*‖²` stays bounded at this one step. Smaller steps need not be stable too.
///
/// # Errors
/// The step is not positive, or [`Error::Rounding`]. A step so unstable that the solve fails is simply not stable.
pub fn is_mean_square_stable(model: &EdgeModel, step: f64) -> Result<bool, Error> {
    for block in Blocks::of(model).apart()? {
        if !Prober::new(&block, Moment::Second, f64::INFINITY)?.is_surely_stable(step, 0.0)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `ln ρ(L_α)`: the rate at which `E‖Γ_n‖²` grows in a step, to about four digits.
///
/// # Errors
/// The step is not positive, or a solve does not converge.
pub fn growth_rate(model: &EdgeModel, step: f64) -> Result<f64, Error> {
    let mut prober = Prober::new(
        &*Blocks::of(model).together()?,
        Moment::Second,
        f64::INFINITY,
    )?;
    let mut excess = 0.0;
    while !prober.is_surely_stable(step, -excess / step)? {
        excess = check_positive("the spectral radius", (4.0 * excess).max(1e-3))?;
    }
    Ok(prober.radius_excess(step, excess, 1e-6)?.max(-1.0).ln_1p())
}
