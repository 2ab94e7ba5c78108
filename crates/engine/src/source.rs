//! The data of a finite chain, as runs read them.

use surestep_sa::source::RankOneEdge;
use surestep_sa::{FeatureLayout, FeatureTable};

use crate::record::Record;
use crate::table::{DenseTable, NO_ROW, Table};
use crate::workload::VectorLayout;

/// The most numbers that sparse rows may fill when they are written out once for all steps.
const MOST_EXPANDED: usize = 1 << 20;

/// The rows and the records of a rule on a chain, a log or a recording.
#[derive(Clone, Debug)]
pub struct ChainData<'a> {
    features: &'a FeatureTable,
    imaginary: Option<&'a [f64]>,
    /// Unless the rows are read as sparse ones.
    dense: Option<DenseTable>,
}

impl<'a> ChainData<'a> {
    /// `imaginary` has the imaginary part of each row's desired output, if the data are complex.
    pub fn new(
        features: &'a FeatureTable,
        imaginary: Option<&'a [f64]>,
        layout: VectorLayout,
    ) -> Self {
        let dimension = features.dimension();
        let mut data = Self {
            features,
            imaginary,
            dense: None,
        };
        let is_small = features.rows().saturating_mul(dimension) <= MOST_EXPANDED;
        data.dense = match features.layout() {
            FeatureLayout::Dense { values, stride } => {
                Some(DenseTable::new(values, *stride, dimension))
            }
            _ => (is_small && !layout.is_sparse())
                .then(|| DenseTable::expanded(data.table(), features.rows(), dimension)),
        };
        data
    }

    /// The record of a datum, which `ends` an episode or does not.
    #[inline]
    pub fn record(&self, datum: &RankOneEdge, ends: bool) -> Record {
        let imaginary = self
            .imaginary
            .map_or(0.0, |parts| parts[datum.row as usize]);
        Record {
            features: datum.row,
            next: datum.next_row.unwrap_or(NO_ROW),
            reward: [datum.reward, imaginary],
            weight: datum.weight,
            continues: f64::from(!ends),
        }
    }

    /// Where the records' rows are.
    pub fn table(&self) -> Table<'_> {
        match (&self.dense, self.features.layout()) {
            (Some(dense), _) => Table::Dense(dense),
            (
                None,
                FeatureLayout::Sparse {
                    starts,
                    indices,
                    values,
                },
            ) => Table::Sparse {
                starts,
                indices,
                values,
            },
            (None, _) => Table::OneHot,
        }
    }
}
