//! Writes the function that takes a call's runs through an odd number of steps.
//!
//! It starts the first step, and then ends each step in the pass that starts the next. Its loop takes
//! two steps a turn.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use surestep_jit::{Address, Builder, Value};
use surestep_rule::Input;
use surestep_simd::InstructionSet;

use super::memory::{Buffer, Memory};
use super::pass::{Pass, Side, State};
use super::rule::{DenseRule, Dot};
use crate::algebra::{Formula, Register};
use crate::arguments::{Arguments, Clock, index_on};
use crate::catalogue::{Listed, Packed};
use crate::joiner::Joiner;
use crate::lower::Atom;
use crate::tape::RowKind;
use crate::team::{Moment, Team};
use crate::variant::Task;

/// How many steps ahead the cache is asked for a row.
const ROWS_AHEAD: usize = 3;

struct Writer<'a> {
    code: &'a mut Builder,
    rule: &'a DenseRule,
    arguments: &'a Arguments,
    memory: Memory,
    /// The passes over the vectors that each run has for itself.
    own: &'a Side,
    /// Where those have schedules in their lanes, the passes over what a path's schedules share.
    shared: Option<&'a Side>,
}

pub(crate) fn write_function(
    code: &mut Builder,
    rule: &DenseRule,
    instructions: InstructionSet,
    arguments: &Arguments,
    mut clock: Clock,
) {
    let variant = arguments.variant;
    let side = |across: bool| Side::new(rule, across, variant.task, instructions.width());
    let own = &side(rule.is_across);
    let shared = rule.is_across.then(|| side(false));
    let mut writer = Writer {
        code,
        rule,
        arguments,
        memory: Memory::new(rule, instructions, variant.paths, variant.blocks),
        own,
        shared: shared.as_ref(),
    };
    let residents = writer.choose_residents(instructions.registers());
    let teams = 0..writer.memory.teams;
    let mut states: Vec<State<'_>> = teams.map(|team| writer.load(team, &residents)).collect();
    for state in &mut states {
        writer.start(state, &clock);
    }
    if variant.task == Task::Errors {
        return states.into_iter().for_each(|own| writer.store_errors(own));
    }

    let values = carried(writer.code, &mut clock, &mut states);
    writer.code.begin_loop(arguments.last, values);
    for _ in 0..2 {
        let before = clock.clone();
        arguments.tick(writer.code, &mut clock);
        for state in &mut states {
            // The loop has given the clock new values.
            if let Some(moment) = &mut state.started {
                moment.clock = before.clone();
            }
            writer.start(state, &clock);
        }
    }
    let values = carried(writer.code, &mut clock, &mut states);
    writer.code.end_loop(values);

    for state in &mut states {
        if let Some(mut last) = state.started.take() {
            last.clock = clock.clone();
            writer.end(state, own, &last);
        }
        writer.store(state);
    }
}

/// All that may outlast a step. The builder drops what does not.
fn carried<'a>(
    code: &Builder,
    clock: &'a mut Clock,
    states: &'a mut [State<'_>],
) -> Vec<&'a mut Value> {
    let mut residents = Vec::new();
    let mut others = Vec::new();
    for state in states {
        residents.extend(state.residents.values_mut());
        others.extend(state.team.carried.values_mut());
        if let Some(moment) = &mut state.started {
            let numbers = moment.numbers.values_mut();
            others.extend(numbers.filter(|own| !code.is_given(**own)));
            others.extend(moment.rows.values_mut());
        }
    }
    clock.values().chain(residents).chain(others).collect()
}

impl<'a> Writer<'a> {
    /// The buffers that stay in registers, each with the side that moves it.
    fn choose_residents(&self, registers: usize) -> Vec<(Buffer, &'a Side)> {
        let memory = &self.memory;
        let cost = self.own.cost;
        let working = 4
            + cost.dots * self.own.chains.max(memory.team.ilog2() as usize)
            + cost.coefficients * (1 + memory.teams);
        let mut room = registers.saturating_sub(working);
        let mut chosen = Vec::new();
        let sides = [self.own].into_iter().chain(self.shared);
        for side in sides.filter(|side| side.is_unrolled) {
            let variables = self.rule.variables(side.across);
            let without_past = variables.filter(|own| own.1.ring == 1);
            let has_total = self.rule.sums_theta && side.across == self.own.across;
            let buffers = without_past.map(|own| Buffer::Kept(own.0));
            let blocks = if side.across { memory.blocks } else { 1 };
            for buffer in buffers.chain(has_total.then_some(Buffer::Total)) {
                if let Some(left) = room.checked_sub(memory.paths * blocks * side.pieces) {
                    room = left;
                    chosen.push((buffer, side));
                }
            }
        }
        chosen
    }

    fn load(&mut self, index: usize, chosen: &[(Buffer, &Side)]) -> State<'a> {
        let mut team = Team {
            algebra: &self.rule.algebra,
            arguments: self.arguments,
            paths: self.memory.paths_of(index),
            is_across: self.rule.is_across,
            first: self.memory.team_start(index),
            carried: BTreeMap::new(),
        };
        team.load_carried(self.code);
        let mut residents = BTreeMap::new();
        for &(buffer, side) in chosen {
            let strands = match side.across {
                true => self.memory.blocks,
                false => team.paths.len(),
            };
            for strand in 0..strands {
                for piece in 0..side.pieces {
                    let key = (buffer, strand, piece);
                    residents.insert(key, self.code.load(self.address(index, key)));
                }
            }
        }
        State {
            team,
            index,
            residents,
            started: None,
        }
    }

    fn address(&self, team: usize, (buffer, strand, piece): (Buffer, usize, usize)) -> Address {
        let start = self.memory.regions[&buffer].start(team, strand, 0);
        self.arguments.number_at(start + piece * self.memory.width)
    }

    fn store(&mut self, state: &State<'_>) {
        state.team.store_carried(self.code);
        for (&key, &value) in &state.residents {
            self.code.store(self.address(state.index, key), value);
        }
    }

    fn store_errors(&mut self, state: State<'_>) {
        let Some(mut moment) = state.started else {
            return;
        };
        for block in 0..self.memory.blocks {
            for (part, &register) in self.rule.error.iter().enumerate() {
                let value = state.team.number(self.code, &mut moment, register, block);
                let start = self.memory.regions[&Buffer::Errors].start(state.index, block, part);
                self.code.store(self.arguments.number_at(start), value);
            }
        }
    }

    /// Ends the step that a team has started, if any, and starts the next. What a path's schedules
    /// share takes the whole of that step first.
    fn start(&mut self, state: &mut State<'_>, clock: &Clock) {
        let mut moment = Moment::new(clock.clone());
        if let Some(shared) = self.shared {
            for dots in &shared.passes {
                self.take_dots(state, shared, None, &mut moment, dots);
            }
            self.prepare_writes(state, &mut moment, shared);
            self.end(state, shared, &moment);
        }
        let own = self.own;
        let last = state.started.take();
        let mut ending = last.as_ref();
        // Without inner products, one pass still ends the step before.
        let no_dots = own.passes.is_empty().then_some(&[][..]);
        for dots in own.passes.iter().map(Vec::as_slice).chain(no_dots) {
            self.take_dots(state, own, ending.take(), &mut moment, dots);
        }
        self.prepare_writes(state, &mut moment, own);
        if self.arguments.variant.task == Task::Steps {
            state.team.keep_numbers(self.code, &mut moment);
        }
        state.started = Some(moment);
    }

    fn prepare_writes(&mut self, state: &State<'_>, moment: &mut Moment, side: &Side) {
        let written = side.writes.iter().map(|own| own.1);
        let reached = self.rule.reach(written, side.across);
        self.prepare_numbers(&state.team, moment, &reached, side);
        for path in state.team.paths.clone() {
            self.prepare_rows(&state.team, moment, &reached, path);
        }
    }

    /// Computes the numbers that a pass needs for these atoms.
    fn prepare_numbers(
        &mut self,
        team: &Team<'_>,
        moment: &mut Moment,
        atoms: &BTreeSet<Atom>,
        side: &Side,
    ) {
        for (_, register, _) in self.rule.terms(atoms, side.across).concat() {
            for block in team.blocks(register) {
                team.number(self.code, moment, register, block);
            }
        }
    }

    /// Finds where a path's rows among these atoms start.
    fn prepare_rows(
        &mut self,
        team: &Team<'_>,
        moment: &mut Moment,
        atoms: &BTreeSet<Atom>,
        path: usize,
    ) {
        for &atom in atoms {
            let Atom::Row(slot) = atom else { continue };
            if moment.rows.contains_key(&(slot, path)) {
                continue;
            }
            let start = match self.arguments.sums.get(&slot) {
                Some(sum) => index_on(self.code, sum.track, moment.clock.cursor, path),
                None => {
                    let row = self.rule.inputs.rows[slot].0[0];
                    let record = team.record(self.code, moment, row.lag, path);
                    self.code.load_index(record.plus(Packed::offset(row.input)))
                }
            };
            moment.rows.insert((slot, path), start);
        }
    }

    /// Asks the cache for a path's record of a later step, and returns the address of a row to come.
    fn look_ahead(&mut self, clock: &Clock, path: usize) -> Option<Value> {
        let arguments = self.arguments;
        let is_distant = arguments.variant.rows == RowKind::Distant;
        let &track = arguments.tracks.get(&0).filter(|_| is_distant)?;
        let [furthest, nearer] = [Listed::LOOKAHEAD, ROWS_AHEAD].map(|steps| {
            let bytes = self.code.scale(arguments.tape_stride, steps);
            let cursor = self.code.locate(clock.cursor.indexed(bytes, 0));
            let index = index_on(self.code, track, cursor, path);
            arguments.records.indexed(index, Packed::SHIFT)
        });
        self.code.prefetch(furthest);
        // The features are mostly the next features of the step before.
        let mut rows = self.rule.inputs.rows.iter();
        let input = match rows.any(|own| own.as_row() == Some((Input::Next, 0))) {
            true => Input::Next,
            false => Input::Features,
        };
        let start = self.code.load_index(nearer.plus(Packed::offset(input)));
        Some(self.code.locate(arguments.table.indexed(start, 3)))
    }

    /// A pass that does nothing yet.
    fn pass<'b, 'c>(&'b mut self, state: &'b mut State<'c>, side: &'b Side) -> Pass<'b, 'c> {
        Pass {
            code: self.code,
            rule: self.rule,
            memory: &self.memory,
            side,
            state,
            steps: [None; 2],
            dots: &[],
            coming: None,
            known: HashMap::default(),
        }
    }

    /// Ends a step in one pass for each path, and starts no other.
    fn end(&mut self, state: &mut State<'_>, side: &Side, moment: &Moment) {
        for path in state.team.paths.clone() {
            let mut pass = self.pass(state, side);
            pass.steps = [Some(moment), None];
            pass.write(path);
        }
    }

    /// Takes some inner products of a step in one pass for each path, which can also end the step before.
    fn take_dots(
        &mut self,
        state: &mut State<'_>,
        side: &Side,
        ending: Option<&Moment>,
        moment: &mut Moment,
        dots: &[Dot],
    ) {
        let operands = dots.iter().flat_map(|dot| dot.0);
        let reached = self.rule.reach(operands, side.across);
        self.prepare_numbers(&state.team, moment, &reached, side);
        // The data's numbers are read while each path's record is at hand.
        let mut data = Vec::new();
        for (index, &formula) in self.rule.algebra.formulas.iter().enumerate() {
            if let Formula::Datum(input, 0) = formula
                && !moment.numbers.contains_key(&(Register(index), 0))
            {
                data.push((Register(index), input, Joiner::default()));
            }
        }
        let mut sums = vec![Joiner::adding(); if side.across { 0 } else { dots.len() }];
        for path in state.team.paths.clone() {
            self.prepare_rows(&state.team, moment, &reached, path);
            for (_, input, joiner) in &mut data {
                let record = state.team.record(self.code, moment, 0, path);
                let number = self.code.broadcast(record.plus(Packed::offset(*input)));
                joiner.push(self.code, number);
            }
            let coming = ending.and_then(|_| self.look_ahead(&moment.clock, path));
            let mut pass = self.pass(state, side);
            pass.steps = [ending, Some(moment)];
            pass.dots = dots;
            pass.coming = coming;
            for (index, product) in pass.write(path).into_iter().enumerate() {
                if side.across {
                    let register = dots[index % dots.len()].1;
                    moment
                        .numbers
                        .insert((register, index / dots.len()), product);
                } else {
                    sums[index].push(self.code, product);
                }
            }
        }
        let sums = dots.iter().map(|dot| dot.1).zip(sums);
        for (register, joiner) in data.into_iter().map(|own| (own.0, own.2)).chain(sums) {
            let lanes = joiner.finish(self.code);
            moment.numbers.insert((register, 0), lanes);
        }
    }
}
