use surestep_sa::EdgeModel;

/// Why an analysis has no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The moment in question grows without bound at this step.
    #[error("the step {step} is not stable")]
    Unstable {
        /// The step.
        step: f64,
    },
    /// The error grows so far before it decays, if it does, that rounding hides which.
    #[error("rounding hides whether the step {step} is stable")]
    Rounding {
        /// The step.
        step: f64,
    },
    /// The analysis would take more than its budget.
    #[error(
        "the analysis needs about {work:.1e} operations and {bytes:.1e} bytes, past its budget"
    )]
    TooCostly {
        /// The multiply-adds needed.
        work: f64,
        /// The memory needed.
        bytes: f64,
    },
    /// The search for a critical step ended without one.
    #[error("no loss of stability could be located between the steps {lower:.3e} and {upper:.3e}")]
    NoCrossing {
        /// The lower end of what is left to search.
        lower: f64,
        /// The upper end, which may be infinite.
        upper: f64,
    },
    /// The checker does not accept a witness.
    #[error(transparent)]
    Rejected(#[from] Flaw),
    /// The error does not decay, as `θ` settles at a point that the path decides.
    #[error(
        "the closed class reads directions that only transient states update, so the point that θ \
         settles at depends on the path"
    )]
    PathDependent,
    /// The analysis holds only for updates of the form `I − α·A_e`.
    #[error("the update is not of the form I − αA, as this analysis needs")]
    NotProportional,
    /// The caller asked to stop.
    #[error("the analysis was cancelled")]
    Cancelled,
    /// An argument is out of range, or the problem is not valid or not of the kind needed.
    #[error(transparent)]
    Sa(#[from] surestep_sa::Error),
    /// A computation on the chain failed.
    #[error(transparent)]
    Chain(#[from] surestep_markov::ChainError),
    /// A factorisation or solve failed.
    #[error(transparent)]
    Linalg(#[from] surestep_linalg::Error),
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

/// Fails with [`Error::NotProportional`] unless the updates are `I − α·A_e`.
pub fn check_proportional(model: &EdgeModel) -> Result<(), Error> {
    model
        .is_proportional()
        .then_some(())
        .ok_or(Error::NotProportional)
}
