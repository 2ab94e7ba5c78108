//! The equation `(shift − T_α)·x = rhs` for all moments, solved a part at a time.

use surestep_sa::Row;

use super::layout::{Family, Layout, Part};
use super::recursion::Stepper;
use crate::Error;
use crate::operator::{Direction, Moment, Solver};

/// Parts that the updates do not touch move with the chain alone, as they do at this share of a step.
const IDLE: f64 = 1e-40;

/// Where rounding keeps a solve from its tolerance, a residual up to this is accepted.
const ROUGHEST: f64 = 1e-7;

/// Under this `α·‖A‖`, the chain mixes long before the error moves.
const SMALL_STEP: f64 = 0.03;

/// The solvers of the homogeneous equations.
pub(super) struct Resolvent {
    vector: Solver,
    second: Solver,
    cross: Option<Solver>,
}

/// The coefficients of an equation, and the relative residual at which it counts as solved.
#[derive(Clone, Copy)]
pub(super) struct Equation {
    pub step: f64,
    pub shift: f64,
    pub tolerance: f64,
}

impl Resolvent {
    /// Sets up the solvers for steps like `step`.
    pub fn new(stepper: &Stepper<'_>, step: f64) -> Result<Self, Error> {
        let recursion = stepper.recursion;
        let model = recursion.thawed.as_ref().unwrap_or(recursion.model);
        let small = step * surestep_linalg::frobenius_norm(model.mean()) < SMALL_STEP;
        let solver = |moment| {
            Solver::new(model, moment, Direction::Forward).map(|solver| {
                if small {
                    solver.for_small_steps()
                } else {
                    solver
                }
            })
        };
        let Layout {
            dimension,
            averaged,
            ..
        } = stepper.layout;
        Ok(Self {
            vector: solver(Moment::First { columns: 1 })?,
            second: solver(Moment::Second)?,
            cross: averaged
                .then(|| solver(Moment::First { columns: dimension }))
                .transpose()?,
        })
    }

    /// The work of all solves so far.
    pub fn spent(&self) -> f64 {
        self.vector.spent() + self.second.spent() + self.cross.as_ref().map_or(0.0, Solver::spent)
    }

    /// The solution, for a shift above 1.
    pub fn solve(
        &mut self,
        stepper: &mut Stepper<'_>,
        equation: Equation,
        rhs: &Family,
    ) -> Result<Family, Error> {
        let mut x = Family::zeros(rhs.len());
        self.solve_part(stepper, equation, Part::Law, rhs, &mut x)?;
        self.complete(stepper, equation, rhs, x)
    }

    /// The fixed point of a stable step.
    pub fn stationary(&mut self, stepper: &mut Stepper<'_>, step: f64) -> Result<Family, Error> {
        let (layout, zeros) = (stepper.layout, stepper.recursion.zeros(stepper.layout));
        let (mut x, law) = (zeros.clone(), stepper.recursion.model.chain().stationary());
        for (block, &share) in x.chunks_exact_mut(layout.block()).zip(law) {
            block[layout.start(Part::Law)] = share;
        }
        self.complete(
            stepper,
            Equation {
                step,
                shift: 1.0,
                tolerance: 1e-13,
            },
            &zeros,
            x,
        )
    }

    /// Fills in the rest of `x`, given its law. The parts solved force those still to come.
    fn complete(
        &mut self,
        stepper: &mut Stepper<'_>,
        equation: Equation,
        rhs: &Family,
        mut x: Family,
    ) -> Result<Family, Error> {
        let mut forced = Family::zeros(rhs.len());
        for level in &stepper.layout.levels()[1..] {
            stepper.apply(equation.step, &x, &mut forced);
            forced.add(1.0, rhs);
            for &part in *level {
                self.solve_part(stepper, equation, part, &forced, &mut x)?;
            }
        }
        Ok(x)
    }

    fn solve_part(
        &mut self,
        stepper: &Stepper<'_>,
        equation: Equation,
        part: Part,
        rhs: &[f64],
        x: &mut [f64],
    ) -> Result<(), Error> {
        let (
            layout,
            Equation {
                step,
                shift,
                tolerance,
            },
        ) = (stepper.layout, equation);
        let (solver, idle) = match (part, &mut self.cross) {
            (Part::Second, _) => (&mut self.second, false),
            (Part::Cross, Some(cross)) => (cross, false),
            _ => (
                &mut self.vector,
                !matches!(part, Part::Mean | Part::Transient),
            ),
        };
        let places = places(layout, part);
        let size = solver.operator().block();
        let mut packed = vec![0.0; solver.operator().size()];
        for (packed, block) in packed
            .chunks_exact_mut(size)
            .zip(rhs.chunks_exact(layout.block()))
        {
            packed
                .iter_mut()
                .zip(&places)
                .for_each(|(entry, &(read, _))| *entry = block[read]);
        }
        if packed.iter().all(|&entry| entry == 0.0) {
            return Ok(());
        }
        // Rounding in a step is magnified by the steps that a part remembers: up to 1/(shift − 1).
        let rounding = if shift > 1.0 {
            4.0 * f64::EPSILON / (shift - 1.0)
        } else {
            0.0
        };
        let mut solve = |step: f64, rhs: &[f64], mut goal: f64| {
            let mut solution = vec![0.0; rhs.len()];
            while let Err(failure) = solver.solve(step, shift, rhs, &mut solution, goal) {
                goal *= 30.0;
                if goal > ROUGHEST.max(30.0 * rounding) {
                    return Err(failure);
                }
            }
            Ok(solution)
        };
        let (chain, undamped) = (stepper.recursion.model.chain(), tolerance.max(rounding));
        let solution = if idle {
            let mut solution = solve(IDLE * step, &packed, undamped)?;
            conserve(chain.stationary(), shift, &packed, &mut solution);
            solution
        } else if stepper.recursion.thawed.is_some() {
            // A residual that is small beside the noise would still swamp what never decays.
            let lasting = take_lasting(layout, part, chain.recurrent(), &mut packed);
            let mut solution = solve(step, &lasting, undamped)?;
            Row::Dense(&solve(step, &packed, tolerance)?).add_to(1.0, &mut solution);
            solution
        } else {
            solve(step, &packed, tolerance)?
        };
        for (solution, block) in solution
            .chunks_exact(size)
            .zip(x.chunks_exact_mut(layout.block()))
        {
            solution
                .iter()
                .zip(&places)
                .for_each(|(&entry, &(_, write))| block[write] = entry);
        }
        Ok(())
    }
}

/// For each number of a solver's block, where it is read from and written to in ours.
fn places(layout: Layout, part: Part) -> Vec<(usize, usize)> {
    let (d, start) = (layout.dimension, layout.start(part));
    let at = |i: usize, j: usize| start + i * layout.width + j;
    let by_columns = (0..d * d).map(|index| (index % d, index / d));
    match part {
        Part::Second => by_columns
            .map(|(i, j)| (at(i.max(j), i.min(j)), at(i, j)))
            .collect(),
        Part::Cross => by_columns.map(|(i, j)| (at(i, j), at(i, j))).collect(),
        _ => layout
            .rows(part, d)
            .flatten()
            .map(|place| (place, place))
            .collect(),
    }
}

/// Moves out of `packed` what can reach the moments of the frozen directions: those moments
/// themselves, and everything at a transient state.
fn take_lasting(layout: Layout, part: Part, recurrent: &[bool], packed: &mut [f64]) -> Vec<f64> {
    let (d, size) = (layout.dimension, packed.len() / recurrent.len());
    let take = |(index, entry): (usize, &mut f64)| {
        let (row, column) = (index % d, index % size / d);
        let frozen =
            row >= layout.recurrent && (part != Part::Second || column >= layout.recurrent);
        if frozen || !recurrent[index / size] {
            std::mem::take(entry)
        } else {
            0.0
        }
    };
    packed.iter_mut().enumerate().map(take).collect()
}

/// The chain keeps sums, so that of the solution is known exactly. A solver loses digits of it as
/// the shift nears 1.
fn conserve(stationary: &[f64], shift: f64, rhs: &[f64], solution: &mut [f64]) {
    let size = rhs.len() / stationary.len();
    let mut missing = vec![0.0; size];
    for (rhs, solution) in rhs.chunks_exact(size).zip(solution.chunks_exact(size)) {
        Row::Dense(rhs).add_to((shift - 1.0).recip(), &mut missing);
        Row::Dense(solution).add_to(-1.0, &mut missing);
    }
    for (solution, &share) in solution.chunks_exact_mut(size).zip(stationary) {
        Row::Dense(&missing).add_to(share, solution);
    }
}
