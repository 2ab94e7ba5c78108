//! Stability of an even moment at one step, by one linear solve.
//!
//! `L_α` preserves a cone, so `ρ(L_α) < s` if and only if `s·X − L_α·X = I` has a solution inside it.

use surestep_linalg::{KrylovOptions, dominant_eigenvalue};
use surestep_sa::EdgeModel;

use crate::branch::Branch;
use crate::operator::{Direction, Goal, Moment, Operator, Solver};
use crate::{Error, cone};

/// The accuracy that a solve needs before it may call a step unstable.
const FIRM: f64 = 1e-3;

/// Decides whether an even moment is stable, at any step and within a budget of work.
pub struct Prober<'a> {
    pub(crate) solver: Solver,
    watch: &'a dyn Fn(f64) -> bool,
    /// What the last search for a crossing solved.
    pub(crate) branch: Branch,
    /// The steps that were solved for, and whether each is stable.
    verdicts: Vec<(f64, bool)>,
    unit: Vec<f64>,
    rhs: Vec<f64>,
    /// A step of the size that is stable for independent data.
    pub(crate) scale: f64,
    /// Whether `M_e = I − α·A_e`.
    pub(crate) proportional: bool,
}

impl<'a> Prober<'a> {
    /// Its solves fail with [`Error::TooCostly`] once their work passes `budget`.
    pub fn new(model: &EdgeModel, moment: Moment, budget: f64) -> Result<Self, Error> {
        // Fourth moments have a positive definite matrix of their own. Quartic forms need not.
        let direction = if moment == Moment::Fourth {
            Direction::Forward
        } else {
            Direction::Adjoint
        };
        let solver = Solver::new(model, moment, direction)?.with_budget(budget);
        let unit = solver.operator().packing.unit();
        let rhs = vec![0.0; solver.operator().size()];
        let norms = model.coefficients().edge_norms().into_iter().enumerate();
        let squares = norms.map(|(edge, norm)| model.chain().edge_share(edge) * norm * norm);
        Ok(Self {
            solver,
            watch: &|_| true,
            verdicts: Vec::new(),
            branch: Branch::default(),
            unit,
            rhs,
            scale: surestep_linalg::trace(model.mean()) / squares.sum::<f64>(),
            proportional: model.is_proportional(),
        })
    }

    /// Tells `watch` the work so far after each solve. If it returns `false`, the budget ends there.
    #[must_use]
    pub fn watched_by(self, watch: &'a dyn Fn(f64) -> bool) -> Self {
        Self { watch, ..self }
    }

    /// Each step solved for so far, and whether it is stable. They outlast a search that fails.
    pub fn verdicts(&self) -> &[(f64, bool)] {
        &self.verdicts
    }

    /// The work of a usual solve.
    pub fn usual_work(&self) -> f64 {
        self.solver.usual_work()
    }

    /// Whether the moment stays bounded at this one step. Far past the limit the solve can fail.
    pub fn is_stable(&mut self, step: f64) -> Result<bool, Error> {
        self.probe(step, 0.0, &mut vec![0.0; self.rhs.len()], 0.05)
    }

    pub(crate) fn operator(&self) -> &Operator {
        self.solver.operator()
    }

    /// Solves `(1 − rate·α)·X − L_α·X = α·I` from the start in `x`, and says whether `X` is inside
    /// the cone. `accuracy` is the residual allowed at a state, as a share of the right-hand side.
    ///
    /// Transient states get `α + scale` in place of `α`, because their moments decay at a rate of
    /// order 1 and not of order `α`.
    pub(crate) fn probe(
        &mut self,
        step: f64,
        rate: f64,
        x: &mut [f64],
        accuracy: f64,
    ) -> Result<bool, Error> {
        let blocks = self.rhs.chunks_exact_mut(self.unit.len());
        for (block, &is_recurrent) in blocks.zip(&self.solver.operator().recurrent) {
            let size = step + if is_recurrent { 0.0 } else { self.scale };
            for (entry, unit) in block.iter_mut().zip(&self.unit) {
                *entry = size * unit;
            }
        }
        // Near a pole the solution is so large that its rounding is a visible part of the residual.
        let rounding = |x: &[f64]| 1e-14 * surestep_linalg::norm(x);
        let goal = Goal::EachState((accuracy * step).max(rounding(x).min(0.2 * step)));
        let shift = 1.0 - rate * step;
        let solved = self.solver.solve_until(step, shift, &self.rhs, x, goal);
        let work = self.solver.spent();
        if !(self.watch)(work) {
            let bytes = size_of_val(x) as f64;
            return Err(Error::TooCostly { work, bytes });
        }
        solved?;
        match cone::is_positive(self.operator(), x) {
            // Nothing checks this verdict later, so it does not rest on a loose solve. If rounding
            // already limits the solution, solving again from it would only add noise.
            false if accuracy > FIRM && rounding(x) < FIRM * step => {
                self.probe(step, rate, x, FIRM)
            }
            // A stable step can magnify the error by 1e14 and more before it decays.
            false if self.proportional && rounding(x) > 0.2 * step => Err(Error::Rounding { step }),
            stable => {
                // At another rate, only a decay that is found says anything of stability.
                if rate == 0.0 || (stable && rate > 0.0) {
                    self.verdicts.push((step, stable));
                }
                Ok(stable)
            }
        }
    }

    /// [`probe`](Self::probe) from no start, where a solve that fails counts as unstable.
    pub(crate) fn is_surely_stable(&mut self, step: f64, rate: f64) -> Result<bool, Error> {
        match self.probe(step, rate, &mut vec![0.0; self.rhs.len()], 0.01) {
            Err(Error::Linalg(_)) => Ok(false),
            verdict => verdict,
        }
    }

    /// Roughly `(1 − ρ(L_α))/α`, by a few steps of inverse iteration.
    pub(crate) fn decay_rate(&mut self, step: f64) -> Result<f64, Error> {
        let mut x = vec![0.0; self.rhs.len()];
        if !self.probe(step, 0.0, &mut x, 0.1)? {
            return Err(Error::Unstable { step });
        }
        let mut gap = 0.0;
        for _ in 0..3 {
            self.rhs.copy_from_slice(&x);
            self.solver.solve(step, 1.0, &self.rhs, &mut x, 1e-3)?;
            gap = surestep_linalg::norm(&self.rhs) / surestep_linalg::norm(&x);
        }
        Ok(gap / step)
    }

    /// `ρ(L_α) − 1`, by Arnoldi's method on the inverse of `(1 + excess)·I − L_α`, which has to be
    /// stable. Its largest eigenvalue then belongs to `ρ`, whatever the period of the chain.
    pub(crate) fn radius_excess(
        &mut self,
        step: f64,
        excess: f64,
        tolerance: f64,
    ) -> Result<f64, Error> {
        let start = self.unit.repeat(self.operator().states());
        let shift = 1.0 + excess;
        let mut failure = None;
        let mut inverse = |x: &[f64], out: &mut [f64]| {
            out.fill(0.0);
            if failure.is_none() {
                failure = self
                    .solver
                    .solve(step, shift, x, out, 0.01 * tolerance)
                    .err();
            }
        };
        let options = KrylovOptions {
            tolerance,
            max_iterations: 200,
            restart: 20,
        };
        let found = dominant_eigenvalue(&mut inverse, &start, &options);
        failure.map_or(Ok(()), Err)?;
        let value = found?.value;
        Ok(excess - value.re.hypot(value.im).recip())
    }
}

/// The largest over the states of `Σ p_e·value(e)`.
pub(crate) fn worst_mean(model: &EdgeModel, value: impl Fn(usize) -> f64) -> f64 {
    let chain = model.chain().kernel();
    let mut means = vec![0.0; chain.states()];
    for (index, edge) in chain.edges().iter().enumerate() {
        means[edge.from] += edge.probability * value(index);
    }
    means.into_iter().fold(0.0, f64::max)
}
