//! A rule with its data as an [`Lsa`].

use std::any::Any;
use std::sync::Arc;

use surestep_linalg::{MatRef, Matrix};
use surestep_rule::{Rule, Setting};
use surestep_sa::check::checked_start;
use surestep_sa::rule::RuleSource;
use surestep_sa::{EdgeModel, Error, Lsa, Span, Stacked};

use crate::means::RuleMeans;
use crate::model;

/// Any linear algorithm, with its means and `θ*`. A filter also gets its output error.
pub fn of_rule(source: RuleSource, theta0: Option<Vec<f64>>) -> Result<Lsa, Error> {
    let theta0 = checked_start(theta0, source.program().dimension())?;
    let means = Arc::new(RuleMeans::new(&source, &theta0)?);
    let excess = means.excess_error()?;
    let lsa = Lsa::of_stacked(source, theta0, means)?;
    match excess {
        Some(excess) => lsa.with_output_error(excess),
        None => Ok(lsa),
    }
}

/// Another algorithm on the data of `plain`, which is TD or LMS in the same `setting`. It has the
/// same start, and is judged by the same value error.
pub fn with_rule(plain: &Lsa, rule: &Rule, setting: Setting) -> Result<Lsa, Error> {
    let source = RuleSource::apply(plain.source(), rule, setting)?;
    let Some(source) = source.rule() else {
        return Ok(plain.clone());
    };
    let lsa = of_rule(source.clone(), Some(plain.theta0().to_vec()))?;
    let (Some(loss), Ok(old), Ok(new), false) = (
        plain.prediction_loss(),
        plain.theta_star(),
        lsa.theta_star(),
        source.is_filter(),
    ) else {
        return Ok(lsa);
    };
    let loss = loss.clone().moved(old, new)?;
    lsa.with_prediction_loss(loss)
}

impl RuleMeans {
    /// The means behind `lsa`, where its algorithm is a rule.
    pub fn of(lsa: &Lsa) -> Option<&Self> {
        (lsa.stacked()? as &dyn Any).downcast_ref()
    }
}

impl Stacked for RuleMeans {
    fn span(&self) -> &Span {
        self.spans().of_theta()
    }

    fn theta_star(&self) -> Option<Vec<f64>> {
        self.theta_at_rest()
    }

    fn mean(&self) -> MatRef<'_, f64> {
        self.matrix()
    }

    fn means_of_theta(&self) -> (Matrix, Vec<f64>) {
        self.of_theta()
    }

    fn edge_model(&self, lsa: &Lsa, max_states: usize) -> Result<EdgeModel, Error> {
        let source = lsa.source().rule().ok_or(Error::NotFinite)?;
        model::edge_model(lsa, source, self, max_states)
    }
}
