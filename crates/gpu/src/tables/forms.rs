//! The quadratic forms of the error: its squared size within a span, and the loss.

use surestep_sa::{Curvature, Row};
use surestep_sim::{Checked, Loss};

use super::Store;
use crate::plain_data::plain_data;
use crate::{Arguments, Device, Error};

plain_data! {
    struct Product {
        weight: f64,
        start: u32,
        end: u32,
        partner: u32,
        has_partner: u32,
    }
}

plain_data! {
    struct Term {
        value: f64,
        place: u64,
    }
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

/// Returns the number of terms in both forms.
pub(super) fn upload<D: Device>(
    simulation: &Checked<'_>,
    store: &mut Store<'_, D>,
    arguments: &mut Arguments,
) -> Result<usize, Error> {
    let mut terms = Terms::default();
    if let Some(span) = simulation.transient_span() {
        let vectors = (0..span.recurrent()).map(|index| span.vector(index));
        let products: Vec<_> = vectors.map(|vector| terms.square(1.0, vector)).collect();
        arguments.span = store.put(&products)?;
        arguments.span_count = products.len() as u64;
    }
    if let Some(Loss::Quadratic(loss)) = simulation.loss() {
        let products = terms.of_curvature(loss.curvature());
        arguments.curvature = store.put(&products)?;
        arguments.curvature_count = products.len() as u64;
    }
    arguments.terms = store.put(&terms.0)?;
    Ok(terms.0.len())
}
