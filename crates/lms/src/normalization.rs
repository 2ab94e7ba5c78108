//! The choice between LMS and NLMS.

use surestep_sa::Error;
use surestep_sa::check::{check_finite, check_not_negative};

/// The default `epsilon` of NLMS, as a share of the mean `‖u‖²`.
const EPSILON_SHARE: f64 = 1e-3;

/// Whether the step is divided by `epsilon + ‖u‖²`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Normalization {
    /// Plain LMS.
    #[default]
    None,
    /// NLMS with `epsilon` a thousandth of the mean `‖u‖²`, which does not depend on the units.
    DefaultEpsilon,
    /// NLMS with this `epsilon`, which may be 0.
    Epsilon(f64),
}

impl Normalization {
    /// The regulariser for an input whose mean `‖u‖²` is `mean_power`, or `None` for LMS.
    pub(crate) fn epsilon(self, mean_power: f64) -> Result<Option<f64>, Error> {
        check_finite("the power of the input", [&mean_power])?;
        match self {
            Normalization::None => Ok(None),
            Normalization::DefaultEpsilon => Ok(Some(EPSILON_SHARE * mean_power)),
            Normalization::Epsilon(epsilon) => check_not_negative("epsilon", epsilon).map(Some),
        }
    }
}
