//! Gives each path of a team a lane of one vector.

use surestep_jit::{Builder, Value};

/// Joins a value for each path into one vector, with a path in each lane.
#[derive(Clone, Debug, Default)]
pub(crate) struct Joiner {
    /// Whether a lane gets the sum of its path's lanes. Otherwise those are all the same.
    adds: bool,
    /// The values that are joined so far, each with the number of paths that it has room for.
    parts: Vec<(Value, usize)>,
}

impl Joiner {
    pub(crate) fn adding() -> Self {
        Self {
            adds: true,
            parts: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, code: &mut Builder, value: Value) {
        self.parts.push((value, 1));
        while matches!(self.parts[..], [.., (_, a), (_, b)] if a == b) {
            self.widen(code);
        }
    }

    /// The lanes past the last path repeat earlier ones. A sum adds in the same order for any number of paths.
    pub(crate) fn finish(mut self, code: &mut Builder) -> Value {
        while self.parts[self.parts.len() - 1].1 < code.width() {
            self.widen(code);
        }
        self.parts[0].0
    }

    /// Joins the last part to its equal, or else to itself.
    fn widen(&mut self, code: &mut Builder) {
        let Some((second, bit)) = self.parts.pop() else {
            return;
        };
        let first = self
            .parts
            .pop_if(|own| own.1 == bit)
            .map_or(second, |own| own.0);
        let mut joined = code.blend(bit, first, second);
        if self.adds {
            let rest = code.cross(bit, first, second);
            joined = code.add(joined, rest);
        }
        self.parts.push((joined, 2 * bit));
    }
}
