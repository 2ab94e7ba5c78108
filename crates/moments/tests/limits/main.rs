//! The moment operators, the critical steps and their certificates.

mod fixtures;
mod operator;
