//! Algorithms written as rules, from the problem file to the answer.

mod equalisers;
mod estimates;
mod filters;
mod random;
mod sections;
mod support;
mod td;
