//! LMS and NLMS against closed forms, direct sums and other software.

mod drift;
mod gaussian;
mod models;
mod recordings;
mod sunspots;
mod windows;
