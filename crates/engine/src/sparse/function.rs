//! Writes the function that computes the numbers of one step.

use std::collections::BTreeMap;

use surestep_jit::Builder;
use surestep_simd::LINE;

use super::plan::{CELL, SparseRule};
use crate::algebra::{Formula, Register, ZERO};
use crate::arguments::{Arguments, Clock};
use crate::team::{Moment, Team};

/// A team's numbers, a vector with ones in the lanes that have no schedule, what is supplied to the
/// function, and then a vector for each of its outputs.
/// Offsets and lengths count numbers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Memory {
    pub(super) width: usize,
    pub(super) idle: usize,
    supplies: usize,
    pub(super) outputs: usize,
    pub(super) len: usize,
}

impl Memory {
    pub(super) fn new(rule: &SparseRule, width: usize) -> Self {
        let idle = (rule.algebra.memory_len() * width).next_multiple_of(LINE);
        let supplies = idle + LINE;
        let outputs = supplies + rule.supplies.len() * width * CELL;
        Self {
            width,
            idle,
            supplies,
            outputs,
            len: outputs + rule.outputs.len() * width,
        }
    }

    /// Where a path's supplied number with this index is, unless the lanes are schedules.
    pub(super) fn supplied(self, index: usize, path: usize) -> usize {
        self.supplies + (index / CELL * self.width + path) * CELL + index % CELL
    }
}

pub(crate) fn write_function(
    code: &mut Builder,
    rule: &SparseRule,
    arguments: &Arguments,
    clock: Clock,
) {
    assert!(arguments.variant.paths <= code.width());
    let memory = Memory::new(rule, code.width());
    let address = |index: usize| arguments.number_at(index);
    let mut team = Team {
        algebra: &rule.algebra,
        arguments,
        paths: 0..arguments.variant.paths,
        is_across: rule.is_across,
        first: 0,
        carried: BTreeMap::new(),
    };
    let mut moment = Moment::new(clock);
    team.load_carried(code);
    for (register, formula) in rule.algebra.formulas.iter().enumerate() {
        if let Formula::Supplied(index) = *formula {
            let lanes = match rule.is_across {
                true => code.load(address(memory.supplies + index * memory.width)),
                false => team.gather(code, |_, path| address(memory.supplied(index, path))),
            };
            moment.numbers.insert((Register(register), 0), lanes);
        }
    }
    if rule.is_across && rule.algebra.provenance(rule.outputs[0]).is_per_run {
        // The schedules of a cell share its epoch.
        let own = team.number(code, &mut moment, rule.outputs[0], 0);
        let idle = code.load(address(memory.idle));
        let mut goes_on = code.add(own, idle);
        for place in 0..memory.width.ilog2() {
            let other = code.cross(1 << place, goes_on, goes_on);
            goes_on = code.mul(goes_on, other);
        }
        moment.numbers.insert((rule.outputs[0], 0), goes_on);
    }
    for (index, &register) in rule.outputs.iter().enumerate().filter(|own| *own.1 != ZERO) {
        let value = team.number(code, &mut moment, register, 0);
        code.store(address(memory.outputs + index * memory.width), value);
    }
    team.keep_numbers(code, &mut moment);
    team.store_carried(code);
}
