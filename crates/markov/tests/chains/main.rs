//! The crate's public interface, against closed forms and dense references.

mod autoregression;
mod couplings;
mod finite;
mod finite_certificates;
mod fixtures;
mod gaussian_distances;
mod kernels;
mod log_number;
mod mixing;
mod reference;
mod sampled;
mod window;
