//! Writes a step as arithmetic on the small matrices.

use foldhash::HashMap;
use indexmap::IndexMap;
use surestep_rule::{Line, Program};

use crate::algebra::{Algebra, Formula, Monomial, ONE, Provenance, Register, ZERO};
use crate::lower::{Atom, Lowering, VectorSum, Vectors};
use crate::tape::Inputs;

/// The most vectors in a cell, the sum of `θ` included.
const MOST_VECTORS: usize = 7;

/// The most numbers in a cell.
pub(super) const CELL: usize = MOST_VECTORS + 1;

/// An epoch ends when an entry on the diagonal of `C` leaves this range, so a step loses at most 16 bits.
const SMALLEST_SCALE: f64 = 1.0 / 4096.0;
const LARGEST_SCALE: f64 = 16.0;

/// The cells that the runs of a team should stay within: a quarter of a second-level cache.
const ROOM: usize = 1 << 13;

/// An entry of `C` that changes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) row: usize,
    pub(super) column: usize,
    /// Its index among the carried numbers.
    pub(super) carried: usize,
}

/// Inner products that are taken outside the compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Supply {
    /// `Σ x_i·b_i` over the row in a slot, for each number of a cell.
    Gather(usize),
    /// The inner product of the rows in two slots.
    Overlap([usize; 2]),
}

#[derive(Clone, Debug)]
pub(crate) struct SparseRule {
    pub(crate) inputs: Inputs,
    pub(crate) algebra: Algebra,
    /// Whether the lanes are one path's schedules, and not paths.
    pub(crate) is_across: bool,
    /// The vectors in a cell, and which of them is `θ`. Each reads only itself and earlier ones, so
    /// `C` is lower triangular.
    pub(super) vectors: usize,
    pub(super) theta: usize,
    /// The entries of `C` that change. The others stay as they are in the identity.
    pub(super) entries: Vec<Entry>,
    /// What the store computes for the code at each step. Each takes [`CELL`] supplied numbers.
    pub(super) supplies: Vec<Supply>,
    /// The slots whose rows are added to the cells.
    pub(super) scatters: Vec<usize>,
    /// What the code hands back: 1 if the epoch goes on, each entry of the new `C`, and a cell's worth
    /// of `C⁻¹u` for each scatter.
    pub(super) outputs: Vec<Register>,
}

impl SparseRule {
    /// Roughly the nanoseconds of one step of one run, on rows with this many entries and vectors of this width.
    /// This many runs share each path.
    pub(crate) fn nanoseconds(&self, entries: f64, schedules: usize, width: usize) -> f64 {
        let visits = (self.supplies.len() + self.scatters.len()) as f64;
        let formulas = self.algebra.formulas.len() as f64;
        if !self.is_across {
            return 5.0
                + 0.03 * formulas
                + visits * (self.cell_len() / 4) as f64 * (4.0 + 1.8 * entries);
        }
        let block = 60.0 + 0.2 * formulas + visits * (4.0 + 0.8 * self.vectors as f64 * entries);
        block * schedules.div_ceil(width) as f64 / schedules as f64
    }

    pub(crate) fn most_paths(&self, dimension: usize, width: usize) -> usize {
        if self.is_across {
            1
        } else {
            (ROOM / dimension).clamp(width.min(4), width)
        }
    }
}

/// Nothing if the rule reads the past of a kept vector, scales by coordinates, keeps too many
/// vectors, or has two that are each added to the other.
pub(crate) fn plan(program: &Program, is_across: bool) -> Option<SparseRule> {
    let shape = Shape::of(program)?;
    let form = program.normal_form();
    let mut code = Lowering::new(program);
    let first_entry = code.algebra.carried.len();
    let mut cells = Cells::new(&shape, &mut code.algebra);
    code.walk(&form.results, &[], &mut cells)?;
    let next = |&variable: &usize| code.forms[form.results[variable]].clone();
    let mut nexts: Vec<VectorSum> = shape.order.iter().map(next).collect();
    cells.keep_products(&mut code, &nexts);
    let theta = shape.place(0)?;
    nexts.push(nexts[theta].clone());

    let algebra = &mut code.algebra;
    let mut matrix = cells.next_matrix(algebra, &nexts, theta);
    let mut goes_on = ONE;
    let [least, most, half] = [SMALLEST_SCALE, LARGEST_SCALE, 0.5].map(|own| algebra.constant(own));
    for (_, &entry) in matrix.iter().filter(|((row, column), _)| row == column) {
        let size = algebra.compute(Formula::Abs(entry));
        let below = algebra.compute(Formula::IfLess([size, most, goes_on, ZERO]));
        goes_on = algebra.compute(Formula::IfLess([least, size, below, ZERO]));
    }
    let mut outputs = vec![goes_on];
    outputs.extend(matrix.values());
    for (&(row, column), entry) in &mut matrix {
        let fresh = if row == column { ONE } else { ZERO };
        *entry = algebra.compute(Formula::IfLess([half, goes_on, *entry, fresh]));
        algebra.set_next(cells.matrix[&(row, column)], (*entry).into());
    }
    let mut scatters = Vec::new();
    for slot in 0..code.inputs.rows.len() {
        let solution = solve(algebra, &matrix, &nexts, slot);
        if solution != [ZERO; CELL] {
            scatters.push(slot);
            outputs.extend(solution);
        }
    }
    let entry = |(&(row, column), carried)| Entry {
        row,
        column,
        carried,
    };
    Some(SparseRule {
        inputs: code.inputs,
        algebra: code.algebra,
        is_across,
        vectors: nexts.len(),
        theta,
        entries: matrix.keys().zip(first_entry..).map(entry).collect(),
        supplies: cells.supplies.into_iter().collect(),
        scatters,
        outputs,
    })
}

/// The entries of `C` that change, row by row.
type Matrix = IndexMap<(usize, usize), Register>;

fn entry(matrix: &Matrix, row: usize, column: usize) -> Monomial {
    let identity = Monomial::constant(f64::from(row == column));
    matrix
        .get(&(row, column))
        .map_or(identity, |&own| own.into())
}

/// `C⁻¹u`, where `u` is what each vector takes of the row in a slot.
fn solve(
    algebra: &mut Algebra,
    matrix: &Matrix,
    nexts: &[VectorSum],
    slot: usize,
) -> [Register; CELL] {
    let mut solution = [ZERO; CELL];
    for (row, next) in nexts.iter().enumerate() {
        let own = next.iter().filter(|term| term.1 == Atom::Row(slot));
        let mut terms: Vec<Monomial> = own.map(|term| term.0).collect();
        for (column, &known) in solution[..row].iter().enumerate() {
            let product = algebra.product(entry(matrix, row, column), known.into());
            terms.push(product.times(-1.0));
        }
        let mut rest = algebra.sum(terms);
        // The inverse seldom waits for an inner product.
        if let Some(&diagonal) = matrix.get(&(row, row)) {
            let inverse = algebra.compute(Formula::Quotient(ONE, diagonal));
            rest = algebra.product(rest, inverse.into());
        }
        solution[row] = algebra.register(rest);
    }
    solution
}

/// Which kept vector is added to which.
struct Shape {
    /// The variables, each after those that it reads.
    order: Vec<usize>,
    /// The entries of `C` that are not always those of the identity, row by row.
    changing: Vec<(usize, usize)>,
}

impl Shape {
    fn of(program: &Program) -> Option<Self> {
        let variables = program.variables();
        let mut waiting: Vec<usize> = (0..variables.len()).collect();
        waiting.retain(|&variable| variables[variable].is_vector);
        let has_past = |&variable: &usize| program.depth(Line::Kept(variable)) > Some(0);
        if waiting.len() >= MOST_VECTORS || waiting.iter().any(has_past) {
            return None;
        }
        let form = program.normal_form();
        let mut code = Lowering::new(program);
        code.walk(&form.results, &[], &mut Unknown)?;

        let mut shape = Self {
            order: Vec::new(),
            changing: Vec::new(),
        };
        let next = |variable: usize| &code.forms[form.results[variable]];
        while !waiting.is_empty() {
            let is_ready = |&own: &usize| {
                next(own).iter().all(|term| match term.1 {
                    Atom::Kept { variable, .. } => variable == own || !waiting.contains(&variable),
                    _ => true,
                })
            };
            let variable = waiting.remove(waiting.iter().position(is_ready)?);
            let row = shape.order.len();
            shape.order.push(variable);
            let read = next(variable)
                .iter()
                .filter_map(|term| shape.place_of(term.1));
            shape.add_row(row, &read.collect::<Vec<_>>());
            let itself = Atom::Kept { variable, lag: 0 };
            if !next(variable).contains(&(ONE.into(), itself)) {
                shape.changing.push((row, row));
            }
        }
        shape.add_row(shape.order.len(), &[shape.place(0)?]);
        Some(shape)
    }

    /// Notes the entries left of the diagonal, for a vector that reads these.
    fn add_row(&mut self, row: usize, read: &[usize]) {
        for column in 0..row {
            let reaches =
                |&other: &usize| other == column || self.changing.contains(&(other, column));
            if read.iter().any(reaches) {
                self.changing.push((row, column));
            }
        }
    }

    fn place(&self, variable: usize) -> Option<usize> {
        self.order.iter().position(|&own| own == variable)
    }

    fn place_of(&self, atom: Atom) -> Option<usize> {
        match atom {
            Atom::Kept { variable, .. } => self.place(variable),
            _ => None,
        }
    }
}

/// Takes every inner product to be some number.
struct Unknown;

impl Vectors for Unknown {
    fn dot(&mut self, code: &mut Lowering<'_>, _: &VectorSum, _: &VectorSum) -> Monomial {
        code.algebra.carry(0.0, true).into()
    }
}

/// Finds inner products from the cells.
struct Cells<'a> {
    shape: &'a Shape,
    matrix: Matrix,
    supplies: indexmap::IndexSet<Supply>,
    /// The products of two kept vectors, which are kept as numbers. They start at zero, as one of
    /// the two is memory.
    products: IndexMap<[Atom; 2], Register>,
    known: HashMap<[Atom; 2], Monomial>,
}

impl<'a> Cells<'a> {
    fn new(shape: &'a Shape, algebra: &mut Algebra) -> Self {
        let carry = |&(row, column): &(usize, usize)| {
            ((row, column), algebra.carry(f64::from(row == column), true))
        };
        Self {
            shape,
            matrix: shape.changing.iter().map(carry).collect(),
            supplies: indexmap::IndexSet::new(),
            products: IndexMap::new(),
            known: HashMap::default(),
        }
    }

    /// `M·C`. The sum of `θ`, which is the last of the `nexts`, takes in the next `θ` and keeps what it has.
    fn next_matrix(&self, algebra: &mut Algebra, nexts: &[VectorSum], theta: usize) -> Matrix {
        let mut after = self.matrix.clone();
        for (&(row, column), &before) in &self.matrix {
            let product = |&(factor, atom): &(Monomial, Atom)| {
                let read = self.shape.place_of(atom)?;
                Some(algebra.product(factor, entry(&self.matrix, read, column)))
            };
            let terms: Vec<Monomial> = match row + 1 == nexts.len() {
                true => vec![before.into(), entry(&after, theta, column)],
                false => nexts[row].iter().filter_map(product).collect(),
            };
            let sum = algebra.sum(terms);
            after[&(row, column)] = algebra.register(sum);
        }
        after
    }

    fn supplied(&mut self, algebra: &mut Algebra, supply: Supply, place: usize) -> Monomial {
        let index = self.supplies.insert_full(supply).0;
        let provenance = Provenance {
            level: 1,
            is_per_run: true,
        };
        algebra
            .define(Formula::Supplied(index * CELL + place), provenance)
            .into()
    }

    fn dot_of_atoms(&mut self, algebra: &mut Algebra, u: Atom, v: Atom) -> Monomial {
        if let Some(&known) = self.known.get(&[u, v]) {
            return known;
        }
        let value = match (u, self.shape.place_of(u), v) {
            (_, Some(row), Atom::Row(slot)) => {
                let term = |column: usize| {
                    let sum = self.supplied(algebra, Supply::Gather(slot), column);
                    algebra.product(entry(&self.matrix, row, column), sum)
                };
                let terms: Vec<Monomial> = (0..=row).map(term).collect();
                algebra.sum(terms)
            }
            (Atom::Row(first), _, Atom::Row(second)) => {
                self.supplied(algebra, Supply::Overlap([first, second]), 0)
            }
            _ => {
                let carry = || algebra.carry(0.0, true);
                Monomial::from(*self.products.entry([u, v]).or_insert_with(carry))
            }
        };
        self.known.insert([u, v], value);
        value
    }

    /// Moves each product of kept vectors on, which can call for more of them.
    fn keep_products(&mut self, code: &mut Lowering<'_>, nexts: &[VectorSum]) {
        let mut done = 0;
        while let Some((&pair, &carried)) = self.products.get_index(done) {
            let [u, v] = pair.map(|atom| self.shape.place_of(atom).map(|at| &nexts[at]));
            if let (Some(u), Some(v)) = (u, v) {
                let value = self.dot(code, u, v);
                code.algebra.set_next(carried, value);
            }
            done += 1;
        }
    }
}

impl Vectors for Cells<'_> {
    fn dot(&mut self, code: &mut Lowering<'_>, u: &VectorSum, v: &VectorSum) -> Monomial {
        let algebra = &mut code.algebra;
        let mut terms = Vec::new();
        for &(a, u) in u {
            for &(b, v) in v {
                let dot = self.dot_of_atoms(algebra, u.min(v), u.max(v));
                let factor = algebra.product(a, b);
                terms.push(algebra.product(factor, dot));
            }
        }
        algebra.sum(terms)
    }
}
