//! The equation `(shift·I − L_α)·x = rhs`.

use std::cell::Cell;

use surestep_linalg::{self as linalg, KrylovOptions, Lu, Matrix, dot, gmres, norm};
use surestep_markov::PoissonSolver;
use surestep_sa::check::check_positive;
use surestep_sa::source::StartedChain;
use surestep_sa::{EdgeModel, Row};
use surestep_simd::Aligned;

use super::coarse::Coarse;
use super::cost::{Cost, basis_size};
use super::kernel::Relaxation;
use super::map::{DenseOperator, Operator};
use super::moment::{Direction, Moment};
use super::sweep::Sweep;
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

/// The two numbers in `shift·I − L_step`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct System {
    step: f64,
    shift: f64,
}

/// The last equation, the work that its first solve took, and its factors once it has any.
#[derive(Clone, Debug)]
struct LastSystem {
    system: System,
    work: f64,
    solves: f64,
    factors: Option<Lu>,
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
    chain: StartedChain,
    sweep: Sweep,
    coarse: Coarse,
    /// The matrix, if it is small or iteration has stalled.
    direct: Option<DenseOperator>,
    last: Option<LastSystem>,
    /// Factored when first needed. The inner `None` is a chain too large for that.
    poisson: Option<Option<PoissonSolver>>,
    with_poisson: bool,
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
        let unknowns = operator.map.network.states() * operator.packing.packed();
        let mean = match direction {
            Direction::Adjoint => model.mean(),
            Direction::Forward => model.mean().transpose(),
        };
        let cost = Cost::of(model, moment);
        let sweep = Sweep::new(&operator.map.network, model.chain().stationary(), direction);
        let overhead =
            cost.coarse + (100 * sweep.feedback.len() * operator.packing.packed()) as f64;
        Ok(Self {
            sweeps: (overhead / cost.apply).ceil().clamp(1.0, MAX_SWEEPS) as usize,
            max_iterations: MAX_ITERATIONS,
            is_near_pole: false,
            chain: model.chain().clone(),
            sweep,
            coarse: Coarse::new(mean.to_owned()),
            direct: (unknowns <= DIRECT_UNKNOWNS && moment != Moment::Fourth)
                .then(DenseOperator::default),
            last: None,
            poisson: None,
            with_poisson: false,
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
        if small && self.direct.is_none() && !self.with_poisson {
            self.switch_preconditioner();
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
        if let Some(found) = [rhs.len(), x.len()]
            .into_iter()
            .find(|&found| found != expected)
        {
            return Err(linalg::Error::SizeMismatch { expected, found }.into());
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
            self.last = Some(LastSystem {
                system,
                work: self.spent - before,
                solves: 1.0,
                factors: None,
            });
        }
        Ok(iterations)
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
        let size = self.sweep.feedback.len() * self.operator.packing.packed();
        let mut sweeper = Sweeper {
            operator: &self.operator,
            sweep: &self.sweep,
            nodes: &mut self.nodes,
            system,
            rhs: None,
        };
        let mut matrix = Matrix::zeros(size, size);
        let mut unit = vec![0.0; size];
        for j in 0..size {
            unit[j] = -1.0;
            sweeper.run(1, &unit, matrix.col_as_slice_mut(j));
            unit[j] = 0.0;
            matrix[(j, j)] += 1.0;
        }
        self.spent += work;
        last.factors = Lu::new(matrix.as_ref()).ok();
        // A singular equation is left to the iteration, and not tried again.
        last.work = 0.0;
    }

    fn iterate(
        &mut self,
        system: System,
        rhs: &[f64],
        x: &mut [f64],
        goal: Goal,
    ) -> Result<usize, Error> {
        let System { step, shift } = system;
        let packing = &self.operator.packing;
        let rescuable = self.max_iterations > RESCUE_ITERATIONS
            && self.operator.states() * packing.packed() <= RESCUED_UNKNOWNS
            && packing.moment != Moment::Fourth;
        let most = if rescuable {
            RESCUE_ITERATIONS
        } else {
            self.max_iterations
        };
        self.coarse
            .prepare(self.operator.packing.moment, step, shift);
        let mut unknowns = self.read_start(step, x);
        let packed = self.operator.packing.packed();
        let mut residual = self.residual(system, rhs, &unknowns);
        if let Some(factors) = self.last.as_ref().and_then(|last| last.factors.as_ref()) {
            Row::Dense(&factors.solve(&residual)).add_to(1.0, &mut unknowns);
            residual = self.residual(system, rhs, &unknowns);
        }
        // On a large chain each preconditioner is tried once, and the better one is kept.
        let mut turns = if self.sweep.feedback.len() > FEW_NODES {
            2
        } else {
            0
        };
        let mut iterations = 0;
        let mut other_gain = f64::INFINITY;
        while goal.excess(&residual, packed) > 1.0 {
            let affordable = ((self.budget - self.spent) / self.work(25) * 25.0) as usize;
            if affordable == 0 {
                return Err(self.too_costly());
            }
            let allowed = if turns > 0 { PATIENCE } else { usize::MAX }
                .min(most.saturating_sub(iterations).max(1));
            let before = norm(&residual);
            let aim = match goal {
                Goal::Whole(goal) => goal,
                // As the residual falls it concentrates at a few states, so the aim is set again
                // after each pass.
                Goal::EachState(size) => size.max(0.4 * before / goal.excess(&residual, packed)),
            };
            let (taken, outcome) = self.correct(
                system,
                &residual,
                &mut unknowns,
                aim,
                allowed.min(affordable),
            );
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
                return self
                    .solve_until(step, shift, rhs, x, goal)
                    .map(|_| iterations);
            }
            let gain = (before / norm(&residual)).ln() / taken as f64;
            if iterations >= self.max_iterations
                || !gain.is_finite()
                || (turns == 0 && taken < affordable)
            {
                return Err(failure.into());
            }
            if turns > 0 && other_gain > gain {
                self.switch_preconditioner();
            }
            turns -= 1;
            other_gain = gain;
        }
        x.copy_from_slice(&self.nodes[..x.len()]);
        if x.iter().all(|entry| entry.is_finite()) {
            Ok(iterations)
        } else {
            Err(linalg::Error::NoConvergence {
                iterations,
                backward_error: f64::INFINITY,
            }
            .into())
        }
    }

    fn too_costly(&self) -> Error {
        Error::TooCostly {
            work: self.spent,
            bytes: self.cost.solve_bytes,
        }
    }

    fn switch_preconditioner(&mut self) {
        let factor = || PoissonSolver::new(self.chain.kernel(), self.chain.stationary()).ok();
        self.with_poisson = !self.with_poisson && self.poisson.get_or_insert_with(factor).is_some();
    }

    fn work(&self, iterations: usize) -> f64 {
        let unknowns = self.sweep.feedback.len() * self.operator.packing.packed();
        let overlaps = 2 * iterations.min(basis_size(unknowns)) + 20;
        let poisson = f64::from(self.with_poisson) * self.cost.apply;
        iterations as f64
            * (self.sweeps as f64 * self.cost.apply
                + self.cost.coarse
                + poisson
                + (overlaps * unknowns) as f64)
    }

    /// The packed blocks of the feedback nodes, given those of the states.
    fn read_start(&self, step: f64, x: &[f64]) -> Vec<f64> {
        let operator = &self.operator;
        let packing = &operator.packing;
        let mut unknowns = vec![0.0; self.sweep.feedback.len() * packing.packed()];
        let mut block = vec![0.0; packing.block()];
        for (&node, packed) in self
            .sweep
            .feedback
            .iter()
            .zip(unknowns.chunks_exact_mut(packing.packed()))
        {
            if node < operator.map.network.states() {
                block.copy_from_slice(&x[node * packing.block()..][..packing.block()]);
            } else {
                operator.map.fill_junction(step, x, node, &mut block);
            }
            packing.pack(&block, packed);
        }
        unknowns
    }

    /// What a sweep changes at the feedback nodes. It leaves the other nodes solved.
    fn residual(&mut self, system: System, rhs: &[f64], unknowns: &[f64]) -> Vec<f64> {
        let mut change = vec![0.0; unknowns.len()];
        let mut sweeper = Sweeper {
            operator: &self.operator,
            sweep: &self.sweep,
            nodes: &mut self.nodes,
            system,
            rhs: Some(rhs),
        };
        sweeper.run(1, unknowns, &mut change);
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
        let Self {
            operator,
            sweep,
            coarse,
            nodes,
            ..
        } = self;
        let packing = &operator.packing;
        let taken = Cell::new(0);
        let sweeps = self.sweeps;
        let mut sweeper = Sweeper {
            operator,
            sweep,
            nodes,
            system,
            rhs: None,
        };
        let mut reduced = |x: &[f64], out: &mut [f64]| {
            taken.set(taken.get() + 1);
            sweeper.run(sweeps, x, out);
            out.iter_mut()
                .zip(x)
                .for_each(|(after, before)| *after = before - *after);
        };
        let mut image = vec![0.0; unknowns.len()];
        let mut known = Vec::new();
        if self.is_near_pole {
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
        let poisson = self
            .poisson
            .as_ref()
            .and_then(Option::as_ref)
            .filter(|_| self.with_poisson);
        let mut average = vec![0.0; packing.packed()];
        let mut block = vec![0.0; packing.block()];
        let mut precondition = |x: &[f64], out: &mut [f64]| {
            average.fill(0.0);
            for (part, &inflow) in x.chunks_exact(packing.packed()).zip(&sweep.inflow) {
                Row::Dense(part).add_to(inflow, &mut average);
            }
            packing.unpack(&average, &mut block);
            coarse.solve(packing, &mut block);
            packing.pack(&block, &mut average);
            let per_sweep = (sweeps as f64).recip();
            let parts = out
                .chunks_exact_mut(packing.packed())
                .zip(x.chunks_exact(packing.packed()));
            for ((out, x), share) in parts.zip(&sweep.share) {
                let scale = per_sweep * share / system.step;
                for ((out, x), slow) in out.iter_mut().zip(x).zip(&average) {
                    *out = x + scale * slow;
                }
            }
            if let Some(poisson) = poisson {
                sweep.add_poisson(&operator.map.network, poisson, per_sweep, x, out);
            }
        };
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
            &mut precondition,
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
            sweeper.run(1, &correction, &mut image);
            Row::Dense(&image).add_to(1.0, unknowns);
            std::mem::swap(&mut correction, &mut image);
        }
        self.spent += self.work(taken.get());
        (taken.get(), outcome.map(drop))
    }

    fn eliminate(&mut self, system: System, rhs: &[f64], x: &mut [f64]) -> Result<(), Error> {
        let operator = &self.operator;
        let unknowns = operator.states() * operator.packing.packed();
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
        self.last = Some(LastSystem {
            system,
            work: 0.0,
            solves: 1.0,
            factors: Some(factors),
        });
        Ok(())
    }
}

/// Gauss–Seidel sweeps for one equation, as a map of the packed blocks of the feedback nodes.
struct Sweeper<'a> {
    operator: &'a Operator,
    sweep: &'a Sweep,
    nodes: &'a mut [f64],
    system: System,
    rhs: Option<&'a [f64]>,
}

impl Sweeper<'_> {
    /// Sweeps `count` times from the blocks `before`, and writes their new values to `after`.
    fn run(&mut self, count: usize, before: &[f64], after: &mut [f64]) {
        let Operator {
            map,
            packing,
            recurrent,
        } = self.operator;
        let at = |node: usize| node * packing.block()..(node + 1) * packing.block();
        for (&node, packed) in self
            .sweep
            .feedback
            .iter()
            .zip(before.chunks_exact(packing.packed()))
        {
            packing.unpack(packed, &mut self.nodes[at(node)]);
        }
        let relaxation = Relaxation {
            order: &self.sweep.order,
            shift: self.system.shift,
            rhs: self.rhs,
            frozen: &packing.frozen,
            recurrent,
        };
        (0..count).for_each(|_| map.relax(self.system.step, relaxation, self.nodes));
        for (&node, packed) in self
            .sweep
            .feedback
            .iter()
            .zip(after.chunks_exact_mut(packing.packed()))
        {
            packing.pack(&self.nodes[at(node)], packed);
        }
    }
}
