//! Gives values their registers. When none is free, the value that is needed last goes to the frame
//! (Belady, 1966). A loop chooses what is in registers when a turn begins, and each turn ends by putting
//! that back.

use foldhash::{HashMap, HashSet};

use crate::code::{Address, Class, Instruction, Line, Loop, Register, Statement, Value};
use crate::moves::{Move, Place, slot_address, write_together};
use crate::target::Target;

/// The registers that a turn keeps for its own work, however many values it carries.
const WORKING_REGISTERS: usize = 4;

/// The lines of a function, and the slots of its frame. The first slots hold the `given` values.
pub(crate) fn allocate(
    body: &[Statement],
    values: usize,
    given: &[Value],
    target: Target,
) -> (Vec<Line>, usize) {
    let mut allocator = Allocator {
        target,
        held: [Class::Integer, Class::Vector].map(|class| vec![None; target.registers(class)]),
        registers: vec![None; values],
        slots: vec![None; values],
        spare_slot: given.len(),
        slot_count: given.len() + 1,
        free_slots: Vec::new(),
        lines: Vec::new(),
    };
    for (slot, value) in given.iter().enumerate() {
        allocator.slots[value.index()] = Some(slot);
    }
    allocator.body(body, Turn::new(body, []));
    (allocator.lines, allocator.slot_count)
}

/// What lies ahead in one body.
#[derive(Default)]
struct Turn {
    /// The positions of each value's remaining reads, with the next one last.
    reads: HashMap<Value, Vec<usize>>,
    /// Where the next turn expects a value, or the one that will be computed from it.
    homes: HashMap<Value, Place>,
    /// For a home in the frame, the value that it holds when this turn begins.
    occupants: HashMap<usize, Value>,
    /// By class, a bit for each register that is a home.
    home_registers: [u64; 2],
    /// The values that the turn has computed, whose slots are free once they have been read.
    own: HashSet<Value>,
}

impl Turn {
    fn new(body: &[Statement], read_at_end: impl IntoIterator<Item = Value>) -> Self {
        let mut turn = Self::default();
        let mut note =
            |value: Value, position: usize| turn.reads.entry(value).or_default().push(position);
        read_at_end
            .into_iter()
            .for_each(|value| note(value, body.len()));
        for (position, statement) in body.iter().enumerate().rev() {
            statement.for_each_read(|value| note(value, position));
        }
        turn
    }

    fn next_read(&self, value: Value) -> Option<usize> {
        self.reads.get(&value)?.last().copied()
    }

    fn remaining_reads(&self, value: Value) -> usize {
        self.reads.get(&value).map_or(0, Vec::len)
    }
}

struct Allocator {
    target: Target,
    /// By class and by register.
    held: [Vec<Option<Value>>; 2],
    /// By value, the register and the slot that hold it now.
    registers: Vec<Option<Register>>,
    slots: Vec<Option<usize>>,
    spare_slot: usize,
    slot_count: usize,
    free_slots: Vec<usize>,
    lines: Vec<Line>,
}

impl Allocator {
    fn body(&mut self, body: &[Statement], mut turn: Turn) {
        self.release_unread(&turn);
        for statement in body {
            match statement {
                Statement::Do(instruction) => self.instruction(instruction.clone(), &mut turn),
                Statement::Repeat(inner) => {
                    self.repeat(inner, &turn);
                    statement.for_each_read(|value| self.note_read(value, &mut turn));
                    self.release_unread(&turn);
                }
            }
        }
    }

    fn instruction(&mut self, mut instruction: Instruction, turn: &mut Turn) {
        // A value that will not be read again, or has no register to go to, is read where it is.
        let stays = |value: Value| {
            self.registers[value.index()].is_none()
                && self.target.has_memory_operands()
                && (turn.remaining_reads(value) == 1 || self.free(value.class()).count() < 2)
        };
        let in_frame = instruction.take_input(stays);
        let slot = in_frame.and_then(|value| self.slots[value.index()]);
        let reads = instruction.reads();
        for &value in &reads {
            if let Place::Slot(slot) = self.place(value) {
                let register = self.vacate(value.class(), &reads, turn);
                self.copy(value, Place::Slot(slot), Place::Register(register));
                self.assign(value, register);
            }
        }
        let register = |value: Value| self.registers[value.index()].expect("it has been loaded");
        let mut line = Instruction {
            operation: instruction.operation,
            out: None,
            inputs: instruction.inputs.iter().copied().map(register).collect(),
            address: instruction.address.map(|address| Address {
                base: register(address.base),
                index: address.index.map(|(index, shift)| (register(index), shift)),
                offset: address.offset,
            }),
            is_broadcast: instruction.is_broadcast,
        };
        line.address = line
            .address
            .or(slot.map(|slot| slot_address(self.target, slot)));
        reads
            .into_iter()
            .for_each(|value| self.note_read(value, turn));
        if let Some(out) = instruction.out {
            let home = match turn.homes.get(&out) {
                Some(&Place::Register(home)) => Some(home),
                _ => None,
            };
            // A multiply-add overwrites one of its inputs.
            let mut liked = home.into_iter().chain(line.inputs.iter().copied());
            let is_free = |own: &Register| own.0 == out.class() && self.holder(*own).is_none();
            let register = liked
                .find(is_free)
                .unwrap_or_else(|| self.vacate(out.class(), &[], turn));
            self.assign(out, register);
            turn.own.insert(out);
            line.out = Some(register);
        }
        self.lines.push(Line::Do(line));
        // Until now, making room for the result could have overwritten its slot.
        in_frame
            .into_iter()
            .for_each(|value| self.note_read(value, turn));
    }

    fn repeat(&mut self, of: &Loop, outer: &Turn) {
        let (homes, residents) = self.plan(of, outer);
        let is_resident = |value: Value| residents.iter().any(|own| own.0 == value);
        let leaving: Vec<Value> = self.held.iter().flatten().flatten().copied().collect();
        for value in leaving.into_iter().filter(|&value| !is_resident(value)) {
            let as_start = of.carried.iter().filter(|own| own.start == value).count();
            if outer.remaining_reads(value) > as_start {
                self.save(value, outer);
            }
        }
        let saved: Vec<Option<usize>> = residents
            .iter()
            .map(|own| self.slots[own.0.index()])
            .collect();
        let carried = || of.carried.iter().zip(homes.iter().copied());
        let kept = || {
            residents
                .iter()
                .map(|&(value, register)| (value, Place::Register(register)))
        };
        let Place::Register(cursor) = homes[0] else {
            unreachable!("the plan gives the first carried value a register");
        };
        let test = [cursor, residents[0].1];

        self.move_together(carried().map(|(own, home)| (own.start, home)).chain(kept()));
        self.reset(
            carried()
                .map(|(own, home)| (own.present, home))
                .chain(kept()),
        );
        self.lines.push(Line::Begin(test));
        let ends = || carried().map(|(own, home)| (own.next, home)).chain(kept());
        let mut turn = Turn::new(&of.body, ends().map(|own| own.0));
        for (own, home) in carried() {
            turn.homes.insert(own.next, home);
            match home {
                Place::Slot(slot) => _ = turn.occupants.insert(slot, own.present),
                Place::Register(Register(class, number)) => {
                    turn.home_registers[class as usize] |= 1 << number
                }
            }
        }
        for statement in of.body.iter().rev() {
            if let Statement::Do(Instruction {
                out: Some(out),
                inputs,
                ..
            }) = statement
                && let (Some(&home @ Place::Register(_)), Some(&first)) =
                    (turn.homes.get(out), inputs.first())
                && turn.remaining_reads(first) == 1
            {
                turn.homes.entry(first).or_insert(home);
            }
        }
        self.body(&of.body, turn);
        self.move_together(ends());
        self.lines.push(Line::End(test));
        self.reset(
            carried()
                .map(|(own, home)| (own.result, home))
                .chain(kept()),
        );
        // A loop that takes no turn has saved nothing.
        for (own, slot) in residents.iter().zip(saved) {
            self.slots[own.0.index()] = slot;
        }
    }

    /// Where each carried value is when a turn begins, and which other values are in registers then.
    /// The first of those is the end of the loop.
    fn plan(&mut self, of: &Loop, outer: &Turn) -> (Vec<Place>, Vec<(Value, Register)>) {
        let mut room = [Class::Integer, Class::Vector].map(|class| {
            let registers = self.target.registers(class) as isize;
            let carried = of
                .carried
                .iter()
                .filter(|own| own.start.class() == class)
                .count() as isize;
            let spare = registers - pressure(of, class) as isize;
            let most_carried =
                (carried + spare.min(0)).clamp(1, registers - WORKING_REGISTERS as isize);
            [most_carried, spare]
        });
        let mut takes_room = |value: Value, kind: usize| {
            room[value.class() as usize][kind] -= 1;
            room[value.class() as usize][kind] >= 0
        };
        let is_read_later = |value: &Value| {
            let here = of.carried.iter().filter(|own| own.start == *value).count();
            outer.remaining_reads(*value) > here && !of.invariants.contains(value)
        };
        let passing = self
            .held
            .iter()
            .flatten()
            .flatten()
            .copied()
            .filter(is_read_later);
        let mut residents: Vec<Value> = of.invariants.iter().copied().chain(passing).collect();
        residents.retain(|&value| takes_room(value, 1) || value == of.end);
        let in_registers = of
            .carried
            .iter()
            .map(|own| takes_room(own.start, 0).then_some(own.start));
        let values: Vec<Option<Value>> = residents
            .iter()
            .copied()
            .map(Some)
            .chain(in_registers)
            .collect();

        // A value stays in its register if it can.
        let mut taken = [0u64; 2];
        let mut take = |own: &Register| {
            let before = taken[own.0 as usize];
            taken[own.0 as usize] |= 1 << own.1;
            before != taken[own.0 as usize]
        };
        let present = |value: &Option<Value>| self.registers[(*value)?.index()].filter(&mut take);
        let mut chosen: Vec<Option<Register>> = values.iter().map(present).collect();
        for (register, value) in chosen.iter_mut().zip(values) {
            if let (None, Some(value)) = (*register, value) {
                *register = self.all(value.class()).find(&mut take);
            }
        }
        let place = |register: Option<Register>| match register {
            Some(register) => Place::Register(register),
            None => Place::Slot(self.new_slot()),
        };
        let homes = chosen
            .split_off(residents.len())
            .into_iter()
            .map(place)
            .collect();
        (
            homes,
            residents
                .into_iter()
                .zip(chosen.into_iter().flatten())
                .collect(),
        )
    }

    fn all(&self, class: Class) -> impl Iterator<Item = Register> + use<> {
        (0..self.target.registers(class) as u8).map(move |number| Register(class, number))
    }

    fn holder(&self, Register(class, number): Register) -> Option<Value> {
        self.held[class as usize][usize::from(number)]
    }

    fn free(&self, class: Class) -> impl Iterator<Item = Register> {
        self.all(class).filter(|&own| self.holder(own).is_none())
    }

    fn place(&self, value: Value) -> Place {
        let register = self.registers[value.index()].map(Place::Register);
        let place = register.or(self.slots[value.index()].map(Place::Slot));
        place.expect("a value is used only within its loop")
    }

    fn assign(&mut self, value: Value, register: Register) {
        self.held[register.0 as usize][usize::from(register.1)] = Some(value);
        self.registers[value.index()] = Some(register);
    }

    fn release(&mut self, value: Value) {
        if let Some(Register(class, number)) = self.registers[value.index()].take() {
            self.held[class as usize][usize::from(number)] = None;
        }
    }

    fn release_unread(&mut self, turn: &Turn) {
        for value in self.held.concat().into_iter().flatten() {
            if turn.next_read(value).is_none() {
                self.release(value);
            }
        }
    }

    /// Empties the registers, and notes that these values are in these places.
    fn reset(&mut self, places: impl Iterator<Item = (Value, Place)>) {
        self.release_unread(&Turn::default());
        for (value, place) in places {
            match place {
                Place::Register(register) => self.assign(value, register),
                Place::Slot(slot) => self.slots[value.index()] = Some(slot),
            }
        }
    }

    fn note_read(&mut self, value: Value, turn: &mut Turn) {
        turn.reads.get_mut(&value).and_then(Vec::pop);
        if turn.next_read(value).is_none() {
            self.release(value);
            if turn.own.remove(&value) {
                self.free_slots.extend(self.slots[value.index()].take());
            }
        }
    }

    /// A free register, which may take sending a value other than the `pinned` ones to the frame.
    fn vacate(&mut self, class: Class, pinned: &[Value], turn: &Turn) -> Register {
        let is_home = |own: &Register| turn.home_registers[class as usize] >> own.1 & 1;
        self.free(class).min_by_key(is_home).unwrap_or_else(|| {
            let holders = self
                .all(class)
                .filter_map(|own| Some((self.holder(own)?, own)));
            let (value, register) = holders
                .filter(|own| !pinned.contains(&own.0))
                .max_by_key(|own| turn.next_read(own.0))
                .expect("an instruction reads fewer values than there are registers");
            self.save(value, turn);
            self.release(value);
            register
        })
    }

    /// Makes sure that the frame holds a value: at its home, if that has been read for the last time.
    fn save(&mut self, value: Value, turn: &Turn) {
        if self.slots[value.index()].is_none() {
            let slot = match turn.homes.get(&value) {
                Some(&Place::Slot(home))
                    if turn.own.contains(&value)
                        && turn.next_read(turn.occupants[&home]).is_none() =>
                {
                    home
                }
                _ => self.free_slots.pop().unwrap_or_else(|| self.new_slot()),
            };
            self.copy(value, self.place(value), Place::Slot(slot));
            self.slots[value.index()] = Some(slot);
        }
    }

    fn new_slot(&mut self) -> usize {
        self.slot_count += 1;
        self.slot_count - 1
    }

    fn copy(&mut self, value: Value, from: Place, to: Place) {
        let class = value.class();
        Move { class, from, to }.write(self.target, &mut self.lines);
    }

    fn move_together(&mut self, places: impl Iterator<Item = (Value, Place)>) {
        let is_there =
            |&(value, to): &(Value, Place)| self.slots[value.index()].map(Place::Slot) == Some(to);
        let moves = places.filter(|own| !is_there(own)).map(|(value, to)| Move {
            class: value.class(),
            from: self.place(value),
            to,
        });
        write_together(
            moves.collect(),
            self.spare_slot,
            self.target,
            &mut self.lines,
        );
    }
}

/// The most registers that a loop's own values would fill at one time.
fn pressure(of: &Loop, class: Class) -> usize {
    let invariants: HashSet<Value> = of.invariants.iter().copied().collect();
    let is_own = |value: Value| value.class() == class && !invariants.contains(&value);
    let nexts = of.carried.iter().map(|own| own.next);
    let mut live: HashSet<Value> = nexts.filter(|&value| is_own(value)).collect();
    let mut most = of.carried.iter().filter(|own| is_own(own.present)).count();
    for statement in of.body.iter().rev() {
        statement.for_each_result(|value| _ = live.remove(&value));
        statement.for_each_read(|value| live.extend(is_own(value).then_some(value)));
        most = most.max(match statement {
            Statement::Do(_) => live.len(),
            Statement::Repeat(inner) => live.len() + pressure(inner, class),
        });
    }
    most
}
