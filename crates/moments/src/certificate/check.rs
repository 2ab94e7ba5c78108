//! The checker: products with the operator, and Cholesky factorisations with a margin for rounding.
//!
//! On a piece, `(1 − rα)·P_α − L_α·P_α` is a cubic in `α`, and a convex combination of its four
//! Bernstein coefficients. A non-increasing schedule walks down each piece once, and there `vᵀP_αv`
//! rises by at most the largest eigenvalue of `P_low` against `P_high`.

use rayon::prelude::*;
use surestep_linalg::{dot, frobenius_norm};
use surestep_sa::model::Coefficients;
use surestep_sa::{EdgeModel, Row};

use super::{Flaw, Knot, Witness};
use crate::Error;
use crate::cone::{STATES_PER_TASK, at_all_states, exceeds, is_positive};
use crate::operator::{Direction, Moment, Operator, Weights};
use crate::stability::{edge_norms, worst_mean};

/// `E‖Γ_{m+1:n}·v‖² ≤ C·exp(−r·Σ α_ℓ)·‖v‖²` for every non-increasing schedule up to `ᾱ`.
///
/// Only the checker builds one. It takes the model's coefficients, as stored, for exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Certificate {
    step: f64,
    rate: f64,
    /// The product of the rises over the pieces.
    rise: f64,
    /// Bounds on the eigenvalues of every `P_α(x)`.
    smallest: f64,
    largest: f64,
    /// A bound on `‖P_α(x) − P_0(x)‖/α` at the recurrent states.
    slope: f64,
}

impl Certificate {
    /// Verifies `witness` against `model`.
    ///
    /// # Errors
    /// [`Error::Rejected`], with the first flaw.
    pub fn check(model: &EdgeModel, witness: &Witness) -> Result<Self, Error> {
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
        self.step
    }

    /// `r`.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// `C`. Times `d`, it bounds `E‖Γ‖²` in the same way.
    pub fn constant(&self) -> f64 {
        self.rise * self.largest / self.smallest
    }

    /// The least and the largest eigenvalue of `P_α`, and its slope.
    pub(super) fn sizes(&self) -> [f64; 3] {
        [self.smallest, self.largest, self.slope]
    }
}

/// Verifies a witness one knot at a time. With the rate 0 it proves stability and keeps no constants.
pub(super) struct Checker<'a> {
    model: &'a EdgeModel,
    operator: Operator,
    edge_norms: Vec<f64>,
    origin: Vec<f64>,
    last: Knot,
    /// The knot that may be accepted next.
    verified: Option<f64>,
    found: Certificate,
    images: [Vec<f64>; 2],
    /// Empty unless constants are kept.
    identities: Vec<f64>,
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
            .filter(|&x| operator.is_recurrent(x))
            .map(|x| operator.at(&first.matrices, x));
        let origin = shared
            .next()
            .filter(|&origin| origin[0] > 0.0 && shared.all(|other| other == origin));
        let origin = origin.ok_or(Flaw::Knot { step: 0.0 })?.to_vec();
        let found = Certificate {
            step: 0.0,
            rate,
            rise: 1.0,
            smallest: origin[0],
            largest: origin[0],
            slope: 0.0,
        };
        let images = [(); 2].map(|()| vec![0.0; operator.size()]);
        let identities =
            operator
                .layout()
                .unit()
                .repeat(if rate > 0.0 { operator.states() } else { 0 });
        let (edge_norms, last, verified) = (edge_norms(model), first.clone(), Some(0.0));
        let mut checker = Self {
            model,
            operator,
            edge_norms,
            origin,
            last,
            verified,
            found,
            images,
            identities,
        };
        checker.accept(first).map(|()| checker)
    }

    pub fn last(&self) -> &Knot {
        &self.last
    }

    /// Verifies the piece from the last knot to `next`.
    pub fn check_piece(&mut self, next: &Knot) -> Result<(), Flaw> {
        let (a, b, rate) = (self.last.step, next.step, self.found.rate);
        // A square that underflows would drop the quadratic term.
        if !(a < b && (b * b).is_normal()) {
            return Err(Flaw::Order);
        }
        check_form(&self.operator, next)?;
        let margin = self.rounding(next);
        let (operator, low, high) = (&self.operator, &self.last.matrices, &next.matrices);
        // Each coefficient applies blossoms of the quadratic (1 − rα)·I − L_α to the two knots.
        let images = &mut self.images;
        let mut holds = |terms: &[(&[f64], f64, f64, f64)], transient_only: bool| {
            for (&(matrices, _, linear, quadratic), image) in terms.iter().zip(&mut *images) {
                operator.apply_weighted(
                    Weights {
                        mix: 1.0,
                        linear,
                        quadratic,
                    },
                    matrices,
                    image,
                );
            }
            at_all_states(operator, |state, [sum, gram]| {
                sum.clear();
                sum.resize(operator.block(), 0.0);
                for (&(matrices, share, linear, _), image) in terms.iter().zip(&*images) {
                    let pairs = operator
                        .at(matrices, state)
                        .iter()
                        .zip(operator.at(image, state));
                    for (sum, (own, image)) in sum.iter_mut().zip(pairs) {
                        *sum += share * ((1.0 - rate * linear) * own - image);
                    }
                }
                let order = operator.layout().gram(sum, operator.leading(state), gram);
                (transient_only && operator.is_recurrent(state)) || exceeds(gram, order, margin)
            })
        };
        let (third, middle) = (1.0 / 3.0, 0.5 * (a + b));
        // The first coefficient is the last of the piece before.
        let verified = holds(
            &[(low, 2.0 * third, middle, a * b), (high, third, a, a * a)],
            false,
        ) && holds(
            &[(low, third, b, b * b), (high, 2.0 * third, middle, a * b)],
            false,
        ) && holds(&[(high, 1.0, b, b * b)], false)
            && (a > 0.0 || holds(&[(low, 1.0, 0.0, 0.0)], true));
        self.verified = verified.then_some(b);
        self.verified
            .map(drop)
            .ok_or(Flaw::Piece { from: a, to: b })
    }

    /// A bound on the rounding in a coefficient: the operations behind one entry, times `ε`, times
    /// the norm that the sum would have if nothing in it cancelled.
    fn rounding(&self, next: &Knot) -> f64 {
        let chain = self.model.chain().kernel();
        let edges = (0..chain.states())
            .map(|state| chain.edges_from(state).len())
            .max()
            .unwrap_or(0);
        let draws = chain
            .restarts()
            .iter()
            .map(|law| law.states().len())
            .max()
            .unwrap_or(0);
        let operations = 4 * (edges + draws + self.model.dimension()) + 32;
        let growth = worst_mean(self.model, |edge| {
            (1.0 + next.step * self.edge_norms[edge]).powi(2)
        });
        let blocks =
            [&self.last, next].map(|knot| knot.matrices.chunks_exact(self.operator.block()));
        let size = blocks
            .into_iter()
            .flatten()
            .map(|block| dot(block, block))
            .fold(f64::MIN_POSITIVE, f64::max)
            .sqrt();
        operations as f64 * f64::EPSILON * (1.0 + self.found.rate * next.step + growth) * size
    }

    /// Moves on to the knot that [`check_piece`](Self::check_piece) has just verified.
    pub fn accept(&mut self, next: Knot) -> Result<(), Flaw> {
        let (operator, found, flaw) = (
            &self.operator,
            &mut self.found,
            Flaw::Knot { step: next.step },
        );
        // With constants, the bound on the smallest eigenvalue proves the matrices positive.
        let positive = found.rate > 0.0 || is_positive(operator, &next.matrices, 0.0);
        if self.verified.take() != Some(next.step) || !positive {
            return Err(flaw);
        }
        if found.rate > 0.0 {
            let identities = &self.identities;
            let bound = |small: &[f64], large: &[f64], least| {
                ratio(operator, small, large, least).ok_or(flaw)
            };
            found.rise *= if next.step > 0.0 {
                bound(&self.last.matrices, &next.matrices, 1.0)?
            } else {
                1.0
            };
            found.largest = bound(&next.matrices, identities, found.largest)?;
            found.smallest = bound(identities, &next.matrices, found.smallest.recip())?.recip();
            for state in (0..operator.states())
                .filter(|&state| next.step > 0.0 && operator.is_recurrent(state))
            {
                let pairs = operator.at(&next.matrices, state).iter().zip(&self.origin);
                let distance = pairs.map(|(p, q)| (p - q) * (p - q)).sum::<f64>().sqrt();
                found.slope = found.slope.max(distance / next.step);
            }
        }
        (found.step, self.last) = (next.step, next);
        Ok(())
    }

    pub fn finish(self) -> Result<Certificate, Error> {
        if self.found.rate == 0.0 || self.found.step == 0.0 {
            return Err(Flaw::Order.into());
        }
        if leaks(self.model, &self.edge_norms) {
            return Err(Flaw::Leak.into());
        }
        // The last factor allows for the rounding in the constants' own arithmetic.
        Ok(Certificate {
            rise: self.found.rise * (1.0 + 1e-9),
            ..self.found
        })
    }
}

/// Symmetric, finite, and zero in the directions that a recurrent state leaves out.
fn check_form(operator: &Operator, knot: &Knot) -> Result<(), Flaw> {
    let Knot { step, matrices } = knot;
    let d = operator.layout().dimension;
    let well_formed = matrices.len() == operator.size()
        && at_all_states(operator, |state, _| {
            let (p, kept) = (operator.at(matrices, state), operator.leading(state));
            let entry = |i: usize, j: usize| {
                p[i * d + j] - p[j * d + i] == 0.0 && (i < kept || p[i * d + j] == 0.0)
            };
            (0..d).all(|i| (0..=i).all(|j| entry(i, j)))
        });
    well_formed.then_some(()).ok_or(Flaw::Knot { step: *step })
}

/// A factor, from `least` up, with `small(x) ≺ factor·large(x)` at every state.
fn ratio(operator: &Operator, small: &[f64], large: &[f64], least: f64) -> Option<f64> {
    let tasks = (0..operator.states().div_ceil(STATES_PER_TASK))
        .into_par_iter()
        .map(|task| {
            let (mut factor, mut lower, mut difference) = (least, Vec::new(), Vec::new());
            for state in (task * STATES_PER_TASK..operator.states()).take(STATES_PER_TASK) {
                let order = operator.gram(small, state, &mut lower);
                let margin = 4.0 * f64::EPSILON * lower.iter().step_by(order + 1).sum::<f64>();
                let mut raise = 0.002;
                loop {
                    operator.gram(large, state, &mut difference);
                    difference
                        .iter_mut()
                        .zip(&lower)
                        .for_each(|(entry, lower)| *entry = factor * *entry - lower);
                    if exceeds(&mut difference, order, margin) {
                        break;
                    }
                    factor = Some(factor * (1.0 + raise)).filter(|factor| factor.is_normal())?;
                    raise = f64::min(1.5 * raise, 0.1);
                }
            }
            Some(factor)
        });
    tasks.try_reduce(|| least, |a, b| Some(a.max(b)))
}

/// Whether an edge of the closed class reads a coordinate that it never updates.
fn leaks(model: &EdgeModel, edge_norms: &[f64]) -> bool {
    let (d, leading) = (model.dimension(), model.recurrent_dimension());
    let read = |edge: usize| match model.coefficients() {
        Coefficients::Dense {
            matrices, of_edge, ..
        } => frobenius_norm(matrices[of_edge[edge]].get(.., leading..)),
        Coefficients::RankOne {
            directions,
            regressors,
            terms,
        } => {
            let (z, v) = (
                directions.row(terms[edge].direction),
                regressors.row(terms[edge].regressor).to_vec(d),
            );
            terms[edge].weight
                * (z.squared_norm() * Row::Dense(&v[leading..]).squared_norm()).sqrt()
        }
    };
    let mut edges = model.chain().kernel().edges().iter().enumerate();
    // A rotated basis leaves rounding in place of zeros.
    leading < d
        && edges.any(|(e, edge)| {
            model.chain().recurrent()[edge.from] && read(e) > 1e-12 * edge_norms[e]
        })
}
