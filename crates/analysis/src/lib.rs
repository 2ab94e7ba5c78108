#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod advice;
mod blocks;
mod bootstrap;
mod bounds;
mod budget;
mod commands;
mod context;
mod describe;
mod error;
mod expected;
mod filter;
mod growth;
mod limits;
mod measure;
mod merge;
mod monitor;
mod prediction;
mod projected;
mod request;
mod runner;
mod search;
mod simulation;
mod summarise;

pub use surestep_bounds::Reading;

pub use self::bounds::BoundsOptions;
pub use self::budget::{Allowance, Effort};
pub use self::commands::{Analysis, Outline};
pub use self::error::Error;
pub use self::merge::{Fault, Faults, merge};
pub use self::monitor::Progress;
pub use self::request::{DEFAULT_STEPS, Request};
