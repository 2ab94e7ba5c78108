//! Copies between registers and the frame.

use crate::code::{Address, Class, Instruction, Line, Operation, Register};
use crate::target::{FRAME, Target};

/// Where a value is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Register(Register),
    Slot(usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub(crate) class: Class,
    pub(crate) from: Place,
    pub(crate) to: Place,
}

pub(crate) fn slot_address(target: Target, slot: usize) -> Address<Register> {
    Address::from(FRAME).plus(slot * target.bytes())
}

impl Move {
    pub(crate) fn write(self, target: Target, lines: &mut Vec<Line>) {
        let address = |slot: usize| Some(slot_address(target, slot));
        let copy = |out: Register, inputs: &[Register], address| Instruction {
            out: Some(out),
            ..Instruction::new(Operation::Copy, inputs, address)
        };
        let instruction = match (self.from, self.to) {
            (Place::Register(from), Place::Register(to)) => copy(to, &[from], None),
            (Place::Slot(from), Place::Register(to)) => copy(to, &[], address(from)),
            (Place::Register(from), Place::Slot(to)) => {
                Instruction::new(Operation::Store, &[from], address(to))
            }
            (Place::Slot(from), Place::Slot(to)) => {
                let scratch = target.scratch(self.class);
                lines.push(Line::Do(copy(scratch, &[], address(from))));
                Instruction::new(Operation::Store, &[scratch], address(to))
            }
        };
        lines.push(Line::Do(instruction));
    }
}

/// Writes moves that are to happen at once. A circle of them goes through the `spare` slot.
pub(crate) fn write_together(
    mut moves: Vec<Move>,
    spare: usize,
    target: Target,
    lines: &mut Vec<Line>,
) {
    moves.retain(|own| own.from != own.to);
    while let Some(&first) = moves.first() {
        let is_free = |own: &Move| moves.iter().all(|other| other.from != own.to);
        if let Some(index) = moves.iter().position(is_free) {
            moves.remove(index).write(target, lines);
        } else {
            let to = Place::Slot(spare);
            Move { to, ..first }.write(target, lines);
            moves[0].from = to;
        }
    }
}
