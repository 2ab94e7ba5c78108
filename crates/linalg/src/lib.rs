#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod components;
mod dense;
mod error;
mod exponential;
mod factor;
mod krylov;
mod lyapunov;
mod lyapunov_norm;
mod scaled_product;
mod series;
mod sparse;
mod spectrum;

pub use components::{components, strong_components};
pub use dense::{
    add_scaled, apply, apply_into, column, column_mut, combine, difference, dot, frobenius_norm,
    from_rows, identity, kronecker, multiply_into, norm, product, scaled, symmetric_part, to_rows,
    trace,
};
pub use error::{Error, check_finite, check_size, check_square};
pub use exponential::exponential;
pub use factor::{Cholesky, Lu, orthonormalised};
pub use faer::{MatMut, MatRef};
pub use krylov::{
    DominantEigenpair, KrylovOptions, KrylovReport, Operator, dominant_eigenvalue, gmres,
};
pub use lyapunov::LyapunovSolver;
pub use lyapunov_norm::LyapunovNorm;
pub use scaled_product::ScaledProduct;
pub use sparse::SparseLu;
pub use spectrum::{
    Svd, column_space, eigenvalues, is_positive_stable, least_real_part, singular_values,
    spectral_norm, spectral_radius, svd, symmetric_eigen, symmetric_eigenvalues, whitening,
};

/// A dense matrix, stored by columns.
pub type Matrix = faer::Mat<f64>;

/// A complex number with the fields `re` and `im`.
pub type Complex = faer::c64;
