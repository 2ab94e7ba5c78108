//! The `surestep` binary, run as a user runs it.

mod browser;
mod compare;
mod filters;
mod gpu;
mod json;
mod logs;
mod measures;
mod plots;
mod rare;
mod reports;
mod shards;
mod status;
mod support;
mod text;
