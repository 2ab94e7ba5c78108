//! Finds the sums of data that a normal form has multiplied out, such as a trace after its step.
//! Each is then computed once, and once for all the schedules of a path.

use indexmap::IndexMap;
use surestep_rule::Operation;

use super::rule::{Temporary, Term};
use crate::algebra::{Constant, Formula, Monomial, ONE, Provenance, Register};
use crate::lower::{Atom, Lowering, Scaling, VectorSum, Vectors};

#[derive(Default)]
pub(super) struct Factoriser {
    pub(super) temporaries: IndexMap<Temporary, Provenance>,
    pub(super) dots: IndexMap<[Atom; 2], Register>,
    /// By node, how often it is read.
    pub(super) reads: Vec<usize>,
}

impl Factoriser {
    fn provenance(&self, code: &Lowering<'_>, atom: Atom) -> Provenance {
        match atom {
            Atom::Kept { variable, .. } => {
                Provenance::kept(code.program.variables()[variable].is_per_run)
            }
            Atom::Row(_) => Provenance::default(),
            Atom::Temporary(index) => self.temporaries[index],
        }
    }

    fn define(&mut self, code: &Lowering<'_>, temporary: Temporary) -> Atom {
        let of_term = |(_, number, atom): Term| {
            [code.algebra.provenance(number), self.provenance(code, atom)]
        };
        let provenance = Provenance::of(temporary.terms().into_iter().flat_map(of_term));
        Atom::Temporary(self.temporaries.insert_full(temporary, provenance).0)
    }

    /// The atom that equals a sum.
    pub(super) fn atom(&mut self, code: &mut Lowering<'_>, sum: &VectorSum) -> Atom {
        let term = |&(multiple, atom): &(Monomial, Atom)| {
            // A sign costs nothing in a sum.
            let sign = match (multiple.degree(), sum.len()) {
                (0, _) => return (Constant::new(multiple.factor), ONE, atom),
                (_, 1) => 1.0,
                _ => multiple.factor.signum(),
            };
            let number = code.algebra.register(multiple.times(sign));
            (Constant::new(sign), number, atom)
        };
        let mut terms: Vec<Term> = sum.iter().map(term).collect();
        let is_plain = |term: &Term| (term.0.get(), term.1) == (1.0, ONE);
        // A term that needs no product starts the sum, and those that are known last end it.
        terms.sort_by_key(|term| (!is_plain(term), code.algebra.time(term.1), term.2));
        match terms[..] {
            [only] if is_plain(&only) => only.2,
            _ => self.define(code, Temporary::Sum(terms)),
        }
    }

    /// A sum as a multiple of one atom, which is the same for all multiples of the sum.
    fn multiple(&mut self, code: &mut Lowering<'_>, sum: &VectorSum) -> (Monomial, Atom) {
        let simplicity = |term: &&(Monomial, Atom)| (term.0.degree(), std::cmp::Reverse(term.1));
        let Some(&(simplest, _)) = sum.iter().min_by_key(simplicity) else {
            return (Monomial::constant(0.0), self.atom(code, sum));
        };
        let multiples = sum.iter().map(|term| term.0);
        let common = multiples.fold(simplest, |common, other| common.split_by(other)[0]);
        let divided = |&(multiple, atom): &(Monomial, Atom)| {
            let rest = multiple.split_by(common)[1];
            (rest.with_factor(rest.factor / simplest.factor), atom)
        };
        let rest: VectorSum = sum.iter().map(divided).collect();
        // Constants that are very far apart have no ratio.
        match rest.iter().all(|term| term.0.factor.is_normal()) {
            true => (common.times(simplest.factor), self.atom(code, &rest)),
            false => (ONE.into(), self.atom(code, sum)),
        }
    }

    /// The register of an inner product.
    pub(super) fn dot_of_atoms(&mut self, code: &mut Lowering<'_>, u: Atom, v: Atom) -> Register {
        let mut provenance = Provenance::of([u, v].map(|atom| self.provenance(code, atom)));
        provenance.level += 1;
        let formula = Formula::Supplied(self.dots.len());
        let entry = self.dots.entry([u.min(v), u.max(v)]);
        *entry.or_insert_with(|| code.algebra.define(formula, provenance))
    }
}

impl Vectors for Factoriser {
    const TAKES_SUMS: bool = true;

    fn dot(&mut self, code: &mut Lowering<'_>, u: &VectorSum, v: &VectorSum) -> Monomial {
        let [(a, u), (b, v)] = [u, v].map(|sum| self.multiple(code, sum));
        let dot = self.dot_of_atoms(code, u, v);
        let factor = code.algebra.product(a, b);
        code.algebra.product(factor, dot.into())
    }

    /// Data that are multiplied by the same learned numbers become one term, if that leaves fewer.
    fn combination(&mut self, code: &mut Lowering<'_>, terms: &[(usize, usize)]) -> VectorSum {
        let mut plain = Vec::new();
        let mut factored = Vec::new();
        let mut groups = IndexMap::<_, Vec<(Monomial, VectorSum)>>::new();
        for &(number, vector) in terms {
            let (inner, atom) = self.multiple(code, &code.forms[vector].clone());
            let term = (code.values[number], vec![(inner, atom)]);
            plain.push(term.clone());
            if self.provenance(code, atom).is_per_run {
                factored.push(term);
                continue;
            }
            let parts = Some(code.terms[number].clone()).filter(|parts| !parts.is_empty());
            for part in parts.unwrap_or(vec![term.0]) {
                let whole = code.algebra.product(part, inner);
                let [own, data] =
                    whole.split(|register| code.algebra.provenance(register).is_per_run);
                let group = groups.entry(own.registers).or_default();
                group.push((data, vec![(ONE.into(), atom)]));
            }
        }
        for (registers, parts) in groups {
            let sum = code.combine(parts);
            let factor = 1.0;
            factored.push((
                Monomial { factor, registers },
                vec![self.multiple(code, &sum)],
            ));
        }
        let [plain, factored] = [plain, factored].map(|parts| code.combine(parts));
        std::cmp::min_by_key(plain, factored, Vec::len)
    }

    /// Inner products of one learned vector with data become one, unless they are read elsewhere too.
    fn terms(&mut self, code: &mut Lowering<'_>, terms: &[(f64, usize)]) -> Vec<Monomial> {
        let nodes = &code.step.nodes;
        let mut all = Vec::new();
        let mut by_learned = IndexMap::<usize, Vec<(Monomial, VectorSum)>>::new();
        for &(factor, node) in terms {
            match nodes[node].operation {
                Operation::Dot(u, v)
                    if self.reads[node] == 1 && nodes[u].is_learned != nodes[v].is_learned =>
                {
                    let [learned, data] = if nodes[u].is_learned { [u, v] } else { [v, u] };
                    let part = (Monomial::constant(factor), code.forms[data].clone());
                    by_learned.entry(learned).or_default().push(part);
                }
                _ => all.push(code.values[node].times(factor)),
            }
        }
        for (learned, parts) in by_learned {
            let data = code.combine(parts);
            all.push(self.dot(code, &code.forms[learned].clone(), &data));
        }
        all
    }

    /// Two scalings in a row become one.
    fn scaled(
        &mut self,
        code: &mut Lowering<'_>,
        mut scaling: Scaling,
        v: &VectorSum,
    ) -> Option<VectorSum> {
        let (multiple, mut vector) = self.multiple(code, v);
        if let Atom::Temporary(index) = vector
            && let Temporary::Scaled(inner, original) = &self.temporaries.keys()[index]
        {
            for (index, entry) in scaling.list.iter_mut().enumerate() {
                let other = inner.list[index ^ usize::from(scaling.swaps)];
                *entry = Constant::new(entry.get() * other.get());
            }
            scaling.swaps ^= inner.swaps;
            vector = *original;
        }
        let scaled = self.define(code, Temporary::Scaled(scaling, vector));
        Some(vec![(multiple, scaled)])
    }
}
