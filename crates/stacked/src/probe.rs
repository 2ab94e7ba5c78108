//! Reads an affine map off a machine. One lane holds a point, and each of the others a basis vector.
//!
//! These are the *columns* of a probe: column 0 is the point, and column `j + 1` is the coordinate `j`.
//! A machine holds one group of [`LANES`] columns.

use std::ops::Range;

use surestep_linalg::Matrix;
use surestep_rule::{Cell, Input, Line, Machine, Program};
use surestep_sa::rule::Unsupported;
use surestep_sa::{Error, Row};

use crate::spans::{Block, dimension};

pub(crate) const LANES: usize = 8;

pub(crate) type Lanes = [f64; LANES];

/// A step so small that only the first order in it survives rounding. It is a power of two.
pub(crate) const SMALL_STEP: f64 = f64::EPSILON * f64::EPSILON;

/// The work of a program in all lanes that one core does in about a second.
pub(crate) const WORK_PER_SECOND: f64 = 1e9;

/// The machines that a probe of these blocks needs.
pub(crate) fn groups(blocks: &[Block]) -> usize {
    (1 + dimension(blocks)).div_ceil(LANES)
}

/// The columns of a group that exist, where there are this many coordinates.
pub(crate) fn columns(group: usize, coordinates: usize) -> Range<usize> {
    group * LANES..(coordinates + 1).min((group + 1) * LANES)
}

/// Writes a group's columns of one block, as its variable's value of `lag` steps ago.
pub(crate) fn write_columns(
    machine: &mut Machine<LANES>,
    group: usize,
    block: &Block,
    lag: usize,
    point: &[f64],
) {
    machine.set_forcing(std::array::from_fn(|lane| f64::from(group + lane == 0)));
    let line = machine.line_mut(block.cell.line, lag);
    line.fill([0.0; LANES]);
    for lane in 0..LANES {
        match (group * LANES + lane).checked_sub(1) {
            None => line
                .iter_mut()
                .zip(point)
                .for_each(|(entry, &value)| entry[lane] = value),
            Some(index) if block.coordinates().contains(&index) => {
                let vector = block.span.vector(index - block.first);
                vector.for_each(|i, value| line[i][lane] = value);
            }
            Some(_) => {}
        }
    }
}

/// A machine for small steps, with the slow variables held at a group's columns. The point is `theta`,
/// with the other slow variables at zero.
pub(crate) fn holding_slow(
    blank: &Machine<LANES>,
    program: &Program,
    slow: &[Block],
    group: usize,
    theta: &[f64],
) -> Machine<LANES> {
    let mut machine = blank.clone();
    for block in slow {
        let point = if block.variable == 0 { theta } else { &[] };
        for lag in 0..=program.depth(block.cell.line).unwrap_or(0) {
            write_columns(&mut machine, group, block, lag, point);
        }
    }
    set_all_steps(&mut machine, program, SMALL_STEP);
    machine
}

/// Makes this the size of the next step, and of all before it.
pub(crate) fn set_all_steps<const L: usize>(
    machine: &mut Machine<L>,
    program: &Program,
    size: f64,
) {
    for lag in 0..=program.depth(Input::Alpha).unwrap_or(0) {
        machine.line_mut(Input::Alpha, lag)[0] = [size; L];
    }
}

/// The cells that are kept from one step to the next, except the slow variables.
pub(crate) fn moving_cells(program: &Program) -> Vec<Cell> {
    let mut cells = program.cells();
    cells.retain(
        |cell| !matches!(cell.line, Line::Kept(index) if program.variables()[index].is_slow),
    );
    cells
}

/// Writes the coordinates of a group's `values` of one block into that block's rows of `out`.
pub(crate) fn store(values: &[Lanes], group: usize, block: &Block, out: &mut Matrix) {
    for column in columns(group, out.ncols() - 1) {
        let lane: Vec<f64> = values.iter().map(|entry| entry[column % LANES]).collect();
        out.col_as_slice_mut(column)[block.coordinates()]
            .copy_from_slice(&block.span.project(&lane));
    }
}

/// Sums of the changes of the slow variables, for one group.
#[derive(Clone)]
pub(crate) struct Changes(Vec<Vec<Lanes>>);

impl Changes {
    pub(crate) fn new(slow: &[Block]) -> Self {
        let zeros = |block: &Block| vec![[0.0; LANES]; block.span.ambient()];
        Self(slow.iter().map(zeros).collect())
    }

    pub(crate) fn clear(&mut self) {
        self.0.iter_mut().for_each(|sum| sum.fill([0.0; LANES]));
    }

    /// Adds the changes of the step that was evaluated, for each unit of its size.
    #[inline(always)]
    pub(crate) fn add(&mut self, weight: f64, slow: &[Block], machine: &Machine<LANES>) {
        for (sum, block) in self.0.iter_mut().zip(slow) {
            let change = machine.result(block.variable).as_flattened();
            add(weight / SMALL_STEP, change, sum.as_flattened_mut());
        }
    }

    pub(crate) fn store(&self, group: usize, slow: &[Block], out: &mut Matrix) {
        for (sum, block) in self.0.iter().zip(slow) {
            store(sum, group, block, out);
        }
    }
}

/// Adds `scale·values` to the first entries of `out`.
#[inline(always)]
pub(crate) fn add(scale: f64, values: &[f64], out: &mut [f64]) {
    Row::Dense(values).add_to(scale, out);
}

/// The sum of the entries' sizes in each lane.
#[inline(always)]
pub(crate) fn sizes(values: &[Lanes]) -> Lanes {
    let mut sum = [0.0; LANES];
    for value in values {
        for lane in 0..LANES {
            sum[lane] += value[lane].abs();
        }
    }
    sum
}

pub(crate) fn are_finite(sizes: &[Lanes]) -> bool {
    sizes.as_flattened().iter().all(|size| size.is_finite())
}

/// Repeats `round` until the sizes of the [moving cells](moving_cells) that it returns stop changing.
/// They were `earlier` before the first. The rule is refused if that takes more than `most_rounds`, or as
/// soon as a size is seen to rise as steadily as a counter's.
pub(crate) fn settle(
    program: &Program,
    mut earlier: Vec<Lanes>,
    most_rounds: usize,
    mut round: impl FnMut() -> Result<Vec<Lanes>, Error>,
) -> Result<(), Error> {
    // The rise of each size in the last round whose number was a power of two.
    let mut marked = Vec::new();
    for rounds in 1_usize.. {
        let sizes = round()?;
        let rise = |(&new, old): (&f64, &f64)| {
            let agrees = (new - old).abs() <= 1e-13 * new || new < f64::MIN_POSITIVE;
            if agrees { 0.0 } else { new - old }
        };
        let pairs = sizes.as_flattened().iter().zip(earlier.as_flattened());
        let rises: Vec<f64> = pairs.map(rise).collect();
        if are_finite(&sizes) && rises.iter().all(|&rise| rise == 0.0) {
            break;
        }
        let mut is_steady = false;
        if rounds > 1 && rounds.is_power_of_two() {
            let as_before = |((now, before), size): ((&f64, &f64), &f64)| {
                *now > 1e-7 * size && (now - before).abs() < 1e-9 * now
            };
            is_steady = (rises.iter().zip(&marked).zip(sizes.as_flattened())).any(as_before);
            marked = rises;
        }
        if is_steady || rounds > most_rounds || !are_finite(&sizes) {
            return Err(unsettled(program, &sizes, &earlier));
        }
        earlier = sizes;
    }
    Ok(())
}

/// The refusal of a rule, which names the variable that grew most between two sets of sizes of its
/// [moving cells](moving_cells). Of several that overflowed, it names the first.
pub(crate) fn unsettled(program: &Program, new: &[Lanes], old: &[Lanes]) -> Error {
    let mut most = (0.0, 0);
    for ((new, old), cell) in new
        .iter()
        .zip(old)
        .zip(moving_cells(program).iter().cycle())
    {
        let [new, old] = [new, old].map(|lanes| lanes.iter().sum::<f64>());
        let growth = if new.is_finite() {
            (new - old).abs() / new
        } else {
            f64::INFINITY
        };
        if let (Line::Kept(variable), true) = (cell.line, growth > most.0) {
            most = (growth, variable);
        }
    }
    Unsupported::Unsettled(program.variables()[most.1].name.clone()).into()
}
