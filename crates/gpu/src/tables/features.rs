//! The rows of features, and one more of zeros.

use surestep_sa::{FeatureLayout, FeatureTable};

use super::Store;
use crate::layout::{Layout, Rows};
use crate::{Arguments, Device, Error};

pub(super) fn upload<D: Device>(
    features: &FeatureTable,
    layout: &Layout,
    store: &mut Store<'_, D>,
    arguments: &mut Arguments,
) -> Result<(), Error> {
    arguments.zero_row = features.rows() as u64;
    match (layout.rows, features.layout()) {
        (Rows::Sparse, FeatureLayout::OneHot) => {}
        (
            Rows::Sparse,
            FeatureLayout::Sparse {
                starts,
                indices,
                values,
            },
        ) => {
            let starts = starts.iter().chain(starts.last());
            let starts: Vec<u32> = starts.map(|&start| start as u32).collect();
            arguments.starts = store.put(&starts)?;
            arguments.places = store.put(indices)?;
            arguments.features = store.put(values)?;
        }
        (Rows::Windows(stride), FeatureLayout::Dense { values, .. }) => {
            let zero_row = values.len().div_ceil(stride);
            let mut series = values.clone();
            series.resize(zero_row * stride + features.dimension(), 0.0);
            arguments.zero_row = zero_row as u64;
            arguments.features = store.put(&series)?;
        }
        _ => {
            let mut table = vec![0.0; (features.rows() + 1) * layout.padded()];
            for (index, row) in (0..features.rows()).zip(table.chunks_mut(layout.padded())) {
                features.row(index).add_to(1.0, row);
            }
            arguments.features = store.put(&table)?;
        }
    }
    Ok(())
}
