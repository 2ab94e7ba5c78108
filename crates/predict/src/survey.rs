//! The facts about a model that decide how its errors are followed, and at what cost.

use std::sync::OnceLock;

use surestep_linalg::{Complex, eigenvalues};
use surestep_moments::operator::{Direction, Network};
use surestep_sa::EdgeModel;

use crate::periodicity::Periodicity;
use crate::prices::slowdown;

/// The facts that take work are found on first use, so that a short or a refused job does without.
#[derive(Debug)]
pub(crate) struct Survey<'m> {
    pub model: &'m EdgeModel,
    pub feedback_nodes: usize,
    rates: OnceLock<Option<Vec<Complex>>>,
    periodicity: OnceLock<Periodicity<'m>>,
    slowdown: OnceLock<f64>,
}

impl<'m> Survey<'m> {
    pub fn new(model: &'m EdgeModel) -> Self {
        let chain = model.chain().kernel();
        let network = Network::new(chain, model.coefficients().clone(), Direction::Forward);
        Self {
            model,
            feedback_nodes: network.feedback_nodes(),
            rates: OnceLock::new(),
            periodicity: OnceLock::new(),
            slowdown: OnceLock::new(),
        }
    }

    /// The eigenvalues of `A`, where they describe all slow modes.
    pub fn rates(&self) -> Option<&[Complex]> {
        let model = Some(self.model).filter(|model| model.is_proportional())?;
        let find = || eigenvalues(model.mean()).ok();
        self.rates.get_or_init(find).as_deref()
    }

    pub fn periodicity(&self) -> &Periodicity<'m> {
        (self.periodicity).get_or_init(|| Periodicity::new(self.model.chain()))
    }

    pub fn slowdown(&self) -> f64 {
        *self.slowdown.get_or_init(|| slowdown(self.model.chain()))
    }
}
