//! LMS and NLMS against closed forms, direct sums and other software.

mod gaussian;
mod recordings;
mod sunspots;
