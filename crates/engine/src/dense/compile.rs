//! Compiles a step, and a filter's output error, for a dense layout.

use surestep_rule::{Line, NormalForm, Program};

use super::code::{DenseRule, Ring};
use super::order::{Operand, Passes, registers};
use super::remembered::Remembered;
use crate::builder::{Builder, Formula, Register};
use crate::lower::{Atom, Kept, Lowering};
use crate::numbers::DelayLine;

/// `squares` are the lines for the sum and the largest of the squared output errors. Without them
/// the runs keep the sum of `θ`. If it `shares`, a vector that is the same in all runs of a path is
/// stored once.
pub(crate) fn compile(
    program: &Program,
    builder: &mut Builder,
    squares: Option<[DelayLine; 2]>,
    shares: bool,
) -> Option<DenseRule> {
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
        passes.add_dot(u, v, line.at(0));
        code.numbers.age(*line);
    }
    code.walk(&form, &roots, &mut passes)?;
    code.keep_numbers(&form);
    if let Some(lines) = squares {
        tally_errors(&mut code, &form, lines);
    }
    let rings = keep_vectors(&mut passes, &mut code, program, &form, squares.is_none());
    let total = rings.iter().map(|ring| ring.len).sum();
    let (step, step_buffers) = passes.finish(code, &rings, total);

    let mut code = Lowering::new(program, &kept, builder);
    let mut passes = Passes::new(&kept, shares, &[], &mut lists);
    code.walk(&form, &form.error, &mut passes)?;
    let error_parts = form.error.map(|at| code.builder.register(code.value(at)));
    let (error, error_buffers) = passes.finish(code, &rings, total);
    Some(DenseRule {
        step,
        error,
        error_parts,
        rings,
        total,
        buffers: step_buffers.max(error_buffers),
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

/// Adds the last passes, which write the kept vectors, and returns where each is kept.
///
/// A vector changes in place once no other has still to read it. One that has a past, or is on
/// a circle of such readers, gets a ring with a free buffer instead.
fn keep_vectors(
    passes: &mut Passes<'_>,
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
        let is_shared = passes.is_shared(out);
        rings[variable] = Ring {
            first,
            len,
            is_shared,
        };
        first += len;
        let is_summed = sums_theta && variable == 0;
        passes.write(usize::MAX, out, &terms[variable], is_summed);
        others_read(variable, &terms[variable]).for_each(|other| readers[other] -= 1);
    }
    rings
}

/// The other variables whose present value these terms read.
fn others_read(own: usize, terms: &[(Register, Atom)]) -> impl Iterator<Item = usize> {
    terms.iter().filter_map(move |term| match term.1 {
        Atom::Kept { variable, lag: 0 } if variable != own => Some(variable),
        _ => None,
    })
}
