#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub mod limits;

mod affine;
mod built_in;
mod check;
mod code;
mod definition;
mod directions;
mod error;
mod family;
mod gradients;
mod graph;
mod learner;
mod lower;
mod machine;
mod normal_form;
mod operation;
mod pace;
mod plain;
mod program;
mod rule;
mod setting;
mod structure;
mod syntax;
mod variable;

pub use affine::{AffineChange, AffineStep};
pub use built_in::BuiltIn;
pub use definition::{Definition, Parameter};
pub use directions::{Direction, Directions, Origin};
pub use error::{Cause, Error, Position};
pub use family::Family;
pub use gradients::AffineNumber;
pub use learner::{Learner, Sample};
pub use machine::Machine;
pub use normal_form::{Node, NormalForm};
pub use operation::{Input, Line, Operation, normaliser};
pub use program::{Cell, Program};
pub use rule::Rule;
pub use setting::Setting;
pub use variable::Variable;
