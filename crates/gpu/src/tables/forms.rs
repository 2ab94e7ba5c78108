//! The quadratic forms of the error: its squared size within a span, and the loss.

use bytemuck_derive::{Pod, Zeroable};
use surestep_sa::{Curvature, Row};
use surestep_sim::{Checked, Loss};

use super::store::Tables;
use crate::{Device, Error};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Product {
    weight: f64,
    start: u32,
    end: u32,
    partner: u32,
    has_partner: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Term {
    value: f64,
    place: u64,
}

#[derive(Default)]
struct Terms(Vec<Term>);

impl Terms {
    /// `weight·(rowᵀe)²`.
    fn square(&mut self, weight: f64, row: Row<'_>) -> Product {
        let start = self.0.len() as u32;
        row.for_each(|place, value| {
            let place = place as u64;
            self.0
                .extend((value != 0.0).then_some(Term { value, place }));
        });
        Product {
            weight,
            start,
            end: self.0.len() as u32,
            partner: 0,
            has_partner: 0,
        }
    }

    fn of_curvature(&mut self, curvature: &Curvature) -> Vec<Product> {
        match curvature {
            Curvature::Diagonal(diagonal) => (diagonal.iter().enumerate())
                .map(|(index, &weight)| self.square(weight, Row::Unit(index)))
                .collect(),
            Curvature::Rows { features, weights } => (weights.iter())
                .map(|&(index, weight)| self.square(weight, features.row(index)))
                .collect(),
            Curvature::Dense(matrix) => (0..matrix.ncols())
                .map(|index| {
                    // The matrix is symmetric, so the entries before the diagonal count twice.
                    let mut row = matrix.col_as_slice(index)[..=index].to_vec();
                    row[..index].iter_mut().for_each(|entry| *entry *= 2.0);
                    Product {
                        partner: index as u32,
                        has_partner: 1,
                        ..self.square(1.0, Row::Dense(&row))
                    }
                })
                .collect(),
        }
    }
}

impl<D: Device> Tables<D> {
    /// Adds the span and the loss. Returns the number of terms in both.
    pub(crate) fn add_forms(&mut self, simulation: &Checked<'_>) -> Result<usize, Error> {
        let mut terms = Terms::default();
        if let Some(span) = simulation.transient_span() {
            let vectors = (0..span.recurrent()).map(|index| span.vector(index));
            let products: Vec<_> = vectors.map(|vector| terms.square(1.0, vector)).collect();
            self.arguments.span = self.put(&products)?;
            self.arguments.span_count = products.len() as u64;
        }
        if let Some(Loss::Quadratic(loss)) = simulation.loss() {
            let products = terms.of_curvature(loss.curvature());
            self.arguments.curvature = self.put(&products)?;
            self.arguments.curvature_count = products.len() as u64;
        }
        self.arguments.terms = self.put(&terms.0)?;
        Ok(terms.0.len())
    }
}
