//! Writes the function that takes a call's runs through an odd number of steps.
//!
//! It starts the first step, and then ends each step in the pass that starts the next. Its loop takes
//! two steps a turn.

use std::collections::BTreeSet;

use foldhash::HashMap;
use surestep_jit::{Builder, Function, Value};
use surestep_rule::Input;
use surestep_simd::InstructionSet;

use super::memory::{Buffer, Memory};
use super::pass::{Adds, Pass, Residents, RowPlace, Step};
use super::rule::{DenseRule, Dot};
use crate::algebra::{Formula, Register};
use crate::arguments::{Arguments, Clock};
use crate::catalogue::{Listed, Packed};
use crate::joiner::Joiner;
use crate::lower::Atom;
use crate::tape::RowKind;
use crate::team::{Moment, Team};
use crate::variant::{Task, Variant};

const NUMBER: usize = size_of::<f64>();

/// How many steps ahead the cache is asked for a row.
const ROWS_AHEAD: usize = 3;

/// The passes with lanes across schedules, or the others.
struct Side {
    across: bool,
    passes: Vec<Vec<Dot>>,
    writes: Vec<(Buffer, Atom)>,
    is_unrolled: bool,
    chains: usize,
}

impl Side {
    fn new(rule: &DenseRule, across: bool, variant: Variant, width: usize) -> Self {
        let written = rule.written_out().into_iter().filter(|_| !across);
        let kept = rule
            .variables(across)
            .filter(|_| variant.task == Task::Steps);
        let writes = written.map(|atom| (Buffer::Written(atom), atom));
        let cost = rule.cost(across);
        let pieces = rule.pieces(across, width);
        // Enough sums to keep the multipliers busy, as long as each takes a few products.
        let least = 1 + usize::from(!across && cost.dots <= 2 && pieces >= 8);
        let chains = 8usize.div_ceil(cost.operations.max(1)).next_power_of_two();
        let chains = chains.max(least).min(pieces / 2);
        Self {
            across,
            passes: rule.passes(across),
            writes: writes
                .chain(kept.map(|(variable, own)| (Buffer::Kept(variable), own.next)))
                .collect(),
            is_unrolled: rule.is_unrolled(across, width),
            chains: 1 << chains.clamp(1, 4).ilog2(),
        }
    }
}

/// A team, with all that it hands from step to step.
struct State<'a> {
    team: Team<'a>,
    index: usize,
    residents: Residents,
    /// The step that it has started.
    started: Option<Moment>,
}

/// The step that a pass starts or goes on with, and the inner products that it takes for it.
struct Starting<'a> {
    moment: &'a mut Moment,
    parity: usize,
    dots: &'a [Dot],
}

struct Writer<'a> {
    code: Builder,
    rule: &'a DenseRule,
    variant: Variant,
    memory: Memory,
    /// The slots whose rows are on tracks of their own.
    summed: Vec<usize>,
    rows: Vec<RowPlace>,
}

pub(crate) fn write_function(
    rule: &DenseRule,
    instructions: InstructionSet,
    variant: Variant,
) -> Function {
    let mut code = Builder::new(instructions);
    let summed = rule.inputs.summed(variant.rows);
    let (arguments, mut clock) =
        Arguments::new(&mut code, &rule.inputs, summed.len(), &rule.ring_lengths());
    let place = |slot: usize| {
        let sum = summed.binary_search(&slot).ok();
        RowPlace {
            table: arguments.tables[sum.map_or(0, |index| index + 1)],
            overlaps: sum.is_some() || variant.rows == RowKind::Overlapping,
        }
    };
    let mut writer = Writer {
        code,
        rule,
        variant,
        memory: Memory::new(rule, instructions, variant.paths, variant.blocks),
        rows: (0..rule.inputs.rows.len()).map(place).collect(),
        summed,
    };
    let side = |across: bool| Side::new(rule, across, variant, instructions.width());
    let own = side(rule.is_across);
    let shared = rule.is_across.then(|| side(false));
    let sides = (&own, shared.as_ref());
    let resident = writer.choose_residents(sides, instructions.registers());
    let mut states: Vec<State<'_>> = (0..writer.memory.teams)
        .map(|index| writer.load(&arguments, index, &resident))
        .collect();
    for state in &mut states {
        writer.start(state, sides, &clock, 0, Adds::Neither);
    }
    if variant.task == Task::Errors {
        states
            .iter_mut()
            .for_each(|state| writer.store_errors(state));
        return writer.code.finish();
    }

    let values = carried(&writer.code, &mut clock, &mut states);
    writer.code.begin_loop(arguments.last, values);
    for (parity, adds) in [(1, Adds::Neither), (0, Adds::Both)] {
        let before = clock.clone();
        arguments.tick(&mut writer.code, &mut clock);
        for state in &mut states {
            state
                .started
                .iter_mut()
                .for_each(|moment| moment.clock = before.clone());
            writer.start(state, sides, &clock, parity, adds);
        }
    }
    let values = carried(&writer.code, &mut clock, &mut states);
    writer.code.end_loop(values);

    for state in &mut states {
        let mut last = state.started.take();
        last.iter_mut()
            .for_each(|moment| moment.clock = clock.clone());
        let ending = last.as_ref().map(|moment| Step { moment, parity: 0 });
        writer.pass(state, &own, ending, Adds::New, None);
        writer.store(state);
    }
    writer.code.finish()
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
            others.extend(
                moment
                    .numbers
                    .values_mut()
                    .filter(|own| !code.is_given(**own)),
            );
            others.extend(moment.rows.values_mut());
        }
    }
    clock.values().chain(residents).chain(others).collect()
}

impl Writer<'_> {
    /// The buffers that stay in registers, each with whether it lies across.
    fn choose_residents(
        &self,
        (own, shared): (&Side, Option<&Side>),
        registers: usize,
    ) -> Vec<(Buffer, bool)> {
        let cost = self.rule.cost(own.across);
        let working = 4
            + cost.dots * own.chains.max(self.memory.team.ilog2() as usize)
            + cost.coefficients * (1 + self.memory.teams);
        let mut room = registers.saturating_sub(working);
        let mut chosen = Vec::new();
        for side in [Some(own), shared]
            .into_iter()
            .flatten()
            .filter(|side| side.is_unrolled)
        {
            let kept = self
                .rule
                .variables(side.across)
                .filter(|own| own.1.ring == 1);
            let total =
                (self.rule.sums_theta && side.across == own.across).then_some(Buffer::Total);
            let strands = if side.across { self.variant.blocks } else { 1 };
            let size =
                self.variant.paths * strands * self.rule.pieces(side.across, self.memory.width);
            for buffer in kept.map(|own| Buffer::Kept(own.0)).chain(total) {
                if let Some(left) = room.checked_sub(size) {
                    room = left;
                    chosen.push((buffer, side.across));
                }
            }
        }
        chosen
    }

    fn load<'a>(
        &mut self,
        arguments: &'a Arguments,
        index: usize,
        resident: &[(Buffer, bool)],
    ) -> State<'a>
    where
        Self: 'a,
    {
        let rule = self.rule;
        let first = self.memory.team_start(index) * NUMBER;
        let paths = self.memory.paths_of(index);
        let mut team = Team::new(
            (&rule.algebra, &rule.inputs),
            arguments,
            self.variant,
            paths,
            rule.is_across,
            first,
        );
        team.load_carried(&mut self.code);
        let mut residents = Residents::new();
        for &(buffer, across) in resident {
            for strand in 0..if across {
                self.variant.blocks
            } else {
                team.paths.len()
            } {
                for piece in 0..rule.pieces(across, self.memory.width) {
                    let address = arguments
                        .memory
                        .plus(self.offset(index, (buffer, strand, piece)));
                    residents.insert((buffer, strand, piece), self.code.load(address));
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

    fn offset(&self, team: usize, (buffer, strand, piece): (Buffer, usize, usize)) -> usize {
        (self.memory.start(team, buffer, strand, 0) + piece * self.memory.width) * NUMBER
    }

    fn store(&mut self, state: &State<'_>) {
        state.team.store_carried(&mut self.code);
        for (&key, &value) in &state.residents {
            let address = state
                .team
                .arguments
                .memory
                .plus(self.offset(state.index, key));
            self.code.store(address, value);
        }
    }

    fn store_errors(&mut self, state: &mut State<'_>) {
        let Some(moment) = &mut state.started else {
            return;
        };
        for block in 0..self.variant.blocks {
            for (part, &register) in self.rule.error.iter().enumerate() {
                let value = state.team.number(&mut self.code, moment, register, block);
                let start = self.memory.start(state.index, Buffer::Errors, block, part);
                self.code
                    .store(state.team.arguments.memory.plus(start * NUMBER), value);
            }
        }
    }

    /// Ends the step that a team has started, if any, and starts the next. What a path's schedules
    /// share takes the whole of that step first.
    fn start(
        &mut self,
        state: &mut State<'_>,
        (own, shared): (&Side, Option<&Side>),
        clock: &Clock,
        parity: usize,
        adds: Adds,
    ) {
        let mut moment = Moment::new(clock.clone());
        if let Some(shared) = shared {
            for dots in &shared.passes {
                self.pass(
                    state,
                    shared,
                    None,
                    Adds::Neither,
                    Some(Starting {
                        moment: &mut moment,
                        parity,
                        dots,
                    }),
                );
            }
            self.prepare_writes(state, &mut moment, shared);
            self.pass(
                state,
                shared,
                Some(Step {
                    moment: &moment,
                    parity,
                }),
                Adds::Neither,
                None,
            );
        }
        let last = state.started.take();
        let mut ending = last.as_ref().map(|moment| Step {
            moment,
            parity: 1 - parity,
        });
        // Without inner products, one pass still ends the step before.
        let no_dots = own.passes.is_empty().then_some(&[][..]);
        for dots in own.passes.iter().map(Vec::as_slice).chain(no_dots) {
            self.pass(
                state,
                own,
                ending.take(),
                adds,
                Some(Starting {
                    moment: &mut moment,
                    parity,
                    dots,
                }),
            );
        }
        self.prepare_writes(state, &mut moment, own);
        if self.variant.task == Task::Steps {
            state.team.keep_numbers(&mut self.code, &mut moment);
        }
        state.started = Some(moment);
    }

    fn prepare_writes(&mut self, state: &State<'_>, moment: &mut Moment, side: &Side) {
        let reached =
            self.prepare_numbers(state, moment, side, side.writes.iter().map(|own| own.1));
        for path in state.team.paths.clone() {
            self.prepare_rows(state, moment, &reached, path);
        }
    }

    /// Computes the numbers that a pass needs for these atoms, and returns all the atoms that it reads.
    fn prepare_numbers(
        &mut self,
        state: &State<'_>,
        moment: &mut Moment,
        side: &Side,
        atoms: impl Iterator<Item = Atom>,
    ) -> BTreeSet<Atom> {
        let reached = self.rule.reach(atoms, side.across);
        for (_, register, _) in self.rule.terms(&reached, side.across).concat() {
            for block in state.team.blocks(register) {
                state.team.number(&mut self.code, moment, register, block);
            }
        }
        reached
    }

    fn prepare_rows(
        &mut self,
        state: &State<'_>,
        moment: &mut Moment,
        atoms: &BTreeSet<Atom>,
        path: usize,
    ) {
        for &atom in atoms {
            let Atom::Row(slot) = atom else { continue };
            if moment.rows.contains_key(&(slot, path)) {
                continue;
            }
            let start = match (
                self.summed.binary_search(&slot),
                self.rule.inputs.rows[slot].0[0],
            ) {
                (Ok(sum), _) => {
                    let track = self.rule.inputs.lags.len() + sum;
                    state
                        .team
                        .arguments
                        .index(&mut self.code, track, moment.clock.cursor, path)
                }
                (Err(_), row) => {
                    let record = state.team.record(&mut self.code, moment, row.lag, path);
                    self.code.load_index(record.plus(Packed::offset(row.input)))
                }
            };
            moment.rows.insert((slot, path), start);
        }
    }

    /// Asks the cache for a path's record of a later step, and returns the address of a row to come.
    fn look_ahead(&mut self, arguments: &Arguments, clock: &Clock, path: usize) -> Option<Value> {
        let inputs = &self.rule.inputs;
        let track = inputs
            .lags
            .get_index_of(&0)
            .filter(|_| self.variant.rows == RowKind::Distant)?;
        let [furthest, nearer] = [Listed::LOOKAHEAD, ROWS_AHEAD].map(|steps| {
            let bytes = self.code.scale(arguments.tape_stride, steps);
            let cursor = self.code.locate(clock.cursor.indexed(bytes, 0));
            let index = arguments.index(&mut self.code, track, cursor, path);
            arguments.records.indexed(index, Packed::SHIFT)
        });
        self.code.prefetch(furthest);
        // The features are mostly the next features of the step before.
        let has_next = inputs
            .rows
            .iter()
            .any(|own| own.as_row() == Some((Input::Next, 0)));
        let input = if has_next {
            Input::Next
        } else {
            Input::Features
        };
        let start = self.code.load_index(nearer.plus(Packed::offset(input)));
        Some(self.code.locate(arguments.tables[0].indexed(start, 3)))
    }

    /// One pass for each path of a team, or for all its blocks together.
    fn pass(
        &mut self,
        state: &mut State<'_>,
        side: &Side,
        ending: Option<Step<'_>>,
        adds: Adds,
        mut starting: Option<Starting<'_>>,
    ) {
        let dots = starting.as_ref().map_or(&[][..], |own| own.dots);
        let mut reached = BTreeSet::new();
        // The data's numbers are read while each path's record is at hand.
        let mut data = Vec::new();
        if let Some(Starting { moment, .. }) = &mut starting {
            reached = self.prepare_numbers(state, moment, side, dots.iter().flat_map(|dot| dot.0));
            for (index, formula) in self.rule.algebra.formulas.iter().enumerate() {
                if let (&Formula::Datum(input, 0), None) =
                    (formula, moment.numbers.get(&(Register(index), 0)))
                {
                    data.push((Register(index), input, Joiner::default()));
                }
            }
        }
        let mut sums = vec![Joiner::adding(); dots.len()];
        for (place, path) in state.team.paths.clone().enumerate() {
            let mut coming = None;
            if let Some(Starting { moment, .. }) = &mut starting {
                self.prepare_rows(state, moment, &reached, path);
                for (_, input, joiner) in &mut data {
                    let record = state.team.record(&mut self.code, moment, 0, path);
                    let number = self.code.broadcast(record.plus(Packed::offset(*input)));
                    joiner.push(&mut self.code, number);
                }
                coming =
                    ending.and_then(|_| self.look_ahead(state.team.arguments, &moment.clock, path));
            }
            let strands: Vec<usize> = if side.across {
                (0..self.variant.blocks).collect()
            } else {
                vec![place]
            };
            let pass = Pass {
                code: &mut self.code,
                rule: self.rule,
                memory: &self.memory,
                rows: &self.rows,
                team: &state.team,
                team_index: state.index,
                residents: &mut state.residents,
                across: side.across,
                steps: [
                    ending,
                    starting.as_ref().map(|own| Step {
                        moment: own.moment,
                        parity: own.parity,
                    }),
                ],
                writes: &side.writes,
                adds,
                dots,
                coming,
                known: HashMap::default(),
            };
            let products = pass.write(&strands, side.is_unrolled, side.chains);
            for (block, products) in products.into_iter().enumerate() {
                for ((product, dot), sum) in products.into_iter().zip(dots).zip(&mut sums) {
                    match &mut starting {
                        Some(Starting { moment, .. }) if side.across => {
                            _ = moment.numbers.insert((dot.1, block), product)
                        }
                        _ => sum.push(&mut self.code, product),
                    }
                }
            }
        }
        if let Some(Starting { moment, .. }) = starting {
            let sums = dots
                .iter()
                .map(|dot| dot.1)
                .zip(sums)
                .filter(|_| !side.across);
            for (register, joiner) in data.into_iter().map(|own| (own.0, own.2)).chain(sums) {
                moment
                    .numbers
                    .insert((register, 0), joiner.finish(&mut self.code));
            }
        }
    }
}
