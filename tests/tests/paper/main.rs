//! The paper's constants on whole problems.

mod command;
mod manual;
mod tables;
