//! The checker: products with the operator, and Cholesky factorisations with a margin for rounding.
//!
//! On a piece, `(1 − rα)·P_α − L_α·P_α` is a cubic in `α`, and a convex combination of its four
//! Bernstein coefficients. It is positive definite on the whole piece if they are.

use surestep_linalg::dot;
use surestep_sa::EdgeModel;

use super::constants::{Certificate, Constants};
use super::witness::{Knot, Witness};
use crate::cone::{at_all_states, exceeds, is_positive};
use crate::error::{Error, Flaw, check_proportional};
use crate::operator::{Direction, Moment, Operator, Weights};
use crate::stability::worst_mean;

/// One term of a Bernstein coefficient: a knot's matrices, their share, and the weights of the operator.
type Term<'k> = (&'k [f64], f64, Weights);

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
}

/// Verifies a witness one knot at a time. With the rate 0 it proves stability and keeps no constants.
pub(super) struct Checker<'a> {
    model: &'a EdgeModel,
    operator: Operator,
    edge_norms: Vec<f64>,
    rate: f64,
    pub last: Knot,
    /// The knot that may be accepted next.
    verified: Option<f64>,
    constants: Option<Constants>,
    images: [Vec<f64>; 2],
}

impl<'a> Checker<'a> {
    pub fn new(
        model: &'a EdgeModel,
        operator: Operator,
        rate: f64,
        first: Knot,
    ) -> Result<Self, Flaw> {
        if first.step != 0.0 || !(0.0..f64::INFINITY).contains(&rate) {
            return Err(Flaw::Order);
        }
        check_form(&operator, &first)?;
        // With one matrix on the whole closed class, the cubic there is exactly zero at the step 0.
        let mut shared = (0..operator.states())
            .filter(|&x| operator.recurrent[x])
            .map(|x| operator.at(&first.matrices, x));
        let origin = shared
            .next()
            .filter(|&origin| origin[0] > 0.0 && shared.all(|other| other == origin))
            .ok_or(Flaw::Knot { step: 0.0 })?;
        let mut checker = Self {
            model,
            edge_norms: model.coefficients().edge_norms(),
            rate,
            last: first.clone(),
            verified: Some(0.0),
            constants: (rate > 0.0).then(|| Constants::new(&operator, rate, origin)),
            images: [(); 2].map(|()| vec![0.0; operator.size()]),
            operator,
        };
        checker.accept(first).map(|()| checker)
    }

    /// Verifies the piece from the last knot to `next`.
    pub fn check_piece(&mut self, next: &Knot) -> Result<(), Flaw> {
        let a = self.last.step;
        let b = next.step;
        // A square that underflows would drop the quadratic term.
        if !(a < b && (b * b).is_normal()) {
            return Err(Flaw::Order);
        }
        check_form(&self.operator, next)?;
        let margin = self.rounding(next);
        let rate = self.rate;
        let operator = &self.operator;
        let images = &mut self.images;
        let mut holds = |terms: &[Term<'_>], transient_only: bool| {
            for (&(matrices, _, weights), image) in terms.iter().zip(&mut *images) {
                operator.map.kernel(b, weights).apply(matrices, image);
            }
            at_all_states(operator, |x, [sum, gram]| {
                sum.clear();
                sum.resize(operator.block(), 0.0);
                for (&(matrices, share, weights), image) in terms.iter().zip(&*images) {
                    let pairs = operator.at(matrices, x).iter().zip(operator.at(image, x));
                    for (sum, (own, image)) in sum.iter_mut().zip(pairs) {
                        *sum += share * ((1.0 - rate * weights.linear) * own - image);
                    }
                }
                let order = operator.packing.gram(sum, operator.leading(x), gram);
                (transient_only && operator.recurrent[x]) || exceeds(gram, order, margin)
            })
        };
        let low = &self.last.matrices[..];
        let high = &next.matrices[..];
        let third = 1.0 / 3.0;
        // Each coefficient applies blossoms (polar forms) of the quadratic (1 − rα)·I − L_α to the
        // two knots.
        let [at_a, at_b] = [a, b].map(Weights::step);
        let between = Weights::new(1.0, 0.5 * (a + b), a * b);
        // The first coefficient is the last of the piece before.
        let verified = holds(&[(low, 2.0 * third, between), (high, third, at_a)], false)
            && holds(&[(low, third, at_b), (high, 2.0 * third, between)], false)
            && holds(&[(high, 1.0, at_b)], false)
            && (a > 0.0 || holds(&[(low, 1.0, at_a)], true));
        self.verified = verified.then_some(b);
        verified.then_some(()).ok_or(Flaw::Piece { from: a, to: b })
    }

    /// A bound on the rounding in a coefficient: the operations behind one entry, times `ε`, times
    /// the norm that the sum would have if nothing in it cancelled.
    fn rounding(&self, next: &Knot) -> f64 {
        let chain = self.model.chain().kernel();
        let edges = (0..chain.states()).map(|x| chain.edges_from(x).len());
        let draws = chain.restarts().iter().map(|law| law.states().len());
        let terms = edges.max().unwrap_or(0) + draws.max().unwrap_or(0);
        // Each summand of an update is multiplied by each other one.
        let updates = self.model.coefficients().edges().iter();
        let summands = updates
            .map(|edge| edge.matrices.len() + edge.terms.len())
            .fold(1, usize::max);
        let operations = summands.pow(2) * (4 * (terms + self.model.dimension()) + 32);
        let growth = worst_mean(self.model, |edge| {
            (1.0 + next.step * self.edge_norms[edge]).powi(2)
        });
        let size = [&self.last, next]
            .into_iter()
            .flat_map(|knot| knot.matrices.chunks_exact(self.operator.block()))
            .map(|block| dot(block, block))
            .fold(f64::MIN_POSITIVE, f64::max)
            .sqrt();
        operations as f64 * f64::EPSILON * (1.0 + self.rate * next.step + growth) * size
    }

    /// Moves on to the knot that [`check_piece`](Self::check_piece) has just verified.
    pub fn accept(&mut self, next: Knot) -> Result<(), Flaw> {
        let positive = self.verified.take() == Some(next.step)
            && match &mut self.constants {
                // A bound on the smallest eigenvalue proves the matrices positive.
                Some(constants) => constants.cover(&self.operator, &self.last, &next).is_some(),
                None => is_positive(&self.operator, &next.matrices),
            };
        let flaw = Flaw::Knot { step: next.step };
        positive.then(|| self.last = next).ok_or(flaw)
    }

    pub fn finish(self) -> Result<Certificate, Error> {
        let constants = self.constants.filter(|_| self.last.step > 0.0);
        Ok(constants.ok_or(Flaw::Order)?.proved)
    }
}

/// Symmetric, finite, and zero in the directions that a recurrent state leaves out.
fn check_form(operator: &Operator, knot: &Knot) -> Result<(), Flaw> {
    let Knot { step, matrices } = knot;
    let d = operator.packing.dimension;
    let well_formed = matrices.len() == operator.size()
        && at_all_states(operator, |state, _| {
            let p = operator.at(matrices, state);
            let kept = operator.leading(state);
            let entry = |i: usize, j: usize| {
                p[i * d + j] - p[j * d + i] == 0.0 && (i < kept || p[i * d + j] == 0.0)
            };
            (0..d).all(|i| (0..=i).all(|j| entry(i, j)))
        });
    well_formed.then_some(()).ok_or(Flaw::Knot { step: *step })
}
