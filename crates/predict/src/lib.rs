#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod history;
mod krylov;
mod multistep;
mod noise;
mod norm;
mod options;
mod parts;
mod periodicity;
mod point;
mod predictor;
mod prices;
mod recursion;
mod resolvent;
mod rotation;
mod strategy;
mod stretch;
mod survey;
mod trajectory;

pub use self::noise::LongRunNoise;
pub use self::options::{MAX_BYTES, MAX_STEPS, Options, Precision, Progress, Workload};
pub use self::point::{LossSplit, Point};
pub use self::predictor::{Prediction, Predictor, Stationary};
pub use surestep_moments::Error;
pub use surestep_moments::operator::WORK_PER_SECOND;
