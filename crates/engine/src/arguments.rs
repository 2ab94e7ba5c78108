//! What a compiled function is given, and how it finds each step's data there.

use indexmap::IndexMap;
use surestep_jit::{Address, Builder, Value};

use crate::tape::Inputs;
use crate::variant::Variant;

/// Where a step's data are.
#[derive(Clone, Debug)]
pub(crate) struct Clock {
    /// The bytes along each track.
    pub(crate) cursor: Value,
    pub(crate) sizes: Value,
    /// The steps before this one, in every lane.
    pub(crate) done: Value,
    /// By the length of a ring, this step's place in it.
    pub(crate) positions: IndexMap<usize, Value>,
    /// 0 at the first step of a call, 1 at the second, and so on in turn.
    pub(crate) parity: usize,
}

impl Clock {
    /// The cursor comes first.
    pub(crate) fn values(&mut self) -> impl Iterator<Item = &mut Value> {
        [&mut self.cursor, &mut self.sizes, &mut self.done]
            .into_iter()
            .chain(self.positions.values_mut())
    }
}

/// Where the rows of a slot are, if they are written out at each step.
#[derive(Clone, Copy)]
pub(crate) struct SumArguments {
    pub(crate) track: Value,
    pub(crate) table: Value,
}

/// The arguments of a function, as [`Caller::call`](crate::variant::Caller::call) passes them.
pub(crate) struct Arguments {
    /// What the function is written for.
    pub(crate) variant: Variant,
    pub(crate) memory: Value,
    size_stride: Value,
    pub(crate) tape_stride: Value,
    /// The cursor of the last step.
    pub(crate) last: Value,
    pub(crate) records: Value,
    /// By lag, the track of the records.
    pub(crate) tracks: IndexMap<usize, Value>,
    /// The data's own rows.
    pub(crate) table: Value,
    /// By slot.
    pub(crate) sums: IndexMap<usize, SumArguments>,
}

impl Arguments {
    /// Declares them, and also gives the clock of the first step. `rings` are the lengths of the rings.
    pub(crate) fn new(
        code: &mut Builder,
        inputs: &Inputs,
        variant: Variant,
        rings: &[usize],
    ) -> (Self, Clock) {
        let [memory, done, sizes, size_stride, tape_stride, last, records] =
            [(); 7].map(|()| code.argument());
        let tracks = inputs
            .lags
            .iter()
            .map(|&lag| (lag, code.argument()))
            .collect();
        let summed = inputs.summed(variant.rows);
        let sum_tracks: Vec<Value> = summed.iter().map(|_| code.argument()).collect();
        let table = code.argument();
        let sum = |track| SumArguments {
            track,
            table: code.argument(),
        };
        let arguments = Self {
            variant,
            memory,
            size_stride,
            tape_stride,
            last,
            records,
            tracks,
            table,
            sums: std::iter::zip(summed, sum_tracks.into_iter().map(sum)).collect(),
        };
        let clock = Clock {
            positions: rings.iter().map(|&len| (len, code.argument())).collect(),
            cursor: code.integer(0),
            sizes,
            done: code.broadcast(done.into()),
            parity: 0,
        };
        (arguments, clock)
    }

    /// The address of the number with this index in the memory.
    pub(crate) fn number_at(&self, index: usize) -> Address {
        self.memory.plus(index * size_of::<f64>())
    }

    /// Moves a clock on by one step.
    pub(crate) fn tick(&self, code: &mut Builder, clock: &mut Clock) {
        clock.cursor = code.locate(clock.cursor.indexed(self.tape_stride, 0));
        clock.sizes = code.locate(clock.sizes.indexed(self.size_stride, 0));
        clock.parity ^= 1;
        let one = code.splat(1.0);
        clock.done = code.add(clock.done, one);
        for (&len, position) in &mut clock.positions {
            let next = code.locate(position.plus(1));
            *position = code.wrap(next, len);
        }
    }
}

/// A path's index on a track, at the step that a cursor points to.
pub(crate) fn index_on(code: &mut Builder, track: Value, cursor: Value, path: usize) -> Value {
    let row = code.locate(track.indexed(cursor, 0));
    code.load_index(row.plus(path * size_of::<u32>()))
}
