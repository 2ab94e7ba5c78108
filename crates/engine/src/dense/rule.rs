//! A step as inner products and sums of vectors, with arithmetic on numbers between them.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::remembered::Remembered;
use crate::algebra::{Algebra, Constant, Formula, ONE, Provenance, Register};
use crate::lower::{Atom, Scaling};
use crate::tape::Inputs;

/// A constant times a number times a vector.
pub(super) type Term = (Constant, Register, Atom);

/// An inner product, and its register.
pub(super) type Dot = ([Atom; 2], Register);

/// A vector that each pass computes as it goes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Temporary {
    Sum(Vec<Term>),
    Scaled(Scaling, Atom),
}

impl Temporary {
    pub(super) fn terms(&self) -> Vec<Term> {
        match self {
            Self::Sum(terms) => terms.clone(),
            Self::Scaled(_, vector) => vec![(Constant::new(1.0), ONE, *vector)],
        }
    }
}

/// A vector that outlasts a step.
#[derive(Clone, Copy, Debug)]
pub(super) struct KeptVector {
    pub(super) next: Atom,
    /// The buffers that hold it and its past. With one, it changes in place.
    pub(super) ring: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct DenseRule {
    pub(crate) algebra: Algebra,
    pub(crate) inputs: Inputs,
    pub(super) dimension: usize,
    /// Whether the lanes are schedules and not coordinates, in the vectors that a run has for itself.
    pub(crate) is_across: bool,
    pub(super) temporaries: IndexMap<Temporary, Provenance>,
    /// The inner products that are used.
    pub(super) dots: Vec<Dot>,
    /// By variable.
    pub(super) kept: IndexMap<usize, KeptVector>,
    /// By variable, whether it can differ between the runs of one path.
    pub(super) is_per_run: Vec<bool>,
    pub(super) sums_theta: bool,
    /// The two parts of a filter's output error.
    pub(super) error: [Register; 2],
    pub(crate) remembered: Vec<Remembered>,
}

/// The size of a step.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    /// The multiply-adds for each coordinate.
    pub(super) operations: usize,
    pub(super) dots: usize,
    /// The numbers that multiply vectors.
    pub(super) coefficients: usize,
    /// The vectors that it keeps.
    pub(super) vectors: usize,
}

impl DenseRule {
    /// Whether an atom has schedules in its lanes.
    pub(super) fn lies_across(&self, atom: Atom) -> bool {
        self.is_across
            && match atom {
                Atom::Kept { variable, .. } => self.is_per_run[variable],
                Atom::Row(_) => false,
                Atom::Temporary(index) => self.temporaries[index].is_per_run,
            }
    }

    pub(super) fn temporary(&self, index: usize) -> &Temporary {
        let entry = self.temporaries.get_index(index);
        entry.expect("an atom names a temporary of its rule").0
    }

    /// These atoms and all that they are made of, as far as a pass with lanes `across` or not computes them.
    pub(super) fn reach(
        &self,
        atoms: impl IntoIterator<Item = Atom>,
        across: bool,
    ) -> BTreeSet<Atom> {
        let mut found = BTreeSet::new();
        let mut waiting: Vec<Atom> = atoms.into_iter().collect();
        while let Some(atom) = waiting.pop() {
            if let (true, Atom::Temporary(index)) = (found.insert(atom), atom)
                && self.lies_across(atom) == across
            {
                waiting.extend(self.temporary(index).terms().iter().map(|term| term.2));
            }
        }
        found
    }

    /// The terms that such a pass adds up for those atoms.
    pub(super) fn terms(&self, reached: &BTreeSet<Atom>, across: bool) -> Vec<Vec<Term>> {
        let of_atom = |&atom: &Atom| match atom {
            Atom::Temporary(index) if self.lies_across(atom) == across => {
                Some(self.temporary(index).terms())
            }
            _ => None,
        };
        reached.iter().filter_map(of_atom).collect()
    }

    /// The inner products that are taken with lanes `across` or not, pass by pass.
    pub(super) fn passes(&self, across: bool) -> Vec<Vec<Dot>> {
        let mut dots = self.dots.clone();
        dots.retain(|dot| dot.0.iter().any(|&atom| self.lies_across(atom)) == across);
        let level = |dot: &Dot| self.algebra.provenance(dot.1).level;
        dots.sort_by_key(level);
        dots.chunk_by(|a, b| level(a) == level(b))
            .map(Vec::from)
            .collect()
    }

    /// The variables that are stored with lanes `across` or not.
    pub(super) fn variables(&self, across: bool) -> impl Iterator<Item = (usize, KeptVector)> {
        let all = self.kept.iter().map(|(&variable, &kept)| (variable, kept));
        all.filter(move |own| (self.is_across && self.is_per_run[own.0]) == across)
    }

    /// The vectors that a path's schedules share, and that are written out at each step for them to read.
    pub(super) fn written_out(&self) -> Vec<Atom> {
        let dots = self.passes(true).concat().into_iter().flat_map(|dot| dot.0);
        let reached = self.reach(dots.chain(self.variables(true).map(|own| own.1.next)), true);
        let is_written = |atom: &Atom| !self.lies_across(*atom) && !matches!(atom, Atom::Row(_));
        reached.into_iter().filter(is_written).collect()
    }

    /// The lengths of the rings of numbers and of vectors.
    pub(crate) fn ring_lengths(&self) -> impl Iterator<Item = usize> {
        let of_vectors = self.kept.values().map(|own| own.ring);
        let of_numbers = self.algebra.ring_lengths();
        of_numbers.chain(of_vectors.filter(|&ring| ring > 1))
    }

    /// The size of the passes with lanes `across` or not.
    pub(super) fn cost(&self, across: bool) -> Cost {
        let mut cost = Cost::default();
        let mut ends: Vec<Atom> = self.variables(across).map(|own| own.1.next).collect();
        ends.extend(self.written_out().into_iter().filter(|_| !across));
        let passes = self.passes(across);
        let operands = passes
            .iter()
            .map(|dots| dots.iter().flat_map(|dot| dot.0).collect());
        let mut coefficients = BTreeSet::new();
        for atoms in operands.chain([ends]) {
            for terms in self.terms(&self.reach(atoms, across), across) {
                let starts_free = terms.len() > 1 && (terms[0].0.get(), terms[0].1) == (1.0, ONE);
                cost.operations += terms.len() - usize::from(starts_free);
                coefficients.extend(terms.iter().map(|term| term.1).filter(|&own| own != ONE));
            }
        }
        let sum = usize::from(self.sums_theta && across == self.is_across);
        cost.dots = passes.iter().map(Vec::len).sum();
        cost.operations += cost.dots + sum;
        cost.coefficients = coefficients.len();
        cost.vectors = self.variables(across).map(|own| own.1.ring).sum::<usize>() + sum;
        cost
    }

    /// Roughly the nanoseconds of one step of one run among dozens, on a recent processor with vectors
    /// of this width. This many runs share each path.
    pub(crate) fn nanoseconds(&self, schedules: usize, width: usize) -> f64 {
        let is_arithmetic = |own: &&Formula| !own.operands().is_empty();
        let numbers = 0.05 * self.algebra.formulas.iter().filter(is_arithmetic).count() as f64;
        let pass = |cost: Cost, len: usize, together: usize| {
            // Past the first cache, each kept vector is fetched and written back at every step.
            let bytes = cost.vectors * len * width * together * size_of::<f64>();
            let misses = 0.35 * f64::from(bytes > 40 << 10) * cost.vectors as f64;
            len as f64 * (0.13 * cost.operations as f64 + misses)
        };
        let along = self.cost(false);
        let shuffles = 0.25 * along.dots as f64 + 0.13 * along.coefficients as f64;
        let by_coordinates = 0.5 + 1.3 * pass(along, self.dimension.div_ceil(width), 1) + shuffles;
        if !self.is_across {
            return by_coordinates + numbers / width as f64;
        }
        let blocks = schedules.div_ceil(width);
        let block = 0.5 + numbers + 0.85 * pass(self.cost(true), self.dimension, blocks.min(2));
        (blocks.div_ceil(2) as f64 * by_coordinates + blocks as f64 * block) / schedules as f64
    }
}
