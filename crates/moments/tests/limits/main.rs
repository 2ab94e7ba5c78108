//! The moment operators, the critical steps and their certificates.

mod certificate;
mod critical;
mod estimated;
mod fixtures;
mod operator;
mod unseen;
