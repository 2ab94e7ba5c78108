//! Lowers a step for a dense layout.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use surestep_rule::{Line, Program};

use super::factor::Factoriser;
use super::remembered::{Remembered, repeated_dots};
use super::rule::{DenseRule, KeptVector};
use crate::algebra::{Formula, Register};
use crate::lower::{Atom, Lowering};
use crate::workload::{Tally, Workload};

/// Under [`Tally::Errors`], the last two carried numbers are the sum and the largest of the squared errors.
pub(crate) fn plan(program: &Program, workload: &Workload, is_across: bool) -> Option<DenseRule> {
    let step = program.normal_form();
    let roots = [&step.results[..], &step.error].concat();
    let mut code = Lowering::new(program);
    let mut vectors = Factoriser {
        reads: vec![0; step.nodes.len()],
        ..Factoriser::default()
    };
    let operands = step.nodes.iter().flat_map(|node| node.operation.operands());
    operands
        .chain(roots.clone())
        .for_each(|node| vectors.reads[node] += 1);

    let feeds_error = step.needed_by(step.error);
    let mut remembered = Vec::new();
    let mut given = Vec::new();
    for (pair, nodes) in repeated_dots(step) {
        let [u, v] = pair.map(|(line, lag)| code.atom(line, lag));
        let newest = vectors.dot_of_atoms(&mut code, u, v);
        let is_in_error = |&&[node, age]: &&[usize; 2]| feeds_error.contains(&node) && age > 0;
        let in_error = nodes.iter().filter(is_in_error).map(|own| own[1]).collect();
        for [node, age] in nodes {
            code.values[node] = code.algebra.past(newest, age).into();
            vectors.reads[node] = usize::MAX;
            given.push(node);
        }
        remembered.push(Remembered {
            pair,
            newest,
            in_error,
        });
    }
    given.sort_unstable();
    code.walk(&roots, &given, &mut vectors)?;
    let error = step
        .error
        .map(|node| code.algebra.register(code.values[node]));
    if workload.tally == Tally::Errors {
        tally_errors(&mut code, error);
    }
    let variables = program.variables();
    let mut kept = IndexMap::new();
    for (variable, &result) in step.results.iter().enumerate() {
        if variables[variable].is_vector {
            let sum = code.forms[result].clone();
            let next = vectors.atom(&mut code, &sum);
            kept.insert(variable, KeptVector { next, ring: 1 });
        }
    }
    let mut rule = DenseRule {
        algebra: code.algebra,
        inputs: code.inputs,
        dimension: program.dimension(),
        is_across,
        temporaries: vectors.temporaries,
        dots: vectors.dots.into_iter().collect(),
        kept,
        is_per_run: variables.iter().map(|own| own.is_per_run).collect(),
        sums_theta: workload.tally == Tally::Theta,
        error,
        remembered,
    };
    let atoms = drop_unused_dots(&mut rule);
    choose_rings(&mut rule, program, &atoms, workload.jumps);
    Some(rule)
}

fn tally_errors(code: &mut Lowering<'_>, error: [Register; 2]) {
    let algebra = &mut code.algebra;
    let [sum, peak] = [(); 2].map(|()| algebra.carry(0.0, true));
    let squares = error.map(|part| algebra.product(part.into(), part.into()));
    let square = algebra.sum(squares);
    let square = algebra.register(square);
    let total = algebra.sum([sum.into(), square.into()]);
    let largest = algebra.compute(Formula::Max(peak, square));
    algebra.set_next(sum, total);
    algebra.set_next(peak, largest.into());
}

/// Returns the atoms that are used.
fn drop_unused_dots(rule: &mut DenseRule) -> BTreeSet<Atom> {
    let algebra = &rule.algebra;
    let mut numbers: Vec<Register> = algebra.carried.iter().map(|own| own.next).collect();
    numbers.extend(algebra.lines.iter().map(|own| own.newest).chain(rule.error));
    let mut vectors: Vec<Atom> = rule.kept.values().map(|own| own.next).collect();
    let mut is_used = vec![false; algebra.formulas.len()];
    let mut atoms = BTreeSet::new();
    while !numbers.is_empty() || !vectors.is_empty() {
        if let Some(atom) = vectors.pop()
            && let (true, Atom::Temporary(index)) = (atoms.insert(atom), atom)
        {
            for (_, number, vector) in rule.temporary(index).terms() {
                numbers.push(number);
                vectors.push(vector);
            }
        }
        if let Some(number) = numbers
            .pop()
            .filter(|own| !std::mem::replace(&mut is_used[own.0], true))
        {
            match algebra.formulas[number.0] {
                Formula::Supplied(dot) => vectors.extend(rule.dots[dot].0),
                formula => numbers.extend(formula.operands()),
            }
        }
    }
    rule.dots.retain(|dot| is_used[dot.1.0]);
    atoms
}

/// A vector keeps the past that a pass reads, and that which a remembered product is computed from after a
/// jump. Without jumps, the products of `θ` with data need none.
fn choose_rings(rule: &mut DenseRule, program: &Program, atoms: &BTreeSet<Atom>, jumps: bool) {
    let mut deepen = |variable: usize, lag: usize| {
        let ring = &mut rule.kept[&variable].ring;
        *ring = (*ring).max(if lag == 0 { 1 } else { lag + 2 });
    };
    for &atom in atoms {
        if let Atom::Kept { variable, lag } = atom {
            deepen(variable, lag);
        }
    }
    for own in &rule.remembered {
        let is_plain = matches!(own.pair, [(Line::Input(_), _), (Line::THETA, _)]);
        for (line, _) in own.pair {
            if let (Line::Kept(variable), true) = (line, jumps || !is_plain) {
                deepen(variable, program.depth(line).unwrap_or(0));
            }
        }
    }
}
