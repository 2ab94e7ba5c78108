//! The GPU's back end without a GPU. Tests that need a C++ compiler or NVRTC are ignored by default,
//! and `.ci/run` runs them.

mod agreement;
mod coverage;
mod device;
mod launches;
mod nvrtc;
