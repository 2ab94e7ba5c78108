#![doc = include_str!("../README.md")]

pub mod analysis;
pub mod answer;
pub mod bounds;
pub mod command;
pub mod examples;
pub mod number;
pub mod output;
pub mod plot;
pub mod problem;
pub mod render;
pub mod shard;
