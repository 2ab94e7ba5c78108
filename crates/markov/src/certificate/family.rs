//! Certificates with free parameters.

use std::fmt::Debug;

use crate::parameter::{count_within, within};
use crate::{Ergodicity, Error, OutOfRange};

/// The certificates of one chain, as a function of their free parameters, for a search to vary.
///
/// Each parameter is given as a share in `(0, 1)` of its valid range, so that every point of the
/// open unit cube is valid. The first is always the drift rate `c`.
pub trait DriftFamily: Debug + Send + Sync {
    /// Reasonable shares, one for each free parameter.
    fn default_shares(&self) -> Vec<f64>;

    /// The certificate with these shares.
    ///
    /// # Errors
    /// A share is out of range, or UE1 fails, and the error says why.
    fn ergodicity(&self, shares: &[f64]) -> Result<Ergodicity, Error>;

    /// The certificate with the default shares.
    ///
    /// # Errors
    /// UE1 fails, and the error says why.
    fn default_ergodicity(&self) -> Result<Ergodicity, Error> {
        self.ergodicity(&self.default_shares())
    }
}

pub(crate) fn unpack_shares<const N: usize>(shares: &[f64]) -> Result<[f64; N], OutOfRange> {
    count_within("the number of free parameters", shares.len(), N..=N)?;
    for &share in shares {
        within("the share of a free parameter", share, 0.0, 1.0, "()")?;
    }
    Ok(std::array::from_fn(|index| shares[index]))
}
