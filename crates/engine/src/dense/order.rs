//! Orders the work on vectors into passes.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;
use surestep_rule::Line;

use super::code::{Code, Pass, Place, Ring, TERMS_PER_PASS};
use super::remembered::{Reading, Remembered};
use crate::builder::{Builder, Monomial, ONE, Provenance, Register, ZERO};
use crate::lower::{Atom, Kept, Lowering, VectorSum, Vectors};

/// An inner product with more pairs of terms is not multiplied out.
const MOST_EXPANDED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operand {
    Atom(Atom),
    /// The next value of a variable.
    Next(usize),
    Total,
    /// With whether it is stored as a shared vector is.
    List(usize, bool),
}

type Dot = (Atom, Atom, Register);

/// The passes of one code, by their levels.
pub(super) struct Passes<'a> {
    kept: &'a Kept,
    shares: bool,
    remembered: &'a [Remembered],
    lists: &'a mut Vec<Vec<f64>>,
    operands: IndexSet<Operand>,
    temporaries: Vec<Provenance>,
    stored: Vec<(VectorSum, Atom)>,
    known_dots: HashMap<[Atom; 2], Register>,
    dots: BTreeMap<usize, Vec<Dot>>,
    others: Vec<(usize, (Pass, bool))>,
}

impl<'a> Passes<'a> {
    pub(super) fn new(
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

    fn provenance(&self, atom: Atom) -> Provenance {
        match atom {
            Atom::Temporary(index) => self.temporaries[index],
            Atom::Kept { variable, .. } => self.kept.provenance(Line::Kept(variable)),
            Atom::Row(_) => Provenance::default(),
        }
    }

    pub(super) fn is_shared(&self, operand: Operand) -> bool {
        let atom = match operand {
            Operand::Atom(atom) => atom,
            Operand::Next(variable) => Atom::Kept { variable, lag: 0 },
            Operand::Total => return false,
            Operand::List(_, is_shared) => return is_shared,
        };
        self.shares && !self.provenance(atom).is_own
    }

    fn temporary(&mut self, provenance: Provenance) -> Atom {
        self.temporaries.push(provenance);
        Atom::Temporary(self.temporaries.len() - 1)
    }

    /// The form as one multiple of a stored vector.
    fn stored(&mut self, builder: &mut Builder, form: &VectorSum) -> (Monomial, Atom) {
        if let [only] = form[..] {
            return only;
        }
        if let Some(known) = self.stored.iter().find(|known| known.0 == *form) {
            return (ONE.into(), known.1);
        }
        let terms = registers(builder, form);
        let parts = terms
            .iter()
            .flat_map(|&(a, v)| [builder.provenance(a), self.provenance(v)]);
        let provenance = Provenance::after(parts);
        let atom = self.temporary(provenance);
        self.write(provenance.level, Operand::Atom(atom), &terms, false);
        self.stored.push((form.clone(), atom));
        (ONE.into(), atom)
    }

    pub(super) fn write(
        &mut self,
        level: usize,
        out: Operand,
        terms: &[(Register, Atom)],
        is_summed: bool,
    ) {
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
        let provenance = Provenance::after([u, v].map(|atom| self.provenance(atom)));
        *self.known_dots.entry([u, v]).or_insert_with(|| {
            let out = code.builder.allot(provenance);
            self.dots
                .entry(provenance.level)
                .or_default()
                .push((u, v, out));
            out
        })
    }

    /// Takes an inner product of kept vectors or rows into this register, when a step begins.
    pub(super) fn add_dot(&mut self, u: Atom, v: Atom, out: Register) {
        self.dots.entry(1).or_default().push((u, v, out));
    }

    /// The code, and the buffers that it needs. Those up to `total` are taken.
    pub(super) fn finish(
        mut self,
        mut code: Lowering<'_>,
        rings: &[Ring],
        total: usize,
    ) -> (Code, usize) {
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
        let mut buffers = total + 1 + self.temporaries.len();
        let past = |ring: Ring, lag: usize| match ring.len {
            1 => Place::Buffer(ring.first),
            _ => Place::Past(ring, lag),
        };
        let mut place = |operand: Operand| match operand {
            Operand::Atom(Atom::Kept { variable, lag }) => past(rings[variable], lag),
            Operand::Next(variable) => past(rings[variable], rings[variable].len - 1),
            Operand::Atom(Atom::Temporary(index)) => Place::Buffer(total + 1 + index),
            Operand::Atom(Atom::Row(slot)) => {
                code.inputs.rows.push(all_rows[slot].clone());
                buffers += 1;
                Place::Row {
                    slot: code.inputs.rows.len() - 1,
                    buffer: buffers - 1,
                }
            }
            Operand::Total => Place::Buffer(total),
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
        (code, buffers)
    }
}

impl Vectors for Passes<'_> {
    const TAKES_SUMS: bool = true;

    fn dot(&mut self, code: &mut Lowering<'_>, u: &VectorSum, v: &VectorSum) -> Monomial {
        // A square that is multiplied out could come out negative.
        let is_expanded = u != v && u.len() * v.len() <= MOST_EXPANDED;
        let [u, v] = [u, v].map(|form| match is_expanded || form.is_empty() {
            true => form.clone(),
            false => vec![self.stored(code.builder, form)],
        });
        code.expand(&u, &v, |code, u, v| self.dot_of_atoms(code, u, v).into())
    }

    fn shortened(&mut self, code: &mut Lowering<'_>, v: VectorSum) -> VectorSum {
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
        v: &VectorSum,
    ) -> Option<VectorSum> {
        let (factor, vector) = self.stored(code.builder, v);
        let provenance = Provenance::after([self.provenance(vector)]);
        let atom = self.temporary(provenance);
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
        self.others.push((provenance.level, (pass, is_shared)));
        Some(vec![(factor, atom)])
    }
}

pub(super) fn registers(builder: &mut Builder, form: &VectorSum) -> Vec<(Register, Atom)> {
    let terms = form.iter().map(|&(a, v)| (builder.register(a), v));
    terms.filter(|term| term.0 != ZERO).collect()
}
