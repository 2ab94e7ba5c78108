//! The map of one moment of a model.

use surestep_linalg::Matrix;
use surestep_sa::EdgeModel;
use surestep_simd::InstructionSet;

use super::kernel::BlockMap;
use super::moment::{BlockShape, Direction, Moment, Weights};
use super::network::Network;
use super::packing::Packing;

/// The map `L_α` of one moment, for every step `α`.
#[derive(Clone, Debug)]
pub struct Operator {
    pub(crate) map: BlockMap,
    pub(crate) packing: Packing,
    /// Whether each state is in the closed class.
    pub(crate) recurrent: Vec<bool>,
}

impl Operator {
    /// Arranges the edges of `model`, in time and memory proportional to their number.
    pub fn new(model: &EdgeModel, moment: Moment, direction: Direction) -> Self {
        let chain = model.chain();
        let network = Network::new(chain.kernel(), model.coefficients().clone(), direction);
        let shape = BlockShape::of(moment, model.dimension());
        Self {
            map: BlockMap::new(model, network.into(), shape),
            packing: Packing::new(moment, model.dimension(), model.recurrent_dimension()),
            recurrent: chain.recurrent().to_vec(),
        }
    }

    /// The same map on other instructions than this processor's fastest.
    #[must_use]
    pub fn with_instructions(mut self, instructions: InstructionSet) -> Self {
        self.map.instructions = instructions;
        self
    }

    /// The numbers in one state's block.
    pub fn block(&self) -> usize {
        self.packing.block
    }

    /// The numbers in the blocks of all states.
    pub fn size(&self) -> usize {
        self.states() * self.block()
    }

    /// `out ← L_α·x`. Both have [`size`](Self::size) numbers.
    pub fn apply(&self, step: f64, x: &[f64], out: &mut [f64]) {
        self.map.apply(step, x, out);
    }

    pub(crate) fn states(&self) -> usize {
        self.recurrent.len()
    }

    /// The distinct numbers in the blocks of all states.
    pub(super) fn unknowns(&self) -> usize {
        self.states() * self.packing.packed
    }

    /// The block of `state`.
    pub(crate) fn at<'a>(&self, blocks: &'a [f64], state: usize) -> &'a [f64] {
        &blocks[state * self.block()..][..self.block()]
    }

    /// Writes the matrix that is positive definite when the block of `state` is inside its cone,
    /// and returns its order.
    pub(crate) fn gram(&self, blocks: &[f64], state: usize, out: &mut Vec<f64>) -> usize {
        let block = self.at(blocks, state);
        self.packing.gram(block, self.leading(state), out)
    }

    /// The coordinates that count at `state`.
    pub(crate) fn leading(&self, state: usize) -> usize {
        match self.recurrent[state] {
            true => self.packing.recurrent,
            false => self.packing.dimension,
        }
    }

    /// Clears, at the recurrent states, the coordinates that only transient states update.
    pub(crate) fn truncate(&self, blocks: &mut [f64]) {
        for (node, block) in blocks.chunks_exact_mut(self.block()).enumerate() {
            self.truncate_node(node, block);
        }
    }

    /// The same for the block of one node, which may be a junction.
    #[inline(always)]
    pub(super) fn truncate_node(&self, node: usize, block: &mut [f64]) {
        if self.recurrent.get(node) == Some(&true) {
            for &entry in &self.packing.frozen {
                block[entry] = 0.0;
            }
        }
    }
}

/// The matrix of a small [`Operator`] of at most the second moment, on packed and truncated blocks.
#[derive(Clone, Debug, Default)]
pub(crate) struct DenseOperator {
    /// `I − P`, `B` and `C`, and the step that they were formed at.
    parts: Option<([Matrix; 3], f64)>,
}

impl DenseOperator {
    /// The applications of the operator that the matrix at this step still takes.
    pub fn applications(&self, operator: &Operator, step: f64) -> usize {
        let constant = operator.map.network.coefficients.is_proportional();
        match self.parts {
            Some((_, formed_at)) if constant || formed_at == step => 0,
            _ => 3 * operator.unknowns(),
        }
    }

    /// `I − L_α`. Leaving out the identity keeps the digits of slow modes.
    pub fn complement(&mut self, operator: &Operator, step: f64) -> Matrix {
        if self.applications(operator, step) > 0 {
            self.parts = None;
        }
        let form = || (parts(operator, step), step);
        let ([gap, linear, quadratic], _) = self.parts.get_or_insert_with(form);
        Matrix::from_fn(gap.nrows(), gap.ncols(), |i, j| {
            gap[(i, j)] + step * (linear[(i, j)] - step * quadratic[(i, j)])
        })
    }
}

/// The diagonal of `I − P` is summed from the rest of its row, so that it stays accurate where a
/// state is hardly ever left.
fn parts(operator: &Operator, step: f64) -> [Matrix; 3] {
    let Operator { map, packing, .. } = operator;
    let size = operator.unknowns();
    let mut x = vec![0.0; operator.size()];
    let mut image = x.clone();
    let mut unit = vec![0.0; size];
    let parts = [(-1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, 1.0)];
    parts.map(|(mix, linear, quadratic)| {
        let kernel = map.kernel(step, Weights::new(mix, linear, quadratic));
        let mut matrix = Matrix::zeros(size, size);
        for j in 0..size {
            unit[j] = 1.0;
            packing.unpack(&unit, &mut x);
            unit[j] = 0.0;
            operator.truncate(&mut x);
            kernel.apply(&x, &mut image);
            operator.truncate(&mut image);
            packing.pack(&image, matrix.col_as_slice_mut(j));
            if mix != 0.0 {
                let is_frozen = !x.contains(&1.0);
                let exit = map.network.exits[j / packing.packed];
                matrix[(j, j)] = if is_frozen { 1.0 } else { exit };
            }
        }
        matrix
    })
}
