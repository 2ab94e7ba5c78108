//! What a compiled function is given, and how it finds each step's data there.

use indexmap::IndexMap;
use surestep_jit::{Builder, Value};

use crate::tape::Inputs;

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
}

impl Clock {
    /// The cursor comes first.
    pub(crate) fn values(&mut self) -> impl Iterator<Item = &mut Value> {
        [&mut self.cursor, &mut self.sizes, &mut self.done]
            .into_iter()
            .chain(self.positions.values_mut())
    }
}

/// Those of every function, in the order of [`Caller::call`](crate::variant::Caller::call).
pub(crate) struct Arguments {
    pub(crate) memory: Value,
    size_stride: Value,
    pub(crate) tape_stride: Value,
    /// The cursor of the last step.
    pub(crate) last: Value,
    pub(crate) records: Value,
    pub(crate) tracks: Vec<Value>,
    pub(crate) tables: Vec<Value>,
}

impl Arguments {
    /// With the clock of the first step.
    pub(crate) fn new(
        code: &mut Builder,
        inputs: &Inputs,
        sums: usize,
        rings: &[usize],
    ) -> (Self, Clock) {
        let [memory, done, sizes, size_stride, tape_stride, last, records] =
            [(); 7].map(|()| code.argument());
        let arguments = Self {
            memory,
            size_stride,
            tape_stride,
            last,
            records,
            tracks: (0..inputs.lags.len() + sums)
                .map(|_| code.argument())
                .collect(),
            tables: (0..=sums).map(|_| code.argument()).collect(),
        };
        let clock = Clock {
            positions: rings.iter().map(|&len| (len, code.argument())).collect(),
            cursor: code.integer(0),
            sizes,
            done: code.broadcast(done.into()),
        };
        (arguments, clock)
    }

    /// Moves a clock on by one step.
    pub(crate) fn tick(&self, code: &mut Builder, clock: &mut Clock) {
        clock.cursor = code.locate(clock.cursor.indexed(self.tape_stride, 0));
        clock.sizes = code.locate(clock.sizes.indexed(self.size_stride, 0));
        let one = code.splat(1.0);
        clock.done = code.add(clock.done, one);
        for (&len, position) in &mut clock.positions {
            let next = code.locate(position.plus(1));
            *position = code.wrap(next, len);
        }
    }

    /// A path's index on a track.
    pub(crate) fn index(
        &self,
        code: &mut Builder,
        track: usize,
        cursor: Value,
        path: usize,
    ) -> Value {
        let row = code.locate(self.tracks[track].indexed(cursor, 0));
        code.load_index(row.plus(path * size_of::<u32>()))
    }
}
