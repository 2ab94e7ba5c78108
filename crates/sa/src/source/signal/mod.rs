//! Filters on models of their signals: prediction, system identification and equalisation.

mod autoregression;
mod channel;
mod complex;
mod complex_path;
mod model;
mod path;

pub use autoregression::Autoregression;
pub use channel::Channel;
pub use complex::ComplexEqualiser;
pub use model::{DesiredOutput, SignalBuilder, SignalInput, SignalModel, SignalPast};
pub use surestep_rule::normaliser;
