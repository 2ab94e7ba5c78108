#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod bracket;
mod budget;
mod bursts;
mod cycles;
mod evidence;
mod exact;
mod finder;
mod graph;
mod independent;
mod lap;
mod limit_search;
mod part;
mod particles;
mod proofs;
mod quadrature;
mod rare;
mod report;
mod rescale;
mod runaway;
mod search;
mod sizes;
mod transient;
mod unsolved;

pub use surestep_moments::limits::Obstacle;

pub use self::bracket::{Bracket, End, Method, TIGHT};
pub use self::evidence::{Stable, Unstable};
pub use self::finder::{Finder, Wanted};
pub use self::report::{Cause, Error, Limit, Limits, Note};
