//! Writes a step as arithmetic on the small matrices.

use std::collections::HashMap;

use indexmap::IndexMap;
use surestep_rule::{Line, Program};

use crate::builder::{Builder, Formula, Instruction, Monomial, ONE, Provenance, Register, ZERO};
use crate::dense::Cost;
use crate::lower::{Atom, Kept, Lowering, VectorSum, Vectors};
use crate::numbers::{DelayLine, NumberCode};
use crate::tape::Inputs;

/// The most vectors in a cell, the sum of `θ` included.
pub(super) const MOST_VECTORS: usize = 7;

/// This layout shares nothing between runs, and has its own order of work.
const OWN: Provenance = Provenance {
    level: 0,
    is_own: true,
};

/// An entry of `C` that changes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) row: usize,
    pub(super) column: usize,
    pub(super) before: Register,
    pub(super) after: Register,
}

/// A cell's worth of numbers that belongs to the row in a slot.
pub(super) type Touch = (usize, [Register; MOST_VECTORS + 1]);

#[derive(Clone, Debug)]
pub(crate) struct SparseRule {
    pub(crate) inputs: Inputs,
    pub(crate) numbers: NumberCode,
    /// The vectors in a cell, and which of them is `θ`. Each reads only itself and earlier ones, so
    /// `C` is lower triangular.
    pub(super) vectors: usize,
    pub(super) theta: usize,
    /// The others are those of the identity.
    pub(super) entries: Vec<Entry>,
    /// `Σ x_i·b_i` over a row.
    pub(super) gathers: Vec<Touch>,
    /// The inner products of two slots' rows.
    pub(super) overlaps: Vec<([usize; 2], Register)>,
    /// The instructions up to the new `C`, and those that follow once an epoch may have ended.
    pub(super) instructions: [Vec<Instruction>; 2],
    /// `C⁻¹u`.
    pub(super) scatters: Vec<Touch>,
}

impl SparseRule {
    /// Its loads are the visits to each entry of a row. About one cell in sixteen is in use at a time.
    pub(crate) fn cost(&self) -> Cost {
        let visits = self.gathers.len() + self.scatters.len() + self.overlaps.len();
        Cost {
            loads: (visits * self.vectors.div_ceil(3)) as f64,
            instructions: self.instructions.iter().map(Vec::len).sum::<usize>() as f64,
            vectors: self.vectors as f64 / 16.0,
        }
    }

    /// The registers that start at 1.
    pub(crate) fn ones(&self) -> impl Iterator<Item = (Register, f64)> {
        let diagonal = self
            .entries
            .iter()
            .filter(|entry| entry.row == entry.column);
        diagonal.map(|entry| (entry.before, 1.0))
    }
}

/// Nothing if the rule reads the past of a kept vector, scales by coordinates, keeps too many
/// vectors, or has two that are each added to the other.
pub(crate) fn compile(program: &Program, builder: &mut Builder) -> Option<SparseRule> {
    let shape = Shape::of(program)?;
    let form = program.normal_form();
    let kept = Kept::new(program, &form, builder);
    let mut cells = Cells::new(&shape, builder);
    let mut code = Lowering::new(program, &kept, builder);
    code.walk(&form, &form.results, &mut cells)?;
    code.keep_numbers(&form);

    let mut nexts: Vec<VectorSum> = (shape.order.iter())
        .map(|&variable| code.form(form.results[variable]).clone())
        .collect();
    cells.keep_products(&mut code, &nexts);
    let theta = shape.place(0)?;
    nexts.push(nexts[theta].clone());

    let vectors = nexts.len();
    let before = |row: usize| {
        (0..vectors)
            .map(|column| cells.entry(row, column))
            .collect()
    };
    let mut after: Vec<Vec<Monomial>> = (0..vectors).map(before).collect();
    let mut entries = Vec::new();
    for (&(row, column), line) in &cells.matrix {
        // The sum of `θ` takes in the next `θ`, and keeps what it has.
        let value = match row + 1 == vectors {
            true => code.builder.sum([line.at(0).into(), after[theta][column]]),
            false => {
                let terms = nexts[row].iter().filter_map(|&(factor, atom)| {
                    Some((factor, cells.entry(shape.place_of(atom)?, column)))
                });
                let terms = terms.map(|(factor, entry)| code.builder.product(factor, entry));
                let terms: Vec<Monomial> = terms.collect();
                code.builder.sum(terms)
            }
        };
        let register = code.builder.own_register(value);
        code.numbers.results.push((register, line.at(0)));
        after[row][column] = register.into();
        entries.push(Entry {
            row,
            column,
            before: line.at(0),
            after: register,
        });
    }
    let first = instructions(code.builder);

    let mut scatters = Vec::new();
    for slot in 0..code.inputs.rows.len() {
        let mut solution = [ZERO; MOST_VECTORS + 1];
        for (row, next) in nexts.iter().enumerate() {
            let own = next.iter().filter(|term| term.1 == Atom::Row(slot));
            let mut terms: Vec<Monomial> = own.map(|term| term.0).collect();
            for column in 0..row {
                let known = code
                    .builder
                    .product(after[row][column], solution[column].into());
                terms.push(known.times(-1.0));
            }
            let rest = code.builder.sum(terms);
            solution[row] = code.builder.register(rest);
            if cells.matrix.contains_key(&(row, row)) && solution[row] != ZERO {
                let diagonal = code.builder.register(after[row][row]);
                solution[row] = (code.builder).compute(Formula::Quotient(solution[row], diagonal));
            }
        }
        scatters.extend((solution != [ZERO; MOST_VECTORS + 1]).then_some((slot, solution)));
    }
    Some(SparseRule {
        instructions: [first, instructions(code.builder)],
        inputs: code.inputs,
        numbers: code.numbers,
        vectors,
        theta,
        entries,
        gathers: cells.gathers.into_iter().collect(),
        overlaps: cells.overlaps.into_iter().collect(),
        scatters,
    })
}

fn instructions(builder: &mut Builder) -> Vec<Instruction> {
    let all = builder.take_instructions().into_iter();
    all.map(|(_, instruction)| instruction).collect()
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
        let mut builder = Builder::new();
        let kept = Kept::new(program, &form, &mut builder);
        let mut code = Lowering::new(program, &kept, &mut builder);
        code.walk(&form, &form.results, &mut Unknown)?;

        let mut shape = Self {
            order: Vec::new(),
            changing: Vec::new(),
        };
        let next = |variable: usize| code.form(form.results[variable]);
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
        code.builder.allot(OWN).into()
    }
}

/// Finds inner products from the cells.
struct Cells<'a> {
    shape: &'a Shape,
    matrix: IndexMap<(usize, usize), DelayLine>,
    gathers: IndexMap<usize, [Register; MOST_VECTORS + 1]>,
    overlaps: IndexMap<[usize; 2], Register>,
    /// The products of two kept vectors, which are kept as numbers. They start at zero, as one of
    /// the two is memory.
    products: IndexMap<[Atom; 2], DelayLine>,
    known: HashMap<[Atom; 2], Monomial>,
}

impl<'a> Cells<'a> {
    fn new(shape: &'a Shape, builder: &mut Builder) -> Self {
        let entries = shape.changing.iter();
        Self {
            shape,
            matrix: entries
                .map(|&at| (at, DelayLine::new(builder, 0, OWN)))
                .collect(),
            gathers: IndexMap::new(),
            overlaps: IndexMap::new(),
            products: IndexMap::new(),
            known: HashMap::new(),
        }
    }

    fn entry(&self, row: usize, column: usize) -> Monomial {
        match self.matrix.get(&(row, column)) {
            Some(line) => line.at(0).into(),
            None => Monomial::constant(f64::from(row == column)),
        }
    }

    fn dot_of_atoms(&mut self, builder: &mut Builder, u: Atom, v: Atom) -> Monomial {
        if let Some(&known) = self.known.get(&[u, v]) {
            return known;
        }
        let value = match (u, self.shape.place_of(u), v) {
            (_, Some(row), Atom::Row(slot)) => {
                let allot = || [0; MOST_VECTORS + 1].map(|_| builder.allot(OWN));
                let sums = *self.gathers.entry(slot).or_insert_with(allot);
                let terms =
                    (0..=row).map(|at| builder.product(self.entry(row, at), sums[at].into()));
                let terms: Vec<Monomial> = terms.collect();
                builder.sum(terms)
            }
            (Atom::Row(first), _, Atom::Row(second)) => {
                let out = DelayLine::new(builder, 0, OWN).at(0);
                self.overlaps.insert([first, second], out);
                out.into()
            }
            _ => {
                let line = DelayLine::new(builder, 0, OWN);
                self.products.insert([u, v], line);
                line.at(0).into()
            }
        };
        self.known.insert([u, v], value);
        value
    }

    /// Moves each product of kept vectors on, which can call for more of them.
    fn keep_products(&mut self, code: &mut Lowering<'_>, nexts: &[VectorSum]) {
        let mut done = 0;
        while let Some((&pair, &line)) = self.products.get_index(done) {
            let [u, v] = pair.map(|atom| self.shape.place_of(atom).map(|at| &nexts[at]));
            if let (Some(u), Some(v)) = (u, v) {
                let value = self.dot(code, u, v);
                code.keep(line, value);
            }
            done += 1;
        }
    }
}

impl Vectors for Cells<'_> {
    fn dot(&mut self, code: &mut Lowering<'_>, u: &VectorSum, v: &VectorSum) -> Monomial {
        code.expand(u, v, |code, u, v| self.dot_of_atoms(code.builder, u, v))
    }
}
