//! A proof of mean-square stability for every non-increasing schedule up to a step `ᾱ`:
//!
//! ```text
//! E‖Γ_{m+1:n}·v‖² ≤ C·exp(−r·Σ α_ℓ)·‖v‖²    for all m < n, from every state
//! ```
//!
//! This is the statement of Theorem 2 for `p = 2`, at steps that can be used. Here `v` lies in the
//! span of the updates, and `Γ` drops the directions that only transient states update as soon as
//! the chain is in its closed class. They are frozen from then on. Where the closed class reads
//! them, they move the point that the rest settles at, and what decays is the distance between two
//! runs that have the same frozen part.
//!
//! The proof is a [`Witness`]: matrices `P_α(x) ≻ 0`, piecewise linear in `α`, with
//! `L_α·P_α ⪯ (1 − rα)·P_α`. A search proposes it, and [`Certificate::check`] alone accepts it.

mod bound;
mod check;
mod constants;
mod search;
mod witness;

use surestep_sa::EdgeModel;
use surestep_sa::check::check_positive;

pub use self::constants::Certificate;
use self::search::certify_with;
pub(crate) use self::search::cover;
pub use self::witness::{Knot, Witness};
use crate::Error;
pub use crate::error::Flaw;
use crate::error::check_proportional;
use crate::obstacle::Obstacle;
use crate::operator::Moment;
use crate::stability::Prober;

/// The certificate for every non-increasing schedule that starts at or below `step`.
///
/// Its rate is about half of the best there is. A smaller step gives a smaller `C`.
///
/// # Errors
/// [`Error::Unstable`] if some step up to `step` is not mean-square stable, and
/// [`Error::Rejected`] if the margin is too thin to survive rounding.
pub fn certify(model: &EdgeModel, step: f64) -> Result<Certificate, Error> {
    certify_within(model, &mut prober(model, step)?, step)
}

/// [`certify`] within the budget of a `prober` of the mean square, for a proportional model with no obstacle.
pub fn certify_within(
    model: &EdgeModel,
    prober: &mut Prober,
    step: f64,
) -> Result<Certificate, Error> {
    certify_with(model, prober, step, &mut |_| ())
}

/// The proof behind [`certify`]. It takes `states·d²` numbers for each of some tens of knots.
///
/// # Errors
/// Those of [`certify`].
pub fn witness(model: &EdgeModel, step: f64) -> Result<Witness, Error> {
    let mut knots = Vec::new();
    let mut keep = |accepted: &Knot| {
        // The search starts again when it lowers the rate.
        knots.retain(|knot: &Knot| knot.step < accepted.step);
        knots.push(accepted.clone());
    };
    let rate = certify_with(model, &mut prober(model, step)?, step, &mut keep)?.rate();
    Ok(Witness { rate, knots })
}

fn prober(model: &EdgeModel, step: f64) -> Result<Prober<'static>, Error> {
    check_positive("the step", step)?;
    check_proportional(model)?;
    if Obstacle::of_mean(model.mean())?.is_some() {
        return Err(Error::Unstable { step });
    }
    Prober::new(model, Moment::Second, f64::INFINITY)
}
