#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod array;
pub mod domain;
pub mod error;
pub mod input;
pub mod keys;
pub mod labels;
pub mod limits;
pub mod quote;
pub mod table;
