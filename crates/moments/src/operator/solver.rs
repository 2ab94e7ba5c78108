//! The equation `(shift·I − L_α)·x = rhs`.

use std::cell::Cell;

use aligned_vec::AVec;
use surestep_linalg::{self as linalg, KrylovOptions, Lu, Matrix, combine, dot, gmres, norm};
use surestep_markov::PoissonSolver;
use surestep_sa::source::StartedChain;
use surestep_sa::{EdgeModel, Row};

use super::coarse::Coarse;
use super::kernel::{Inputs, Kernel, Relaxation};
use super::lanes::aligned_zeros;
use super::sweep::Sweep;
use super::{Cost, Direction, Moment, Operator, Weights};
use crate::Error;
use crate::error::check_positive;

/// Up to this many unknowns, elimination is quicker than iteration.
const DIRECT_UNKNOWNS: usize = 48;
/// Up to this many, elimination takes over for good from an iteration that needs more Krylov steps
/// than that.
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
const BASIS_BYTES: usize = 400 << 20;

/// The Krylov vectors kept, for this many unknowns.
pub(super) fn basis_size(unknowns: usize) -> usize {
    (BASIS_BYTES / 8 / unknowns.max(1)).clamp(12, 250)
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
/// average over states and, where the chain is slow, by its Poisson equation for the rest.
///
/// At recurrent states, the coordinates that only transient states update are left out: they have
/// no decay, and are zero in the solution.
#[derive(Clone, Debug)]
pub struct Solver {
    operator: Operator,
    direction: Direction,
    chain: StartedChain,
    sweep: Sweep,
    coarse: Coarse,
    /// `I − P`, `B` and `C`, if they are small or iteration has stalled.
    direct: Option<[Matrix; 3]>,
    /// Factored when first needed. The inner `None` is a chain too large for that.
    poisson: Option<Option<PoissonSolver>>,
    with_poisson: bool,
    /// The sweeps in one Krylov step: as many as cost about what the rest of the step does.
    sweeps: usize,
    pub(crate) max_iterations: usize,
    /// The blocks of all nodes.
    nodes: AVec<f64>,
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
        let unknowns = operator.network.states() * operator.layout.packed();
        let mean = match direction {
            Direction::Adjoint => model.mean(),
            Direction::Forward => model.mean().transpose(),
        };
        let cost = Cost::of(model, moment);
        let sweep = Sweep::new(&operator.network, model.chain().stationary(), direction);
        let overhead = cost.coarse + (100 * sweep.feedback.len() * operator.layout.packed()) as f64;
        Ok(Self {
            direction,
            sweeps: (overhead / cost.apply).round().clamp(1.0, MAX_SWEEPS) as usize,
            max_iterations: MAX_ITERATIONS,
            chain: model.chain().clone(),
            sweep,
            coarse: Coarse::new(mean.to_owned()),
            direct: (unknowns <= DIRECT_UNKNOWNS && moment != Moment::Fourth)
                .then(|| operator.matrices()),
            poisson: None,
            with_poisson: false,
            nodes: aligned_zeros(operator.network.nodes() * operator.block()),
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
    /// The step is not positive, a family has the wrong size, or the iteration does not converge,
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
        if let Some(parts) = &self.direct {
            if parts[0].nrows() > DIRECT_UNKNOWNS && self.spent > self.budget {
                return Err(self.too_costly());
            }
            let factoring = (parts[0].nrows() as f64).powi(3) / 3.0;
            self.spent += self.cost.apply + factoring.max((expected as f64).powi(2) * 10.0);
            return eliminate(&self.operator, parts, (step, shift), rhs, x).map(|()| 0);
        }
        let layout = &self.operator.layout;
        let rescuable = self.max_iterations > RESCUE_ITERATIONS
            && self.operator.states() * layout.packed() <= RESCUED_UNKNOWNS
            && layout.moment != Moment::Fourth;
        let most = if rescuable {
            RESCUE_ITERATIONS
        } else {
            self.max_iterations
        };
        self.coarse.prepare(&self.operator.layout, step, shift);
        let mut unknowns = self.read_start(step, x);
        let packed = self.operator.layout.packed();
        let mut residual = self.residual((step, shift), rhs, &unknowns);
        // On a large chain each preconditioner has one turn, and the better one goes on.
        let mut turns = if self.sweep.feedback.len() > FEW_NODES {
            2
        } else {
            0
        };
        let (mut iterations, mut other_gain) = (0, f64::INFINITY);
        while goal.excess(&residual, packed) > 1.0 {
            let affordable = ((self.budget - self.spent) / self.work(25) * 25.0) as usize;
            if affordable == 0 {
                return Err(self.too_costly());
            }
            let allowed = if turns > 0 { PATIENCE } else { usize::MAX }.min(most - iterations);
            let before = norm(&residual);
            let aim = match goal {
                Goal::Whole(goal) => goal,
                // The residual gathers at a few states as it falls.
                Goal::EachState(size) => size.max(0.4 * before / goal.excess(&residual, packed)),
            };
            let (taken, outcome) = self.correct(
                (step, shift),
                &residual,
                &mut unknowns,
                aim,
                allowed.min(affordable),
            );
            iterations += taken;
            residual = self.residual((step, shift), rhs, &unknowns);
            let failure = match (outcome, goal) {
                (Err(failure), _) => failure,
                (Ok(()), Goal::EachState(size)) if aim > size && norm(&residual) < 0.5 * before => {
                    continue;
                }
                (Ok(()), _) => break,
            };
            if rescuable && iterations >= most {
                self.direct = Some(self.operator.matrices());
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
            (turns, other_gain) = (turns - 1, gain);
        }
        x.copy_from_slice(&self.nodes[..expected]);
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
        let unknowns = self.sweep.feedback.len() * self.operator.layout.packed();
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
        let (operator, layout) = (&self.operator, &self.operator.layout);
        let mut unknowns = vec![0.0; self.sweep.feedback.len() * layout.packed()];
        let mut block = vec![0.0; layout.block()];
        for (&node, packed) in self
            .sweep
            .feedback
            .iter()
            .zip(unknowns.chunks_exact_mut(layout.packed()))
        {
            if node < operator.network.states() {
                block.copy_from_slice(&x[node * layout.block()..][..layout.block()]);
            } else {
                let inputs = Inputs {
                    states: x,
                    junctions: &[],
                };
                Kernel::new(operator, Weights::step(step)).fill(inputs, node, &mut block);
            }
            layout.pack(&block, packed);
        }
        unknowns
    }

    /// What a sweep changes at the feedback nodes. It leaves the other nodes solved.
    fn residual(&mut self, (step, shift): (f64, f64), rhs: &[f64], unknowns: &[f64]) -> Vec<f64> {
        let mut change = vec![0.0; unknowns.len()];
        let relaxation = Relaxation {
            order: &self.sweep.order,
            shift,
            rhs: Some(rhs),
        };
        relax(
            &self.operator,
            &self.sweep,
            (step, relaxation, 1),
            &mut self.nodes,
            unknowns,
            &mut change,
        );
        Row::Dense(unknowns).add_to(-1.0, &mut change);
        self.spent += self.cost.apply;
        change
    }

    /// Runs GMRES on the residual, and adds what it finds. Returns the steps taken.
    ///
    /// With `T` a sweep, it solves `(I − Tᵏ)·y = residual`; the correction is `(I + … + Tᵏ⁻¹)·y`.
    fn correct(
        &mut self,
        (step, shift): (f64, f64),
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
        let (layout, taken) = (&operator.layout, Cell::new(0));
        let relaxation = Relaxation {
            order: &sweep.order,
            shift,
            rhs: None,
        };
        let (sweeps, mut image) = (self.sweeps, vec![0.0; unknowns.len()]);
        let mut reduced = |x: &[f64], out: &mut [f64]| {
            taken.set(taken.get() + 1);
            relax(operator, sweep, (step, relaxation, sweeps), nodes, x, out);
            out.iter_mut()
                .zip(x)
                .for_each(|(after, before)| *after = before - *after);
        };
        let poisson = self
            .poisson
            .as_ref()
            .and_then(Option::as_ref)
            .filter(|_| self.with_poisson);
        let (mut average, mut block) = (vec![0.0; layout.packed()], vec![0.0; layout.block()]);
        let mut precondition = |x: &[f64], out: &mut [f64]| {
            average.fill(0.0);
            for (part, &inflow) in x.chunks_exact(layout.packed()).zip(&sweep.inflow) {
                Row::Dense(part).add_to(inflow, &mut average);
            }
            layout.unpack(&average, &mut block);
            coarse.solve(layout, &mut block);
            layout.pack(&block, &mut average);
            out.fill(0.0);
            for (part, share) in out.chunks_exact_mut(layout.packed()).zip(&sweep.share) {
                Row::Dense(&average).add_to(share / step, part);
            }
            if let Some(poisson) = poisson {
                sweep.add_poisson(&operator.network, (poisson, self.direction), x, out);
            }
            let share = (sweeps as f64).recip();
            out.iter_mut()
                .zip(x)
                .for_each(|(slow, x)| *slow = x + share * *slow);
        };
        let options = KrylovOptions {
            tolerance: (goal / norm(residual)).max(1e-14),
            max_iterations,
            restart: basis_size(unknowns.len()),
        };
        let mut correction = vec![0.0; unknowns.len()];
        let outcome = gmres(
            &mut reduced,
            &mut precondition,
            residual,
            &mut correction,
            &options,
        );
        Row::Dense(&correction).add_to(1.0, unknowns);
        for _ in 1..sweeps {
            relax(
                operator,
                sweep,
                (step, relaxation, 1),
                nodes,
                &correction,
                &mut image,
            );
            Row::Dense(&image).add_to(1.0, unknowns);
            std::mem::swap(&mut correction, &mut image);
        }
        self.spent += self.work(taken.get());
        (taken.get(), outcome.map(drop))
    }
}

/// Sweeps `count` times from the feedback blocks `before`, and writes their new values to `after`.
fn relax(
    operator: &Operator,
    sweep: &Sweep,
    (step, relaxation, count): (f64, Relaxation<'_>, usize),
    nodes: &mut [f64],
    before: &[f64],
    after: &mut [f64],
) {
    let layout = &operator.layout;
    let at = |node: usize| node * layout.block()..(node + 1) * layout.block();
    for (&node, packed) in sweep
        .feedback
        .iter()
        .zip(before.chunks_exact(layout.packed()))
    {
        layout.unpack(packed, &mut nodes[at(node)]);
    }
    for _ in 0..count {
        Kernel::new(operator, Weights::step(step)).relax(relaxation, nodes);
    }
    for (&node, packed) in sweep
        .feedback
        .iter()
        .zip(after.chunks_exact_mut(layout.packed()))
    {
        layout.pack(&nodes[at(node)], packed);
    }
}

fn eliminate(
    operator: &Operator,
    [gap, linear, quadratic]: &[Matrix; 3],
    (step, shift): (f64, f64),
    rhs: &[f64],
    x: &mut [f64],
) -> Result<(), Error> {
    let mut matrix = combine(step, linear.as_ref(), -step * step, quadratic.as_ref());
    linalg::add_scaled(matrix.as_mut(), 1.0, gap.as_ref());
    (0..matrix.nrows()).for_each(|i| matrix[(i, i)] += shift - 1.0);
    let mut packed = vec![0.0; matrix.nrows()];
    x.copy_from_slice(rhs);
    operator.truncate(x);
    operator.layout.pack(x, &mut packed);
    operator
        .layout
        .unpack(&Lu::new(matrix.as_ref())?.solve(&packed), x);
    Ok(())
}
