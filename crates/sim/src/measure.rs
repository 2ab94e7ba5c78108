//! The squared error and the prediction loss of several runs at once, one in each vector lane.

use super::memory::Column;
use surestep_sa::{Curvature, Lsa, QuadraticLoss, Span};
use surestep_simd::{Aligned, Arithmetic, InstructionSet, Isa, Several, Vectorised, vectors};

/// A loss as `c + Σ_i x_i·(2g_i + Σ_{j ≤ i} entry·x_j)`, without its zero entries.
struct Triangle<'a> {
    loss: &'a QuadraticLoss,
    /// Where each row ends among the entries.
    ends: Vec<usize>,
    columns: Vec<u32>,
    entries: Vec<f64>,
}

impl<'a> Triangle<'a> {
    fn new(loss: &'a QuadraticLoss) -> Self {
        let (mut ends, mut columns, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for i in 0..loss.slope().len() {
            let mut keep = |j: usize, entry: f64| {
                if entry != 0.0 {
                    columns.push(j as u32);
                    entries.push(entry);
                }
            };
            match loss.curvature() {
                Curvature::Diagonal(diagonal) => keep(i, diagonal[i]),
                Curvature::Rows { .. } => {}
                Curvature::Dense(matrix) => {
                    let column = matrix.col_as_slice(i);
                    (0..i).for_each(|j| keep(j, 2.0 * column[j]));
                    keep(i, column[i]);
                }
            }
            ends.push(entries.len());
        }
        Self {
            loss,
            ends,
            columns,
            entries,
        }
    }
}

pub(super) struct Meter<'a> {
    instructions: InstructionSet,
    span: &'a Span,
    loss: Option<Triangle<'a>>,
}

/// Errors to be measured together, and then their measures.
pub(super) struct Tray {
    lanes: usize,
    errors: Aligned,
    pub(super) squared_norms: Aligned,
    pub(super) losses: Aligned,
}

impl Tray {
    pub(super) fn lanes(&self) -> usize {
        self.lanes
    }

    #[inline(always)]
    pub(super) fn column(&mut self, lane: usize) -> Column<'_> {
        Column {
            values: &mut self.errors[lane..],
            stride: self.lanes,
        }
    }
}

impl<'a> Meter<'a> {
    pub(super) fn new(lsa: &'a Lsa, instructions: InstructionSet) -> Self {
        Self {
            instructions,
            span: lsa.span(),
            loss: lsa.prediction_loss().map(Triangle::new),
        }
    }

    pub(super) fn tray(&self) -> Tray {
        let lanes = 2 * self.instructions.width();
        let errors = Aligned::zeros(lanes * self.span.ambient());
        Tray {
            lanes,
            errors,
            squared_norms: Aligned::zeros(lanes),
            losses: Aligned::zeros(lanes),
        }
    }

    /// Measures the first `count` lanes.
    pub(super) fn measure(&self, tray: &mut Tray, count: usize) {
        self.instructions.run(Measure(self.loss.as_ref(), tray));
        if self.span.recurrent() < self.span.dimension() {
            for lane in 0..count {
                let error: Vec<f64> = tray.errors[lane..]
                    .iter()
                    .step_by(tray.lanes)
                    .copied()
                    .collect();
                tray.squared_norms[lane] = self.span.recurrent_squared_norm(&error);
            }
        }
    }
}

struct Measure<'a>(Option<&'a Triangle<'a>>, &'a mut Tray);

impl Vectorised for Measure<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let (simd, Measure(triangle, tray)) = (Several::<_, 2>(simd), self);
        let errors: &[[S::f64s; 2]] = vectors(&mut tray.errors);
        let mut sum = simd.splat(0.0);
        for &x in errors {
            sum = simd.add_product(x, x, sum);
        }
        vectors(&mut tray.squared_norms)[0] = sum;
        let Some(Triangle {
            loss,
            ends,
            columns,
            entries,
        }) = triangle
        else {
            return;
        };
        let (mut sum, mut start) = (simd.splat(loss.floor()), 0);
        for ((&x, &slope), &end) in errors.iter().zip(loss.slope()).zip(ends) {
            let mut row = simd.splat(2.0 * slope);
            for (&j, &entry) in columns[start..end].iter().zip(&entries[start..end]) {
                row = simd.add_product(simd.splat(entry), errors[j as usize], row);
            }
            (sum, start) = (simd.add_product(x, row, sum), end);
        }
        if let Curvature::Rows { features, weights } = loss.curvature() {
            for &(index, weight) in weights {
                let mut value = simd.splat(0.0);
                features.row(index).for_each(
                    #[inline(always)]
                    |j, entry| {
                        value = simd.add_product(simd.splat(entry), errors[j], value);
                    },
                );
                sum = simd.add_product(simd.mul(simd.splat(weight), value), value, sum);
            }
        }
        vectors(&mut tray.losses)[0] = sum;
    }
}
