//! Writes a function, one instruction after another.

use foldhash::HashMap;
use surestep_simd::InstructionSet;

use crate::allocate::allocate;
use crate::code::{Address, Carried, Class, Instruction, Loop, Operation, Statement, Value};
use crate::function::Function;
use crate::simplify::simplify;
use crate::target::Target;

/// The largest shift of an index within an address.
const MOST_SHIFT: u8 = 3;

/// A function under way.
///
/// # Panics
/// Its methods panic on what is a mistake in the calling program: a loop that is ended but was not
/// begun, or a value that is used outside its loop.
#[derive(Debug)]
pub struct Builder {
    target: Target,
    /// By value, the number of loops that change it.
    depths: Vec<usize>,
    /// The values that are in the frame from the start, by slot.
    given: Vec<Value>,
    /// The contents of their slots.
    frame: Vec<f64>,
    /// The slot of each argument.
    arguments: Vec<usize>,
    constants: HashMap<(Class, Vec<u64>), Value>,
    known: HashMap<Instruction, Value>,
    /// The function's own statements, and then those of each open loop.
    bodies: Vec<Vec<Statement>>,
    open: Vec<Loop>,
}

macro_rules! arithmetic {
    ($($(#[$doc:meta])* $name:ident($($input:ident),*) => $operation:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, $($input: Value),*) -> Value {
            self.compute(Operation::$operation, &[$($input),*])
        }
    )*};
}

impl Builder {
    /// An empty function for these instructions.
    pub fn new(instructions: InstructionSet) -> Self {
        Self {
            target: Target(instructions),
            depths: Vec::new(),
            given: Vec::new(),
            frame: Vec::new(),
            arguments: Vec::new(),
            constants: HashMap::default(),
            known: HashMap::default(),
            bodies: vec![Vec::new()],
            open: Vec::new(),
        }
    }

    /// The numbers in a vector.
    pub fn width(&self) -> usize {
        self.target.0.width()
    }

    /// The function's next argument, which is an integer.
    pub fn argument(&mut self) -> Value {
        self.arguments.push(self.given.len());
        self.give(Class::Integer, &vec![0; self.width()])
    }

    /// A constant integer.
    pub fn integer(&mut self, value: usize) -> Value {
        self.constant(Class::Integer, vec![value as u64; self.width()])
    }

    /// A constant in every lane.
    pub fn splat(&mut self, value: f64) -> Value {
        self.lanes(|_| value)
    }

    /// A constant for each lane.
    pub fn lanes(&mut self, of_lane: impl Fn(usize) -> f64) -> Value {
        let bits = (0..self.width()).map(|lane| of_lane(lane).to_bits());
        self.constant(Class::Vector, bits.collect())
    }

    /// Whether a value is a constant or an argument.
    pub fn is_given(&self, value: Value) -> bool {
        self.given.binary_search(&value).is_ok()
    }

    /// The vector at an address, which need not be aligned.
    pub fn load(&mut self, address: Address) -> Value {
        self.read(Operation::Copy, Class::Vector, address, false)
    }

    /// The number at an address, in every lane.
    pub fn broadcast(&mut self, address: Address) -> Value {
        self.read(Operation::Copy, Class::Vector, address, true)
    }

    /// The `u32` at an address.
    pub fn load_index(&mut self, address: Address) -> Value {
        self.read(Operation::LoadIndex, Class::Integer, address, false)
    }

    /// Writes a vector.
    pub fn store(&mut self, address: Address, vector: Value) {
        let address = Some(self.encodable(address));
        self.push(
            self.open.len(),
            Instruction::new(Operation::Store, &[vector], address),
        );
    }

    /// Asks for the cache line at an address, which need not be valid.
    pub fn prefetch(&mut self, address: Address) {
        let address = Some(self.encodable(address));
        self.push(
            self.open.len(),
            Instruction::new(Operation::Prefetch, &[], address),
        );
    }

    /// An address as an integer.
    pub fn locate(&mut self, mut address: Address) -> Value {
        if address == address.base.into() {
            return address.base;
        }
        address.index = address.index.map(|index| self.short_index(index));
        let instruction = Instruction::new(Operation::Locate, &[], Some(address));
        self.remember(Class::Integer, instruction)
    }

    /// An integer times a constant below 2^31.
    pub fn scale(&mut self, integer: Value, factor: usize) -> Value {
        match factor {
            1 => integer,
            _ => self.compute(Operation::Scale(factor as u32), &[integer]),
        }
    }

    /// An integer below `2·modulus`, modulo that constant.
    pub fn wrap(&mut self, integer: Value, modulus: usize) -> Value {
        self.compute(Operation::Wrap(modulus as u32), &[integer])
    }

    arithmetic! {
        /// `a + b`.
        add(a, b) => Add;
        /// `a − b`.
        sub(a, b) => Sub;
        /// `a·b`.
        mul(a, b) => Mul;
        /// `a/b`.
        div(a, b) => Div;
        /// The bits that both have.
        and(a, b) => And;
        /// `√a`.
        sqrt(a) => Sqrt;
        /// `sum + a·b`, rounded once except on the portable instructions.
        add_product(sum, a, b) => AddProduct;
        /// `sum − a·b`, likewise.
        sub_product(sum, a, b) => SubProduct;
        /// `yes` in the lanes where `a < b`, and `no` in the others.
        select_less(a, b, yes, no) => SelectLess;
        /// `yes` in the lanes where `a = b`, and `no` in the others.
        select_equal(a, b, yes, no) => SelectEqual;
    }

    /// The lanes of `b` whose index has this `bit`, which is a power of two below the width, and
    /// the other lanes of `a`.
    pub fn blend(&mut self, bit: usize, a: Value, b: Value) -> Value {
        match a == b {
            true => a,
            false => self.compute(Operation::Blend(bit as u8), &[a, b]),
        }
    }

    /// The lanes that [`blend`](Self::blend) leaves out, each moved to the index that differs in that bit.
    pub fn cross(&mut self, bit: usize, a: Value, b: Value) -> Value {
        self.compute(Operation::Cross(bit as u8), &[a, b])
    }

    /// In each lane, that lane of `a` whose index is the same but has this `bit` set or clear.
    pub fn spread(&mut self, bit: usize, is_set: bool, a: Value) -> Value {
        self.compute(Operation::Spread(bit as u8, is_set), &[a])
    }

    /// Begins a loop that turns until the first of the `carried` values, an integer, equals `end`.
    /// Each is replaced by what it is at the start of a turn.
    pub fn begin_loop(&mut self, end: Value, carried: Vec<&mut Value>) {
        let depth = self.open.len() + 1;
        let carry = |value: &mut Value| {
            let present = self.allot(value.class(), depth);
            Carried {
                start: std::mem::replace(value, present),
                present,
                next: present,
                result: present,
            }
        };
        let carried = carried.into_iter().map(carry).collect();
        self.open.push(Loop {
            end,
            carried,
            body: Vec::new(),
            invariants: Vec::new(),
        });
        self.bodies.push(Vec::new());
    }

    /// Ends the innermost loop, given what its carried values are at the end of a turn. Each is
    /// replaced by what it is after the loop.
    pub fn end_loop(&mut self, nexts: Vec<&mut Value>) {
        let mut ended = self.open.pop().expect("a loop has begun");
        assert_eq!(nexts.len(), ended.carried.len());
        ended.body = self.bodies.remove(self.open.len() + 1);
        for (carried, next) in ended.carried.iter_mut().zip(nexts) {
            carried.result = self.allot(next.class(), self.open.len());
            carried.next = std::mem::replace(next, carried.result);
        }
        self.bodies[self.open.len()].push(Statement::Repeat(Box::new(ended)));
    }

    /// Compiles the function.
    pub fn finish(mut self) -> Function {
        assert!(self.open.is_empty());
        let body = simplify(self.bodies.remove(0), self.depths.len(), self.target);
        let (lines, slots) = allocate(&body, self.depths.len(), &self.given, self.target);
        self.frame.resize(slots * self.width(), 0.0);
        Function::new(self.target, lines, self.frame, self.arguments)
    }

    fn allot(&mut self, class: Class, depth: usize) -> Value {
        self.depths.push(depth);
        Value::new(self.depths.len() - 1, class)
    }

    fn give(&mut self, class: Class, bits: &[u64]) -> Value {
        let value = self.allot(class, 0);
        self.given.push(value);
        self.frame.extend(bits.iter().copied().map(f64::from_bits));
        value
    }

    fn constant(&mut self, class: Class, bits: Vec<u64>) -> Value {
        let key = (class, bits);
        self.constants.get(&key).copied().unwrap_or_else(|| {
            let value = self.give(class, &key.1);
            self.constants.insert(key, value);
            value
        })
    }

    fn push(&mut self, depth: usize, instruction: Instruction) {
        self.bodies[depth].push(Statement::Do(instruction));
    }

    fn read(
        &mut self,
        operation: Operation,
        class: Class,
        address: Address,
        is_broadcast: bool,
    ) -> Value {
        let mut instruction = Instruction::new(operation, &[], Some(self.encodable(address)));
        let out = self.allot(class, self.open.len());
        instruction.out = Some(out);
        instruction.is_broadcast = is_broadcast;
        self.push(self.open.len(), instruction);
        out
    }

    fn compute(&mut self, operation: Operation, inputs: &[Value]) -> Value {
        self.remember(inputs[0].class(), Instruction::new(operation, inputs, None))
    }

    /// The result of an instruction that touches no memory. It goes outside every loop that changes
    /// none of its operands.
    fn remember(&mut self, class: Class, mut instruction: Instruction) -> Value {
        if let Some(&known) = self.known.get(&instruction) {
            return known;
        }
        let depths = instruction
            .reads()
            .into_iter()
            .map(|value| self.depths[value.index()]);
        let depth = depths.max().unwrap_or(0);
        let out = self.allot(class, depth);
        self.known.insert(instruction.clone(), out);
        instruction.out = Some(out);
        self.push(depth, instruction);
        out
    }

    fn short_index(&mut self, (index, shift): (Value, u8)) -> (Value, u8) {
        match shift {
            ..=MOST_SHIFT => (index, shift),
            _ => (self.scale(index, 1 << shift), 0),
        }
    }

    /// The same address in a form that a load or a store of the target can hold.
    fn encodable(&mut self, address: Address) -> Address {
        let index = address.index.map(|index| self.short_index(index));
        match index {
            Some((index, shift)) if !self.target.has_memory_operands() => {
                let base = self.locate(address.base.indexed(index, shift));
                base.plus(address.offset as usize)
            }
            _ => Address { index, ..address },
        }
    }
}
