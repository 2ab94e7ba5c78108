//! The rows of features, and one more of zeros.

use surestep_sa::{FeatureLayout, FeatureTable};

use super::store::Tables;
use crate::layout::{Layout, Rows};
use crate::{Device, Error};

impl<D: Device> Tables<D> {
    pub(super) fn add_features(
        &mut self,
        features: &FeatureTable,
        layout: &Layout<'_>,
    ) -> Result<(), Error> {
        self.arguments.zero_row = features.rows() as u64;
        match *features.layout() {
            FeatureLayout::OneHot if layout.rows == Rows::Sparse => {}
            FeatureLayout::Sparse {
                ref starts,
                ref indices,
                ref values,
            } if layout.rows == Rows::Sparse => {
                let starts = starts.iter().chain(starts.last());
                let starts: Vec<u32> = starts.map(|&start| start as u32).collect();
                self.arguments.starts = self.put(&starts)?;
                self.arguments.places = self.put(indices)?;
                self.arguments.features = self.put(values)?;
            }
            FeatureLayout::Dense { ref values, stride } if layout.rows == Rows::Windows(stride) => {
                let zero_row = values.len().div_ceil(stride);
                let mut series = values.clone();
                series.resize(zero_row * stride + features.dimension(), 0.0);
                self.arguments.zero_row = zero_row as u64;
                self.arguments.features = self.put(&series)?;
            }
            _ => {
                let mut table = vec![0.0; (features.rows() + 1) * layout.padded()];
                for (index, row) in (0..features.rows()).zip(table.chunks_mut(layout.padded())) {
                    features.row(index).add_to(1.0, row);
                }
                self.arguments.features = self.put(&table)?;
            }
        }
        Ok(())
    }
}
