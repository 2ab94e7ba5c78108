//! Orders the work of a step into passes.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;
use surestep_rule::{Line, NormalForm, Program};

use super::code::{Code, DensePlan, Pass, Place, Ring, TERMS_PER_PASS};
use super::remembered::{Reading, Remembered};
use crate::builder::{Builder, Formula, Monomial, ONE, Register, Source, ZERO};
use crate::lower::{Atom, Form, Kept, Lowering, Vectors};
use crate::numbers::DelayLine;

/// An inner product with more pairs of terms is not multiplied out.
const MOST_EXPANDED: usize = 4;

/// `squares` are the lines for the sum and the largest of the squared output errors. Without them
/// the plan keeps the sum of `θ`. If it `shares`, a vector that is the same in all runs of a path is
/// stored once.
pub(crate) fn compile(
    program: &Program,
    builder: &mut Builder,
    squares: Option<[DelayLine; 2]>,
    shares: bool,
) -> Option<DensePlan> {
    let form = program.normal_form();
    let kept = Kept::new(program, &form, builder);
    let mut roots = form.results.clone();
    roots.extend(squares.iter().flat_map(|_| form.error));
    let remembered = Remembered::all(&form, &roots, program.dimension(), &kept, builder);
    let mut lists = Vec::new();

    let mut code = Lowering::new(program, &kept, builder);
    let mut passes = Passes::new(&kept, shares, &remembered, &mut lists);
    for Remembered { pair, line } in &remembered {
        let [u, v] = pair.map(|(line, lag)| code.atom(line, lag));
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
    let mut passes = Passes::new(&kept, shares, &[], &mut lists);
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
        shares,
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
    /// With whether it is stored as a shared vector is.
    List(usize, bool),
}

type Dot = (Atom, Atom, Register);

/// The passes of one code, by their levels.
struct Passes<'a> {
    kept: &'a Kept,
    shares: bool,
    remembered: &'a [Remembered],
    lists: &'a mut Vec<Vec<f64>>,
    operands: IndexSet<Operand>,
    temporaries: Vec<Source>,
    stored: Vec<(Form, Atom)>,
    known_dots: HashMap<[Atom; 2], Register>,
    dots: BTreeMap<usize, Vec<Dot>>,
    others: Vec<(usize, (Pass, bool))>,
}

impl<'a> Passes<'a> {
    fn new(
        kept: &'a Kept,
        shares: bool,
        remembered: &'a [Remembered],
        lists: &'a mut Vec<Vec<f64>>,
    ) -> Self {
        Self {
            kept,
            shares,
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

    fn source(&self, atom: Atom) -> Source {
        match atom {
            Atom::Temporary(index) => self.temporaries[index],
            Atom::Kept { variable, .. } => self.kept.source(Line::Kept(variable)),
            Atom::Row(_) => Source::default(),
        }
    }

    fn is_shared(&self, operand: Operand) -> bool {
        let atom = match operand {
            Operand::Atom(atom) => atom,
            Operand::Next(variable) => Atom::Kept { variable, lag: 0 },
            Operand::Total => return false,
            Operand::List(_, is_shared) => return is_shared,
        };
        self.shares && !self.source(atom).is_own
    }

    fn temporary(&mut self, source: Source) -> Atom {
        self.temporaries.push(source);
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
        let parts = terms
            .iter()
            .flat_map(|&(a, v)| [builder.source(a), self.source(v)]);
        let source = Source::after(parts);
        let atom = self.temporary(source);
        self.write(source.level, Operand::Atom(atom), &terms, false);
        self.stored.push((form.clone(), atom));
        (ONE.into(), atom)
    }

    fn write(&mut self, level: usize, out: Operand, terms: &[(Register, Atom)], is_summed: bool) {
        let is_shared = self.is_shared(out);
        let mut waiting: Vec<_> = terms
            .iter()
            .rev()
            .map(|&(a, v)| (a, Operand::Atom(v)))
            .collect();
        loop {
            let mut terms = waiting.split_off(waiting.len().saturating_sub(TERMS_PER_PASS));
            terms.reverse();
            terms.sort_by_key(|term| self.is_shared(term.1));
            let broadcast = terms
                .iter()
                .filter(|term| !is_shared && self.is_shared(term.1));
            let pass = Pass::Combine {
                broadcast: broadcast.count(),
                out: self.index(out),
                terms: terms.iter().map(|&(a, v)| (a, self.index(v))).collect(),
                total: (is_summed && waiting.is_empty()).then(|| self.index(Operand::Total)),
            };
            self.others.push((level, (pass, is_shared)));
            if waiting.is_empty() {
                return;
            }
            waiting.push((ONE, out));
        }
    }

    /// Takes the last of these products into a pass, with another of the same vector if there is one.
    fn pass_of_dots(&mut self, dots: &mut Vec<Dot>) -> Option<(Pass, bool)> {
        let is_shared = |atom: Atom| self.is_shared(Operand::Atom(atom));
        // A shared vector comes first only if both are shared.
        let orders = |(u, v, out): Dot| {
            let both = [(u, v, out), (v, u, out)].into_iter();
            both.filter(move |dot| !is_shared(dot.0) || is_shared(dot.1))
        };
        let last = dots.pop()?;
        let partner = |first: Dot| {
            let suits = |dot: &Dot| dot.0 == first.0 && is_shared(dot.1) == is_shared(first.1);
            let mut earlier = dots.iter().enumerate().rev();
            earlier.find_map(|(at, &dot)| Some((at, [first, orders(dot).find(suits)?])))
        };
        let taken = match orders(last).find_map(partner) {
            Some((at, pair)) => {
                dots.remove(at);
                pair.to_vec()
            }
            None => orders(last).take(1).collect(),
        };
        let [left, right] = [taken[0].0, taken[0].1].map(is_shared);
        let mut index = |atom: Atom| self.index(Operand::Atom(atom));
        let pass = Pass::Dots {
            left: index(taken[0].0),
            others: taken.iter().map(|dot| (index(dot.1), dot.2)).collect(),
            broadcast: taken.len() * usize::from(right && !left),
        };
        Some((pass, left))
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
        let source = Source::after([u, v].map(|atom| self.source(atom)));
        *self.known_dots.entry([u, v]).or_insert_with(|| {
            let out = code.builder.allot(source);
            self.dots.entry(source.level).or_default().push((u, v, out));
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
            let out = Operand::Next(variable);
            let is_shared = self.is_shared(out);
            rings[variable] = Ring {
                first,
                len,
                is_shared,
            };
            first += len;
            let is_summed = sums_theta && variable == 0;
            self.write(usize::MAX, out, &terms[variable], is_summed);
            others_read(variable, &terms[variable]).for_each(|other| readers[other] -= 1);
        }
        rings
    }

    /// The code, and the shelves that it needs. Those up to `total` are taken.
    fn finish(mut self, mut code: Lowering<'_>, rings: &[Ring], total: usize) -> (Code, usize) {
        let mut passes = Vec::new();
        for (level, mut dots) in std::mem::take(&mut self.dots) {
            while let Some(pass) = self.pass_of_dots(&mut dots) {
                passes.push((level, pass));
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
                .map(|(at, own)| (at, (Pass::Numbers(own), false))),
        );
        passes.sort_by_key(|pass| pass.0);

        // Only the rows that some pass reads stay on the tape.
        let all_rows = std::mem::take(&mut code.inputs.rows);
        let mut shelves = total + 1 + self.temporaries.len();
        let past = |ring: Ring, lag: usize| match ring.len {
            1 => Place::Shelf(ring.first),
            _ => Place::Past(ring, lag),
        };
        let mut place = |operand: Operand| match operand {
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
            Operand::List(index, _) => Place::List(index),
        };
        let code = Code {
            places: self
                .operands
                .iter()
                .map(|&own| (place(own), self.is_shared(own)))
                .collect(),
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
        let source = Source::after([self.source(vector)]);
        let atom = self.temporary(source);
        let is_shared = self.is_shared(Operand::Atom(atom));
        let known = self.lists.iter().position(|known| *known == list);
        let list = known.unwrap_or_else(|| {
            self.lists.push(list);
            self.lists.len() - 1
        });
        let pass = Pass::Scale {
            out: self.index(Operand::Atom(atom)),
            list: self.index(Operand::List(list, is_shared)),
            vector: self.index(Operand::Atom(vector)),
            swaps,
        };
        self.others.push((source.level, (pass, is_shared)));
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
