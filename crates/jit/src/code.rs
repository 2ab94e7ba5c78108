//! Instructions and loops, first on values and then on registers.

use arrayvec::ArrayVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Class {
    Integer,
    Vector,
}

/// An integer or a vector that a function computes. It never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    pub(crate) fn new(index: usize, class: Class) -> Self {
        Self((index as u32) << 1 | class as u32)
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize >> 1
    }

    pub(crate) fn class(self) -> Class {
        [Class::Integer, Class::Vector][self.0 as usize & 1]
    }

    /// The address this many bytes after the integer.
    pub fn plus(self, bytes: usize) -> Address {
        Address::from(self).plus(bytes)
    }

    /// The address `index·2^shift` bytes after the integer.
    pub fn indexed(self, index: Value, shift: u8) -> Address {
        Address::from(self).indexed(index, shift)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register(pub(crate) Class, pub(crate) u8);

/// `base + index·2^shift + offset`, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address<R = Value> {
    pub(crate) base: R,
    pub(crate) index: Option<(R, u8)>,
    pub(crate) offset: i32,
}

impl<R> From<R> for Address<R> {
    fn from(base: R) -> Self {
        Self {
            base,
            index: None,
            offset: 0,
        }
    }
}

impl<R> Address<R> {
    /// The address with this index and this shift, in place of any that it has.
    #[must_use]
    pub fn indexed(self, index: R, shift: u8) -> Self {
        Self {
            index: Some((index, shift)),
            ..self
        }
    }

    /// The address this many bytes further on.
    ///
    /// # Panics
    /// If its offset would reach 2 GiB.
    #[must_use]
    pub fn plus(self, bytes: usize) -> Self {
        let offset = i32::try_from(self.offset as usize + bytes);
        Self {
            offset: offset.expect("an offset is below 2 GiB"),
            ..self
        }
    }
}

/// The builder's methods say what these do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    /// Of either class. From memory it is a load.
    Copy,
    Store,
    Prefetch,
    LoadIndex,
    Locate,
    Scale(u32),
    Wrap(u32),
    Add,
    Sub,
    Mul,
    Div,
    And,
    Sqrt,
    AddProduct,
    SubProduct,
    SelectLess,
    SelectEqual,
    Blend(u8),
    Cross(u8),
    Spread(u8, bool),
}

impl Operation {
    /// Whether the last input can be in memory.
    pub(crate) fn reads_memory(self) -> bool {
        self.commutes() || matches!(self, Self::Sub | Self::Div | Self::Blend(_))
    }

    /// Whether the last two inputs can change places.
    pub(crate) fn commutes(self) -> bool {
        matches!(
            self,
            Self::Add | Self::Mul | Self::And | Self::AddProduct | Self::SubProduct
        )
    }
}

/// The result may be in the register of any input.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction<R = Value> {
    pub(crate) operation: Operation,
    pub(crate) out: Option<R>,
    pub(crate) inputs: ArrayVec<R, 4>,
    /// For a copy or for arithmetic, that of one more input.
    pub(crate) address: Option<Address<R>>,
    /// Whether that input is one number for all lanes.
    pub(crate) is_broadcast: bool,
}

impl<R: Copy> Instruction<R> {
    pub(crate) fn new(operation: Operation, inputs: &[R], address: Option<Address<R>>) -> Self {
        Self {
            operation,
            out: None,
            inputs: inputs.iter().copied().collect(),
            address,
            is_broadcast: false,
        }
    }

    pub(crate) fn reads(&self) -> ArrayVec<R, 6> {
        let mut reads: ArrayVec<R, 6> = self.inputs.iter().copied().collect();
        if let Some(address) = self.address {
            reads.push(address.base);
            reads.extend(address.index.map(|index| index.0));
        }
        reads
    }

    /// Takes out the last input that can be in memory and that `suits`.
    pub(crate) fn take_input(&mut self, suits: impl Fn(R) -> bool) -> Option<R> {
        if self.address.is_some() || !self.operation.reads_memory() {
            return None;
        }
        let candidates = 1 + usize::from(self.operation.commutes());
        let mut places = (0..self.inputs.len()).rev().take(candidates);
        let place = places.find(|&place| suits(self.inputs[place]))?;
        Some(self.inputs.remove(place))
    }
}

/// A value that a loop hands from one turn to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Carried {
    /// Before the loop, at the start of a turn, at its end, and after the loop.
    pub(crate) start: Value,
    pub(crate) present: Value,
    pub(crate) next: Value,
    pub(crate) result: Value,
}

/// It turns until the first carried value equals `end`, which may be at once.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    pub(crate) end: Value,
    pub(crate) carried: Vec<Carried>,
    pub(crate) body: Vec<Statement>,
    /// The values from outside that a turn reads, with the most often read first.
    pub(crate) invariants: Vec<Value>,
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    Do(Instruction),
    Repeat(Box<Loop>),
}

impl Statement {
    pub(crate) fn for_each_read(&self, visit: impl FnMut(Value)) {
        match self {
            Self::Do(instruction) => instruction.reads().into_iter().for_each(visit),
            Self::Repeat(inner) => {
                let starts = inner.carried.iter().map(|own| own.start);
                starts.chain(inner.invariants.clone()).for_each(visit);
            }
        }
    }

    pub(crate) fn for_each_result(&self, visit: impl FnMut(Value)) {
        match self {
            Self::Do(instruction) => instruction.out.into_iter().for_each(visit),
            Self::Repeat(inner) => inner.carried.iter().map(|own| own.result).for_each(visit),
        }
    }
}

/// A line of a function whose registers have been chosen.
#[derive(Clone, Debug)]
pub(crate) enum Line {
    Do(Instruction<Register>),
    /// Skips the loop if the two registers are equal.
    Begin([Register; 2]),
    /// Turns again unless they are.
    End([Register; 2]),
}
