//! The keys of the `[lms]` section.

use serde::Deserialize;
use surestep_formats::{
    BlockLength, Count, Error, Key, NotNegative, Positive, Value, Whole, forbid,
};
use surestep_lms::Normalization;

use crate::limits;
use crate::run::Theta0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    pub series: Option<Key<Value>>,
    pub ar: Option<Key<Value>>,
    pub symbols: Option<Key<Value>>,
    pub input: Option<Key<Value<Part>>>,
    pub taps: Option<Key<Count>>,
    pub desired: Option<Key<Value<Part>>>,
    #[serde(default)]
    pub normalized: bool,
    pub epsilon: Option<Key<NotNegative>>,
    pub input_delay: Option<Key<Whole>>,
    pub desired_delay: Option<Key<Whole>>,
    pub intercept: Option<Key<bool>>,
    pub center: Option<Key<bool>>,
    pub block: Option<Key<BlockLength>>,
    pub variance: Option<Key<Positive>>,
    pub response: Option<Key<Value>>,
    pub channel: Option<Key<Value>>,
    pub noise_variance: Option<Key<NotNegative>>,
    pub drift_variance: Option<Key<NotNegative>>,
}

/// One column or channel of a file that has several.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Part {
    pub file: Box<Key<Value>>,
    #[serde(alias = "channel")]
    pub column: Box<Key<Value<Part>>>,
}

/// The section, with the values of the keys that every kind of signal shares.
#[derive(derive_more::Deref)]
pub(super) struct Section {
    #[deref]
    pub keys: Key<Keys>,
    pub theta0: Theta0,
    pub taps: usize,
    pub normalization: Normalization,
    pub input_delay: usize,
    pub desired_delay: usize,
}

impl Section {
    pub fn new(keys: Key<Keys>, theta0: Theta0) -> Result<Self, Error> {
        let taps = keys.require("taps", &keys.taps)?;
        limits::DIMENSION.check(taps.0, || taps.place())?;
        let normalization = if keys.normalized {
            let epsilon = keys.epsilon.as_ref().map(|epsilon| epsilon.0);
            epsilon.map_or(Normalization::DefaultEpsilon, Normalization::Epsilon)
        } else {
            forbid(&keys.epsilon, "with `normalized = true`")?;
            Normalization::None
        };
        let delay = |key: &Option<Key<Whole>>| {
            let Some(key) = key else { return Ok(0) };
            let delay = usize::try_from(key.0).unwrap_or(usize::MAX);
            limits::SAMPLES.check(delay, || key.place()).map(|()| delay)
        };
        Ok(Self {
            taps: taps.0,
            normalization,
            input_delay: delay(&keys.input_delay)?,
            desired_delay: delay(&keys.desired_delay)?,
            keys,
            theta0,
        })
    }

    /// Refuses the keys that describe an autoregression.
    pub fn forbid_those_of_ar(&self) -> Result<(), Error> {
        forbid(&self.variance, "with `ar`")?;
        forbid(&self.response, "with `ar`")?;
        forbid(&self.drift_variance, "with `ar`")
    }
}
