//! The equation `(shift·I − L_α)·x = rhs`.

use surestep_linalg::{self as linalg, KrylovOptions, Lu, Matrix, dot, gmres, norm};
use surestep_sa::check::check_positive;
use surestep_sa::{EdgeModel, Row};
use surestep_simd::Aligned;

use super::cost::{Cost, basis_size};
use super::map::{DenseOperator, Operator};
use super::moment::{Direction, Moment};
use super::preconditioner::Preconditioner;
use super::sweep::{Sweep, Sweeper, System};
use crate::Error;

/// Up to this many unknowns, elimination is quicker than iteration.
const DIRECT_UNKNOWNS: usize = 48;
/// Up to this many unknowns, elimination takes over once an iteration passes `RESCUE_ITERATIONS`.
const RESCUED_UNKNOWNS: usize = 2000;
const RESCUE_ITERATIONS: usize = 500;
/// The Krylov steps after which the other preconditioner gets a try.
const PATIENCE: usize = 60;
/// With this few feedback nodes, GMRES finds the chain's slow modes by itself.
const FEW_NODES: usize = 40;
pub(crate) const MAX_ITERATIONS: usize = 1500;
/// Up to this many states a Poisson solve costs about what a sweep does.
const SMALL_CHAIN: usize = 300;
const MAX_SWEEPS: f64 = 8.0;
/// Once an equation is solved a second time, as for a Krylov space of its inverse, it is assumed to
/// be solved this many more times, or as often again as so far if that is more.
const REPEATS: f64 = 7.0;

/// The last equation, the work that its first solve took, and its factors once it has any.
#[derive(Clone, Debug)]
struct LastSystem {
    system: System,
    work: f64,
    solves: f64,
    factors: Option<Lu>,
}

impl LastSystem {
    fn new(system: System, work: f64, factors: Option<Lu>) -> Self {
        Self {
            system,
            work,
            solves: 1.0,
            factors,
        }
    }
}

/// The size of residual at which a solve may stop.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    Whole(f64),
    /// For the block of each state.
    EachState(f64),
}

impl Goal {
    /// The factor by which a residual of blocks of this length misses the goal.
    fn excess(self, residual: &[f64], block: usize) -> f64 {
        match self {
            Self::Whole(goal) => norm(residual) / goal,
            Self::EachState(goal) => {
                let squares = residual.chunks_exact(block).map(|block| dot(block, block));
                squares.max_by(f64::total_cmp).unwrap_or(0.0).sqrt() / goal
            }
        }
    }
}

/// Solves `(shift·I − L_α)·x = rhs` for any step and shift.
///
/// One Gauss–Seidel sweep along the chain reduces the equation to the few states that close its
/// cycles. GMRES solves for those, preconditioned by the Lyapunov equation of `α·A` for the
/// average over states and, where the chain is slow, by its Poisson equation for the rest. Where
/// they are few and the same equation comes again, it is factored on them instead.
///
/// At recurrent states, the coordinates that only transient states update are left out: they have
/// no decay, and are zero in the solution.
#[derive(Clone, Debug)]
pub struct Solver {
    operator: Operator,
    sweep: Sweep,
    preconditioner: Preconditioner,
    /// The matrix, if it is small or iteration has stalled.
    direct: Option<DenseOperator>,
    last: Option<LastSystem>,
    /// The sweeps in one Krylov step: as many as cost about what the rest of the step does.
    sweeps: usize,
    pub(crate) max_iterations: usize,
    /// Whether the start is nearly a null vector of the equation, as it is close to a limit.
    pub(crate) is_near_pole: bool,
    /// The blocks of all nodes.
    nodes: Aligned,
    cost: Cost,
    spent: f64,
    budget: f64,
}

impl Solver {
    /// Prepares the solves. See [`Cost`] for their time and memory.
    ///
    /// # Errors
    /// A first moment has no columns.
    pub fn new(model: &EdgeModel, moment: Moment, direction: Direction) -> Result<Self, Error> {
        let operator = Operator::new(model, moment, direction);
        check_positive("the size of a block", operator.block() as f64)?;
        let cost = Cost::of(model, moment);
        let sweep = Sweep::new(&operator.map.network);
        let overhead = cost.coarse + (100 * sweep.feedback.len() * operator.packing.packed) as f64;
        let is_small = operator.unknowns() <= DIRECT_UNKNOWNS && moment != Moment::Fourth;
        Ok(Self {
            sweeps: (overhead / cost.apply).ceil().clamp(1.0, MAX_SWEEPS) as usize,
            max_iterations: MAX_ITERATIONS,
            is_near_pole: false,
            preconditioner: Preconditioner::new(model, &operator.map.network, &sweep),
            sweep,
            direct: is_small.then(DenseOperator::default),
            last: None,
            nodes: Aligned::zeros(operator.map.network.nodes() * operator.block()),
            operator,
            cost,
            spent: cost.setup,
            budget: f64::INFINITY,
        })
    }

    /// Makes solves fail with [`Error::TooCostly`] once their work, all told, passes `budget`.
    pub fn with_budget(self, budget: f64) -> Self {
        Self { budget, ..self }
    }

    /// Tunes the solver for steps well below the limit. There the Poisson equation is close to the
    /// true one, and on a small chain it is worth its cost from the start.
    pub fn for_small_steps(mut self) -> Self {
        let small = self.operator.states() <= SMALL_CHAIN && self.sweep.feedback.len() > 3;
        if small && self.direct.is_none() && !self.preconditioner.with_poisson {
            self.preconditioner.switch();
            self.sweeps = 1;
        }
        self
    }

    /// Allows this much more work from now on.
    pub(crate) fn extend_budget(&mut self, work: f64) {
        self.budget = self.budget.max(self.spent + work);
    }

    /// Counts work that is done beside the solves, in applications of the operator.
    pub(crate) fn charge(&mut self, applications: f64) -> Result<(), Error> {
        self.spent += applications * self.cost.apply;
        match self.spent > self.budget {
            true => Err(self.too_costly()),
            false => Ok(()),
        }
    }

    /// The map `L_α`.
    pub fn operator(&self) -> &Operator {
        &self.operator
    }

    /// The work of all solves so far, in the units of [`Cost`].
    pub fn spent(&self) -> f64 {
        self.spent
    }

    /// The work of a usual solve, now that the number of unknowns is known.
    pub fn usual_work(&self) -> f64 {
        self.work(8 + 16 / self.sweeps)
    }

    /// Solves from the start in `x`, to a residual of about `tolerance·‖rhs‖` or what rounding
    /// allows. Returns the number of Krylov steps.
    ///
    /// # Errors
    /// The step is not positive, a vector has the wrong size, or the iteration does not converge,
    /// as on a singular equation.
    pub fn solve(
        &mut self,
        step: f64,
        shift: f64,
        rhs: &[f64],
        x: &mut [f64],
        tolerance: f64,
    ) -> Result<usize, Error> {
        self.solve_until(step, shift, rhs, x, Goal::Whole(tolerance * norm(rhs)))
    }

    pub(crate) fn solve_until(
        &mut self,
        step: f64,
        shift: f64,
        rhs: &[f64],
        x: &mut [f64],
        goal: Goal,
    ) -> Result<usize, Error> {
        check_positive("the step", step)?;
        let expected = self.operator.size();
        for found in [rhs.len(), x.len()] {
            if found != expected {
                return Err(linalg::Error::SizeMismatch { expected, found }.into());
            }
        }
        let system = System { step, shift };
        if self.direct.is_some() {
            return self.eliminate(system, rhs, x).map(|()| 0);
        }
        if self.last.as_ref().is_some_and(|last| last.system == system) {
            self.factor_if_worthwhile(system);
            return self.iterate(system, rhs, x, goal);
        }
        self.last = None;
        let before = self.spent;
        let iterations = self.iterate(system, rhs, x, goal)?;
        if self.direct.is_none() {
            self.last = Some(LastSystem::new(system, self.spent - before, None));
        }
        Ok(iterations)
    }

    fn sweeper<'a>(
        &'a mut self,
        system: System,
        rhs: &'a [f64],
    ) -> (Sweeper<'a>, &'a Preconditioner) {
        let sweeper = Sweeper {
            operator: &self.operator,
            sweep: &self.sweep,
            nodes: &mut self.nodes,
            system,
            rhs,
        };
        (sweeper, &self.preconditioner)
    }

    /// Factors `I − T` for the sweep `T`, if that is less work than the solves to come.
    fn factor_if_worthwhile(&mut self, system: System) {
        let work = self.cost.factoring(self.sweep.feedback.len());
        let Some(last) = self.last.as_mut().filter(|last| last.factors.is_none()) else {
            return;
        };
        last.solves += 1.0;
        if work >= (last.solves.max(REPEATS) * last.work).min(self.budget - self.spent) {
            return;
        }
        let size = self.sweep.feedback.len() * self.operator.packing.packed;
        let (mut sweeper, _) = self.sweeper(system, &[]);
        let mut matrix = Matrix::zeros(size, size);
        let mut unit = vec![0.0; size];
        for j in 0..size {
            unit[j] = -1.0;
            sweeper.repeat(1, &unit, matrix.col_as_slice_mut(j));
            unit[j] = 0.0;
            matrix[(j, j)] += 1.0;
        }
        self.spent += work;
        // With no work left to save, a singular equation is not factored again, but left to the iteration.
        self.last = Some(LastSystem::new(system, 0.0, Lu::new(matrix.as_ref()).ok()));
    }

    fn iterate(
        &mut self,
        system: System,
        rhs: &[f64],
        x: &mut [f64],
        goal: Goal,
    ) -> Result<usize, Error> {
        let System { step, shift } = system;
        let moment = self.operator.packing.moment;
        let packed = self.operator.packing.packed;
        let rescuable = self.max_iterations > RESCUE_ITERATIONS
            && self.operator.unknowns() <= RESCUED_UNKNOWNS
            && moment != Moment::Fourth;
        let most = match rescuable {
            true => RESCUE_ITERATIONS,
            false => self.max_iterations,
        };
        self.preconditioner.coarse.prepare(moment, step, shift);
        let mut unknowns = self.sweep.feedback_of(&self.operator, step, x);
        let mut residual = self.residual(system, rhs, &unknowns);
        if let Some(factors) = self.last.as_ref().and_then(|last| last.factors.as_ref()) {
            Row::Dense(&factors.solve(&residual)).add_to(1.0, &mut unknowns);
            residual = self.residual(system, rhs, &unknowns);
        }
        // On a large chain each preconditioner is tried once, and the better one is kept.
        let is_large = self.sweep.feedback.len() > FEW_NODES;
        let mut turns = if is_large { 2 } else { 0 };
        let mut iterations = 0;
        let mut other_gain = f64::INFINITY;
        while goal.excess(&residual, packed) > 1.0 {
            let affordable = ((self.budget - self.spent) / self.work(25) * 25.0) as usize;
            if affordable == 0 {
                return Err(self.too_costly());
            }
            let allowed = if turns > 0 { PATIENCE } else { usize::MAX }
                .min(most.saturating_sub(iterations).max(1))
                .min(affordable);
            let before = norm(&residual);
            let aim = match goal {
                Goal::Whole(goal) => goal,
                // As the residual falls it concentrates at a few states, so the aim is set again
                // after each pass.
                Goal::EachState(size) => size.max(0.4 * before / goal.excess(&residual, packed)),
            };
            let (taken, outcome) = self.correct(system, &residual, &mut unknowns, aim, allowed);
            iterations += taken;
            residual = self.residual(system, rhs, &unknowns);
            let failure = match (outcome, goal) {
                (Err(failure), _) => failure,
                (Ok(()), Goal::EachState(size)) if aim > size && norm(&residual) < 0.5 * before => {
                    continue;
                }
                (Ok(()), _) => break,
            };
            if rescuable && iterations >= most {
                self.direct = Some(DenseOperator::default());
                self.last = None;
                return self.eliminate(system, rhs, x).map(|()| iterations);
            }
            let gain = (before / norm(&residual)).ln() / taken as f64;
            let has_stalled = !gain.is_finite() || (turns == 0 && taken < affordable);
            if has_stalled || iterations >= self.max_iterations {
                return Err(failure.into());
            }
            if turns > 0 && other_gain > gain {
                self.preconditioner.switch();
            }
            turns -= 1;
            other_gain = gain;
        }
        x.copy_from_slice(&self.nodes[..x.len()]);
        if x.iter().all(|entry| entry.is_finite()) {
            return Ok(iterations);
        }
        Err(Error::Linalg(linalg::Error::NoConvergence {
            iterations,
            backward_error: f64::INFINITY,
        }))
    }

    fn too_costly(&self) -> Error {
        Error::TooCostly {
            work: self.spent,
            bytes: self.cost.solve_bytes,
        }
    }

    fn work(&self, iterations: usize) -> f64 {
        let unknowns = self.sweep.feedback.len() * self.operator.packing.packed;
        let overlaps = 2 * iterations.min(basis_size(unknowns)) + 20;
        let poisson = f64::from(self.preconditioner.with_poisson) * self.cost.apply;
        let sweeping = self.sweeps as f64 * self.cost.apply;
        iterations as f64 * (sweeping + self.cost.coarse + poisson + (overlaps * unknowns) as f64)
    }

    /// What a sweep changes at the feedback nodes. It leaves the other nodes solved.
    fn residual(&mut self, system: System, rhs: &[f64], unknowns: &[f64]) -> Vec<f64> {
        let mut change = vec![0.0; unknowns.len()];
        let (mut sweeper, _) = self.sweeper(system, rhs);
        sweeper.repeat(1, unknowns, &mut change);
        Row::Dense(unknowns).add_to(-1.0, &mut change);
        self.spent += self.cost.apply;
        change
    }

    /// Runs GMRES on the residual, and adds what it finds. Returns the steps taken.
    ///
    /// With `T` a sweep, it solves `(I − Tᵏ)·y = residual`; the correction is `(I + … + Tᵏ⁻¹)·y`.
    /// Near a pole it would spend half its steps on the direction of the start. So the image of that is
    /// projected out, and its share is found afterwards (de Sturler, 1996).
    fn correct(
        &mut self,
        system: System,
        residual: &[f64],
        unknowns: &mut [f64],
        goal: f64,
        max_iterations: usize,
    ) -> (usize, Result<(), linalg::Error>) {
        let sweeps = self.sweeps;
        let is_near_pole = self.is_near_pole;
        let (mut sweeper, preconditioner) = self.sweeper(system, &[]);
        let (operator, sweep) = (sweeper.operator, sweeper.sweep);
        let mut taken = 0;
        let mut reduced = |x: &[f64], out: &mut [f64]| {
            taken += 1;
            sweeper.repeat(sweeps, x, out);
            for (after, before) in out.iter_mut().zip(x) {
                *after = before - *after;
            }
        };
        let mut image = vec![0.0; unknowns.len()];
        let mut known = Vec::new();
        if is_near_pole {
            reduced(unknowns, &mut image);
            known.clone_from(&image);
        }
        let square = Some(dot(&known, &known)).filter(|square| square.is_normal());
        let project = |x: &mut [f64]| {
            if let Some(square) = square {
                Row::Dense(&known).add_to(-dot(&known, x) / square, x);
            }
        };
        let mut projected = residual.to_vec();
        project(&mut projected);
        let options = KrylovOptions {
            tolerance: (goal / norm(&projected)).max(1e-14),
            max_iterations,
            restart: basis_size(unknowns.len()),
        };
        let mut correction = vec![0.0; unknowns.len()];
        let outcome = gmres(
            &mut |x, out| {
                reduced(x, out);
                project(out);
            },
            &mut |x, out| preconditioner.apply(operator, sweep, system.step, sweeps, x, out),
            &projected,
            &mut correction,
            &options,
        );
        if let Some(square) = square {
            reduced(&correction, &mut image);
            let share = (dot(&known, residual) - dot(&known, &image)) / square;
            Row::Dense(unknowns).add_to(share, &mut correction);
        }
        Row::Dense(&correction).add_to(1.0, unknowns);
        for _ in 1..sweeps {
            sweeper.repeat(1, &correction, &mut image);
            Row::Dense(&image).add_to(1.0, unknowns);
            std::mem::swap(&mut correction, &mut image);
        }
        self.spent += self.work(taken);
        (taken, outcome.map(drop))
    }

    fn eliminate(&mut self, system: System, rhs: &[f64], x: &mut [f64]) -> Result<(), Error> {
        let operator = &self.operator;
        let unknowns = operator.unknowns();
        if unknowns > DIRECT_UNKNOWNS && self.spent > self.budget {
            return Err(self.too_costly());
        }
        let known = self.last.take().filter(|last| last.system == system);
        let factors = match known.and_then(|last| last.factors) {
            Some(factors) => factors,
            None => {
                let direct = self.direct.get_or_insert_default();
                let forming = direct.applications(operator, system.step) as f64 * self.cost.apply;
                self.spent += forming + (unknowns as f64).powi(3) / 3.0;
                let mut matrix = direct.complement(operator, system.step);
                (0..unknowns).for_each(|i| matrix[(i, i)] += system.shift - 1.0);
                Lu::new(matrix.as_ref())?
            }
        };
        self.spent += self.cost.apply + (x.len() as f64).powi(2) * 10.0;
        let mut packed = vec![0.0; unknowns];
        x.copy_from_slice(rhs);
        operator.truncate(x);
        operator.packing.pack(x, &mut packed);
        operator.packing.unpack(&factors.solve(&packed), x);
        self.last = Some(LastSystem::new(system, 0.0, Some(factors)));
        Ok(())
    }
}
