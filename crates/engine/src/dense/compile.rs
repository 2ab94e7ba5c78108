//! Orders the work of a step into passes.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;
use surestep_rule::{Line, NormalForm, Program};

use super::code::{Code, DensePlan, Pass, Place, Ring, TERMS_PER_PASS};
use super::remembered::{Reading, Remembered};
use crate::builder::{Builder, Formula, Monomial, ONE, Register, ZERO};
use crate::lower::{Atom, Form, KeptNumbers, Lowering, Vectors};
use crate::numbers::DelayLine;

/// An inner product with more pairs of terms is not multiplied out.
const MOST_EXPANDED: usize = 4;

/// `squares` are the lines for the sum and the largest of the squared output errors. Without them
/// the plan keeps the sum of `θ`.
pub(crate) fn compile(
    program: &Program,
    builder: &mut Builder,
    squares: Option<[DelayLine; 2]>,
) -> Option<DensePlan> {
    let form = program.normal_form();
    let kept = KeptNumbers::new(program, builder);
    let mut roots = form.results.clone();
    roots.extend(squares.iter().flat_map(|_| form.error));
    let remembered = Remembered::all(&form, &roots, program.dimension(), builder);
    let mut lists = Vec::new();

    let mut code = Lowering::new(program, &kept, builder);
    let mut passes = Passes::new(&remembered, &mut lists);
    for Remembered { pair, line } in &remembered {
        let [u, v] = pair.map(|(line, lag)| code.atom(line, lag));
        code.builder.delay(line.at(0), 1);
        passes.dots.entry(1).or_default().push((u, v, line.at(0)));
        code.numbers.age(*line);
    }
    code.walk(&form, &roots, &mut passes)?;
    code.keep_numbers(&form);
    if let Some(lines) = squares {
        tally_errors(&mut code, &form, lines);
    }
    let rings = passes.keep_vectors(&mut code, program, &form, squares.is_none());
    let total = rings.iter().map(|ring| ring.len).sum();
    let (step, step_shelves) = passes.finish(code, &rings, total);

    let mut code = Lowering::new(program, &kept, builder);
    let mut passes = Passes::new(&[], &mut lists);
    code.walk(&form, &form.error, &mut passes)?;
    let error_parts = form.error.map(|at| code.builder.register(code.value(at)));
    let (error, error_shelves) = passes.finish(code, &rings, total);
    Some(DensePlan {
        step,
        error,
        error_parts,
        rings,
        total,
        shelves: step_shelves.max(error_shelves),
        lists,
        remembered,
    })
}

fn tally_errors(code: &mut Lowering<'_>, form: &NormalForm, [sum, peak]: [DelayLine; 2]) {
    let parts = form.error.map(|at| code.value(at));
    let squares = parts.map(|part| code.builder.product(part, part));
    let square = code.builder.sum(squares);
    let square = code.builder.register(square);
    let total = code.builder.sum([sum.at(0).into(), square.into()]);
    let largest = code.builder.compute(Formula::Max(peak.at(0), square));
    code.keep(sum, total);
    code.keep(peak, largest.into());
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operand {
    Atom(Atom),
    /// The next value of a variable.
    Next(usize),
    Total,
    List(usize),
}

/// The passes of one code, by their levels.
struct Passes<'a> {
    remembered: &'a [Remembered],
    lists: &'a mut Vec<Vec<f64>>,
    operands: IndexSet<Operand>,
    /// The level of each temporary vector.
    temporaries: Vec<usize>,
    stored: Vec<(Form, Atom)>,
    known_dots: HashMap<[Atom; 2], Register>,
    dots: BTreeMap<usize, Vec<(Atom, Atom, Register)>>,
    others: Vec<(usize, Pass)>,
}

impl<'a> Passes<'a> {
    fn new(remembered: &'a [Remembered], lists: &'a mut Vec<Vec<f64>>) -> Self {
        Self {
            remembered,
            lists,
            operands: IndexSet::new(),
            temporaries: Vec::new(),
            stored: Vec::new(),
            known_dots: HashMap::new(),
            dots: BTreeMap::new(),
            others: Vec::new(),
        }
    }

    fn index(&mut self, operand: Operand) -> usize {
        self.operands.insert_full(operand).0
    }

    fn level(&self, atom: Atom) -> usize {
        match atom {
            Atom::Temporary(index) => self.temporaries[index],
            _ => 0,
        }
    }

    fn temporary(&mut self, level: usize) -> Atom {
        self.temporaries.push(level);
        Atom::Temporary(self.temporaries.len() - 1)
    }

    /// The form as one multiple of a stored vector.
    fn stored(&mut self, builder: &mut Builder, form: &Form) -> (Monomial, Atom) {
        if let [only] = form[..] {
            return only;
        }
        if let Some(known) = self.stored.iter().find(|known| known.0 == *form) {
            return (ONE.into(), known.1);
        }
        let terms = registers(builder, form);
        let levels = terms.iter();
        let levels = levels.map(|&(a, v)| builder.level(a).max(self.level(v)));
        let level = 1 + levels.max().unwrap_or(0);
        let atom = self.temporary(level);
        self.write(level, Operand::Atom(atom), &terms, false);
        self.stored.push((form.clone(), atom));
        (ONE.into(), atom)
    }

    fn write(&mut self, level: usize, out: Operand, terms: &[(Register, Atom)], is_summed: bool) {
        let out = self.index(out);
        let mut waiting: Vec<(Register, usize)> = (terms.iter().rev())
            .map(|&(a, v)| (a, self.index(Operand::Atom(v))))
            .collect();
        loop {
            let count = waiting.len().min(TERMS_PER_PASS);
            let terms = waiting.drain(waiting.len() - count..).rev().collect();
            let total = (is_summed && waiting.is_empty()).then(|| self.index(Operand::Total));
            let pass = Pass::Combine { out, terms, total };
            self.others.push((level, pass));
            if waiting.is_empty() {
                return;
            }
            waiting.push((ONE, out));
        }
    }

    fn dot_of_atoms(&mut self, code: &mut Lowering<'_>, u: Atom, v: Atom) -> Register {
        let reading = |atom: Atom| -> Option<Reading> {
            match atom {
                Atom::Kept { variable, lag } => Some((Line::Kept(variable), lag)),
                Atom::Row(slot) => code.inputs.rows[slot].as_row().map(|r| (r.0.into(), r.1)),
                Atom::Temporary(_) => None,
            }
        };
        if let (Some(u), Some(v)) = (reading(u), reading(v))
            && let Some(register) = self.remembered.iter().find_map(|r| r.register_of(u, v))
        {
            return register;
        }
        let level = 1 + self.level(u).max(self.level(v));
        *self.known_dots.entry([u, v]).or_insert_with(|| {
            let out = code.builder.allot(level);
            self.dots.entry(level).or_default().push((u, v, out));
            out
        })
    }

    /// Adds the last passes, which write the kept vectors, and returns where each is kept.
    ///
    /// A vector changes in place once no other has still to read it. One that has a past, or is on
    /// a circle of such readers, gets a ring with a free shelf instead.
    fn keep_vectors(
        &mut self,
        code: &mut Lowering<'_>,
        program: &Program,
        form: &NormalForm,
        sums_theta: bool,
    ) -> Vec<Ring> {
        let variables = program.variables();
        let depth = |variable: usize| program.depth(Line::Kept(variable)).unwrap_or(0);
        let mut terms: Vec<Vec<(Register, Atom)>> = Vec::new();
        let mut readers = vec![0; variables.len()];
        for (variable, &result) in form.results.iter().enumerate() {
            let next = code.form(result).clone();
            let mut own = registers(code.builder, &next);
            // The first pass must read the old value, as it writes over it.
            own.sort_by_key(|term| term.1 != Atom::Kept { variable, lag: 0 });
            others_read(variable, &own).for_each(|other| readers[other] += 1);
            terms.push(own);
        }
        let mut rings = vec![Ring::default(); variables.len()];
        let mut waiting: Vec<usize> = (0..rings.len()).collect();
        waiting.retain(|&variable| variables[variable].is_vector);
        let mut first = 0;
        while !waiting.is_empty() {
            let is_free = |&variable: &usize| readers[variable] == 0 || depth(variable) > 0;
            let variable = waiting.remove(waiting.iter().position(is_free).unwrap_or(0));
            let len = match (readers[variable], depth(variable)) {
                (0, 0) => 1,
                (_, depth) => depth + 2,
            };
            rings[variable] = Ring { first, len };
            first += len;
            let is_summed = sums_theta && variable == 0;
            let out = Operand::Next(variable);
            self.write(usize::MAX, out, &terms[variable], is_summed);
            others_read(variable, &terms[variable]).for_each(|other| readers[other] -= 1);
        }
        rings
    }

    /// The code, and the shelves that it needs. Those up to `total` are taken.
    fn finish(mut self, mut code: Lowering<'_>, rings: &[Ring], total: usize) -> (Code, usize) {
        let mut passes = Vec::new();
        for (level, mut dots) in std::mem::take(&mut self.dots) {
            while let Some((u, v, out)) = dots.pop() {
                let partner = |shared: Atom, dots: &mut Vec<(Atom, Atom, Register)>| {
                    let at = dots.iter().rposition(|d| d.0 == shared || d.1 == shared)?;
                    let (first, second, out) = dots.remove(at);
                    Some((if first == shared { second } else { first }, out))
                };
                let (shared, others) = match partner(u, &mut dots) {
                    Some(other) => (u, vec![(v, out), other]),
                    None => (
                        v,
                        [(u, out)]
                            .into_iter()
                            .chain(partner(v, &mut dots))
                            .collect(),
                    ),
                };
                let mut index = |atom: Atom| self.index(Operand::Atom(atom));
                let others = others.into_iter().map(|(v, out)| (index(v), out)).collect();
                passes.push((level, Pass::Dots(index(shared), others)));
            }
        }
        passes.append(&mut self.others);
        let mut by_level = BTreeMap::<usize, Vec<_>>::new();
        for (level, instruction) in code.builder.take_instructions() {
            by_level.entry(level).or_default().push(instruction);
        }
        passes.extend(
            by_level
                .into_iter()
                .map(|(at, own)| (at, Pass::Numbers(own))),
        );
        passes.sort_by_key(|pass| pass.0);

        // Only the rows that some pass reads stay on the tape.
        let all_rows = std::mem::take(&mut code.inputs.rows);
        let mut shelves = total + 1 + self.temporaries.len();
        let past = |ring: Ring, lag: usize| match ring.len {
            1 => Place::Shelf(ring.first),
            _ => Place::Past(ring, lag),
        };
        let place = |&operand: &Operand| match operand {
            Operand::Atom(Atom::Kept { variable, lag }) => past(rings[variable], lag),
            Operand::Next(variable) => past(rings[variable], rings[variable].len - 1),
            Operand::Atom(Atom::Temporary(index)) => Place::Shelf(total + 1 + index),
            Operand::Atom(Atom::Row(slot)) => {
                code.inputs.rows.push(all_rows[slot].clone());
                shelves += 1;
                Place::Row {
                    slot: code.inputs.rows.len() - 1,
                    shelf: shelves - 1,
                }
            }
            Operand::Total => Place::Shelf(total),
            Operand::List(index) => Place::List(index),
        };
        let code = Code {
            places: self.operands.iter().map(place).collect(),
            passes: passes.into_iter().map(|pass| pass.1).collect(),
            inputs: code.inputs,
            numbers: code.numbers,
        };
        (code, shelves)
    }
}

impl Vectors for Passes<'_> {
    const TAKES_SUMS: bool = true;

    fn dot(&mut self, code: &mut Lowering<'_>, u: &Form, v: &Form) -> Monomial {
        // A square that is multiplied out could come out negative.
        let is_expanded = u != v && u.len() * v.len() <= MOST_EXPANDED;
        let [u, v] = [u, v].map(|form| match is_expanded || form.is_empty() {
            true => form.clone(),
            false => vec![self.stored(code.builder, form)],
        });
        code.expand(&u, &v, |code, u, v| self.dot_of_atoms(code, u, v).into())
    }

    fn shortened(&mut self, code: &mut Lowering<'_>, v: Form) -> Form {
        match v.len() {
            ..=TERMS_PER_PASS => v,
            _ => vec![self.stored(code.builder, &v)],
        }
    }

    fn scaled(
        &mut self,
        code: &mut Lowering<'_>,
        list: Vec<f64>,
        swaps: bool,
        v: &Form,
    ) -> Option<Form> {
        let (factor, vector) = self.stored(code.builder, v);
        let level = 1 + self.level(vector);
        let atom = self.temporary(level);
        let known = self.lists.iter().position(|known| *known == list);
        let list = known.unwrap_or_else(|| {
            self.lists.push(list);
            self.lists.len() - 1
        });
        let pass = Pass::Scale {
            out: self.index(Operand::Atom(atom)),
            list: self.index(Operand::List(list)),
            vector: self.index(Operand::Atom(vector)),
            swaps,
        };
        self.others.push((level, pass));
        Some(vec![(factor, atom)])
    }
}

fn registers(builder: &mut Builder, form: &Form) -> Vec<(Register, Atom)> {
    let terms = form.iter().map(|&(a, v)| (builder.register(a), v));
    terms.filter(|term| term.0 != ZERO).collect()
}

/// The other variables whose present value these terms read.
fn others_read(own: usize, terms: &[(Register, Atom)]) -> impl Iterator<Item = usize> {
    terms.iter().filter_map(move |term| match term.1 {
        Atom::Kept { variable, lag: 0 } if variable != own => Some(variable),
        _ => None,
    })
}
