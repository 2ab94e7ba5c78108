//! Drops what is not used, and merges loads into the instructions that read them.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use crate::code::{Instruction, Loop, Operation, Statement, Value};
use crate::target::Target;

/// Also finds each loop's invariants.
pub(crate) fn simplify(mut body: Vec<Statement>, values: usize, target: Target) -> Vec<Statement> {
    let uses = count_uses(&body, values);
    rewrite(&mut body, &uses, target);
    body
}

/// By value, how often it is read on the way to a store.
fn count_uses(body: &[Statement], values: usize) -> Vec<u32> {
    let mut sources = vec![Source::Given; values];
    let mut waiting = Vec::new();
    note_sources(body, None, &mut sources, &mut waiting);
    let mut uses = vec![0; values];
    while let Some(value) = waiting.pop() {
        uses[value.index()] += 1;
        match sources[value.index()] {
            _ if uses[value.index()] > 1 => {}
            Source::Given => {}
            Source::Instruction(instruction) => waiting.extend(instruction.reads()),
            Source::Present([start, next]) => waiting.extend([start, next]),
            Source::Result(present) => waiting.push(present),
        }
    }
    uses
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Given,
    Instruction(&'a Instruction),
    Present([Value; 2]),
    Result(Value),
}

/// `needed` gets what stores, prefetches and the tests of loops read.
fn note_sources<'a>(
    body: &'a [Statement],
    within: Option<&Loop>,
    sources: &mut [Source<'a>],
    needed: &mut Vec<Value>,
) {
    if let Some(within) = within {
        needed.extend([within.end, within.carried[0].present]);
        for carried in &within.carried {
            sources[carried.present.index()] = Source::Present([carried.start, carried.next]);
            sources[carried.result.index()] = Source::Result(carried.present);
        }
    }
    for statement in body {
        match statement {
            Statement::Repeat(inner) => note_sources(&inner.body, Some(inner), sources, needed),
            Statement::Do(instruction) => match instruction.out {
                Some(out) => sources[out.index()] = Source::Instruction(instruction),
                None => needed.extend(instruction.reads()),
            },
        }
    }
}

fn rewrite(body: &mut Vec<Statement>, uses: &[u32], target: Target) {
    // The loads since the last store that one instruction reads.
    let mut loads = HashMap::<Value, Instruction>::default();
    let mut merged = HashSet::default();
    for statement in &mut *body {
        match statement {
            Statement::Repeat(inner) => {
                inner.carried.retain(|own| uses[own.present.index()] > 0);
                rewrite(&mut inner.body, uses, target);
                inner.invariants = invariants(inner);
                loads.clear();
            }
            Statement::Do(instruction) => match (instruction.operation, instruction.out) {
                (Operation::Store, _) => loads.clear(),
                (_, Some(out)) if uses[out.index()] == 0 => {}
                (Operation::Copy, Some(out)) => {
                    let fits = match instruction.is_broadcast {
                        true => target.has_broadcast_operands(),
                        false => target.has_memory_operands(),
                    };
                    if fits && uses[out.index()] == 1 {
                        loads.insert(out, instruction.clone());
                    }
                }
                _ => {
                    if let Some(input) = instruction.take_input(|own| loads.contains_key(&own)) {
                        instruction.address = loads[&input].address;
                        instruction.is_broadcast = loads[&input].is_broadcast;
                        merged.insert(input);
                    }
                }
            },
        }
    }
    body.retain(|statement| match statement {
        Statement::Do(Instruction { out: Some(out), .. }) => {
            uses[out.index()] > 0 && !merged.contains(out)
        }
        _ => true,
    });
}

/// The end of the loop comes first.
fn invariants(of: &Loop) -> Vec<Value> {
    let mut reads = HashMap::<Value, usize>::default();
    let mut count = |value: Value| *reads.entry(value).or_default() += 1;
    of.body.iter().for_each(|own| own.for_each_read(&mut count));
    of.carried.iter().for_each(|own| count(own.next));
    reads.insert(of.end, usize::MAX);
    let mut remove = |value: Value| _ = reads.remove(&value);
    of.body
        .iter()
        .for_each(|own| own.for_each_result(&mut remove));
    of.carried.iter().for_each(|own| remove(own.present));
    let mut values: Vec<Value> = reads.keys().copied().collect();
    values.sort_by_key(|value| (Reverse(reads[value]), *value));
    values
}
