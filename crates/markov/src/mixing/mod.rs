//! Distances between laws, mixing times, β-mixing coefficients and couplings.

mod berbee;
mod contour;
mod distance;
mod finite;
mod gaussian;
mod gaussian_distance;
mod maximal;
mod time;

pub use berbee::BerbeeCoupling;
pub use distance::{total_variation, v_distance};
pub use finite::FiniteBerbee;
pub use gaussian::GaussianBerbee;
pub use maximal::{MaximalCoupling, couple_maximally};
pub use time::MixingTime;
