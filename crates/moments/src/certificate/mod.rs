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

use surestep_sa::EdgeModel;

pub use self::check::Certificate;
use self::check::Checker;
pub(crate) use self::search::{certify_with, cover};
use crate::Error;
use crate::error::{check_positive, check_proportional};
use crate::obstacle::Obstacle;
use crate::operator::{Direction, Moment, Operator};
use crate::stability::Prober;

impl Certificate {
    /// Verifies `witness` against `model`.
    ///
    /// # Errors
    /// [`Error::Rejected`], with the first flaw, or [`Error::NotProportional`].
    pub fn check(model: &EdgeModel, witness: &Witness) -> Result<Self, Error> {
        check_proportional(model)?;
        let (first, rest) = witness.knots.split_first().ok_or(Flaw::Order)?;
        let operator = Operator::new(model, Moment::Second, Direction::Adjoint);
        let mut checker = Checker::new(model, operator, witness.rate, first.clone())?;
        for knot in rest {
            checker.check_piece(knot)?;
            checker.accept(knot.clone())?;
        }
        checker.finish()
    }

    /// `ᾱ`.
    pub fn step(&self) -> f64 {
        self.claim().step
    }

    /// `r`.
    pub fn rate(&self) -> f64 {
        self.claim().rate
    }

    /// `C`. Times `d`, it bounds `E‖Γ‖²` in the same way.
    pub fn constant(&self) -> f64 {
        self.claim().constant()
    }
}

/// The matrices `P_α(x)` at one step.
#[derive(Clone, Debug, PartialEq)]
pub struct Knot {
    /// `α`.
    pub step: f64,
    /// A full symmetric matrix for each state, in the basis of the model.
    pub matrices: Vec<f64>,
}

/// A proposed proof. Anyone can write one; only [`Certificate::check`] makes it count.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    /// `r`.
    pub rate: f64,
    /// Knots at increasing steps, from 0 to `ᾱ`.
    pub knots: Vec<Knot>,
}

/// Why a witness proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Flaw {
    /// The knots do not rise from 0, the square of a step leaves `f64`, or the rate is not positive.
    #[error("a witness needs a positive rate, and knots that rise from the step 0")]
    Order,
    /// A knot has the wrong size, or a matrix that is not symmetric and positive definite.
    #[error("the matrices at the step {step} are not symmetric and positive definite")]
    Knot {
        /// The step of the knot.
        step: f64,
    },
    /// The inequality fails on a piece, or holds by less than rounding could account for.
    #[error("the inequality cannot be verified between the steps {from:.3e} and {to:.3e}")]
    Piece {
        /// The lower step.
        from: f64,
        /// The upper step.
        to: f64,
    },
}

/// The certificate for every non-increasing schedule that starts at or below `step`.
///
/// Its rate is about half of the best there is. A smaller step gives a smaller `C`.
///
/// # Errors
/// [`Error::Unstable`] if some step up to `step` is not mean-square stable, and
/// [`Error::Rejected`] if the margin is too thin to survive rounding.
pub fn certify(model: &EdgeModel, step: f64) -> Result<Certificate, Error> {
    certify_with(model, &mut prober(model, step)?, step, &mut |_, _| ())
}

/// The proof behind [`certify`]. It takes `states·d²` numbers for each of some tens of knots.
///
/// # Errors
/// Those of [`certify`].
pub fn witness(model: &EdgeModel, step: f64) -> Result<Witness, Error> {
    let mut knots = Vec::new();
    let certificate = certify_with(
        model,
        &mut prober(model, step)?,
        step,
        &mut |step, matrices| {
            // The search starts again when it lowers the rate.
            knots.retain(|knot: &Knot| knot.step < step);
            knots.push(Knot {
                step,
                matrices: matrices.to_vec(),
            });
        },
    )?;
    Ok(Witness {
        rate: certificate.rate(),
        knots,
    })
}

fn prober(model: &EdgeModel, step: f64) -> Result<Prober<'static>, Error> {
    check_positive("the step", step)?;
    check_proportional(model)?;
    if Obstacle::of_mean(model.mean())?.is_some() {
        return Err(Error::Unstable { step });
    }
    Prober::new(model, Moment::Second, f64::INFINITY)
}
