//! LMS and NLMS against closed forms, direct sums and other software.

mod gaussian;
mod recordings;
mod sunspots;

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    approx::assert_abs_diff_eq!(found, expected, epsilon = tolerance);
}
