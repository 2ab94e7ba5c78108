//! A problem as the paper sees it: a family of certificates, and the growth of its coefficients.

use std::sync::Arc;

use surestep_markov::{ChainError, Distribution, Doeblin, DriftFamily, OutOfRange};
use surestep_sa::regularity::{Envelope, Growth, Regularity};
use surestep_sa::{Lsa, Source};

use super::finite;

/// Why no certificate of UE1 is known for the chain that drives (1).
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error(transparent)]
    Certificate(#[from] surestep_markov::Error),
    #[error(transparent)]
    Parameter(#[from] OutOfRange),
    #[error("no certificate is known for this source of data")]
    UnknownSource,
    #[error(
        "the paper is about θ += α·(b − Aθ); a rule has that form only if all that it learns moves by a \
         multiple of the step, and its memory takes few enough values to list"
    )]
    Rule,
    #[error("the paper covers only the truncated trace (41), so give the trace a length")]
    FullTrace,
    #[error("the certificate's W is not known to bound the state")]
    UnboundedState,
    #[error("an envelope needs a scale of zero or more and a finite power, but is {0:?}")]
    Envelope(Envelope),
    #[error("the largest entry of Ā or b̄ is past the range of f64")]
    Overflow,
}

impl Obstacle {
    /// `Some(false)` if UE1 is false, and `None` if it merely could not be shown.
    pub fn verdict(&self) -> Option<bool> {
        use surestep_markov::Error::{BoundedDescent, Chain, HeavyTail, Periodic};
        let refuted = matches!(
            self,
            Self::Certificate(
                Periodic(_)
                    | HeavyTail { .. }
                    | BoundedDescent
                    | Chain(ChainError::SeveralClosedClasses(_))
            )
        );
        refuted.then_some(false)
    }
}

/// The chain `Z` and the coefficients on it.
pub(super) struct Model {
    /// The certificates of the chain of states, which M1 is about.
    pub base: Result<Arc<dyn DriftFamily>, Obstacle>,
    /// The certificates to search, with the coefficients on their chain.
    pub driver: Result<Regularity, Obstacle>,
    pub is_temporal_difference: bool,
    /// Whether a proved certificate is sure to find a minorisation in one step, if there is one.
    pub one_step_is_decided: bool,
    /// Whether the states that the chain leaves for ever are left out.
    pub closed_class_only: bool,
}

impl Model {
    pub fn new(lsa: &Lsa) -> Self {
        if lsa.source().rule().is_some() {
            return Self::unbounded(Err(Obstacle::Rule));
        }
        if let Some(regularity) = lsa.regularity() {
            let growth = on_span(*regularity.growth(), lsa);
            return Self::unbounded(Ok(Regularity::new(regularity.chain().clone(), growth)));
        }
        let Some(chain) = lsa.source().finite_chain() else {
            return Self::unbounded(Err(Obstacle::UnknownSource));
        };
        // Directions that only transient states touch have no mean, and no place in the theorems.
        let span = lsa.span();
        let frozen = span.outside(lsa.theta0());
        let closed_class_only = span.recurrent() < span.dimension();
        let states = if closed_class_only {
            chain.recurrent()
        } else {
            chain.reachable()
        };
        let settled = chain
            .recurrent()
            .iter()
            .position(|&recurrent| recurrent)
            .filter(|_| closed_class_only);
        let start = settled.map_or_else(|| chain.start().clone(), Distribution::point);
        let base = Doeblin::new(chain.kernel(), &start).map_err(Obstacle::from);

        // The last τ edges of a finite chain are a finite chain again, so V ≡ e serves for TD too.
        let (window, is_temporal_difference) = match lsa.source() {
            Source::RankOne(source) => {
                let window = source.trace().length().ok_or(Obstacle::FullTrace);
                let entries = |length| {
                    (
                        length,
                        finite::of_rank_one(source, length, states, span, &frozen),
                    )
                };
                (window.map(entries), source.discount() > 0.0)
            }
            Source::Dense(source) => (
                Ok((0, finite::of_dense(source, states, span, &frozen))),
                false,
            ),
            _ => (Err(Obstacle::UnknownSource), false),
        };
        let driver = base.clone().and_then(|base| {
            let (length, largest) = window?;
            if !(largest.matrix + largest.vector).is_finite() {
                return Err(Obstacle::Overflow);
            }
            let [matrix, vector] =
                [largest.matrix, largest.vector].map(|scale| Envelope { scale, power: 0.0 });
            let growth = Growth::Entries { matrix, vector };
            Ok(Regularity::new(Arc::new(base.window(length)), growth))
        });
        let base = base.map(|base| Arc::new(base) as Arc<dyn DriftFamily>);
        Self {
            base,
            driver,
            is_temporal_difference,
            one_step_is_decided: states.iter().filter(|&&kept| kept).count()
                <= Doeblin::EXACT_STATES,
            closed_class_only,
        }
    }

    fn unbounded(driver: Result<Regularity, Obstacle>) -> Self {
        let growth = driver.as_ref().map(Regularity::growth);
        Self {
            base: driver.clone().map(|regularity| regularity.chain().clone()),
            is_temporal_difference: matches!(growth, Ok(Growth::TemporalDifference { .. })),
            one_step_is_decided: true,
            closed_class_only: false,
            driver,
        }
    }
}

/// Envelopes of entries in the user's coordinates, carried over to the basis of the recurrent span.
/// Those of TD bound norms, which no basis changes.
fn on_span(growth: Growth, lsa: &Lsa) -> Growth {
    let Growth::Entries {
        mut matrix,
        mut vector,
    } = growth
    else {
        return growth;
    };
    // The part of θ that never moves adds Ā·frozen to b̄.
    let frozen = lsa.span().outside(lsa.theta0());
    let frozen: f64 = frozen.iter().map(|entry| entry.abs()).sum();
    if frozen > 0.0 && vector.scale >= 0.0 {
        vector.scale += frozen * matrix.scale;
        vector.power = vector.power.max(matrix.power);
    }
    if lsa.span().coordinates().is_none() {
        matrix.scale *= lsa.dimension() as f64;
        vector.scale *= (lsa.dimension() as f64).sqrt();
    }
    Growth::Entries { matrix, vector }
}
