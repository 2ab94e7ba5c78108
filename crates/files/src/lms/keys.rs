//! The keys of the `[lms]` section.

use serde::Deserialize;
use surestep_lms::Normalization;

use crate::limits;
use surestep_formats::error::Error;
use surestep_formats::keys::{
    BlockLength, Count, Document, Key, NotNegative, Positive, Value, Whole, given,
};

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

impl Keys {
    /// Refuses the keys that describe an autoregression.
    pub(super) fn forbid_those_of_ar(&self, document: &Document) -> Result<(), Error> {
        let keys = [
            given(&self.variance),
            given(&self.response),
            given(&self.drift_variance),
        ];
        document.forbid_all(&keys, "with `ar`")
    }
}

/// One column or channel of a file that has several.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Part {
    pub file: Box<Key<Value>>,
    #[serde(alias = "channel")]
    pub column: Box<Key<Value<Part>>>,
}

/// The keys that every kind of signal shares.
pub(super) struct Settings {
    pub taps: usize,
    pub normalization: Normalization,
    pub input_delay: usize,
    pub desired_delay: usize,
}

impl Settings {
    pub fn read(document: &Document, keys: &Key<Keys>) -> Result<Self, Error> {
        let taps = document.require(keys, "taps", &keys.taps)?;
        limits::DIMENSION.check(taps.0, || document.place(taps))?;
        let normalization = if keys.normalized {
            let epsilon = keys.epsilon.as_ref().map(|epsilon| epsilon.0);
            epsilon.map_or(Normalization::DefaultEpsilon, Normalization::Epsilon)
        } else {
            document.forbid(&keys.epsilon, "with `normalized = true`")?;
            Normalization::None
        };
        let delay = |key: &Option<Key<Whole>>| {
            let Some(key) = key else { return Ok(0) };
            let delay = usize::try_from(key.0).unwrap_or(usize::MAX);
            limits::SAMPLES
                .check(delay, || document.place(key))
                .map(|()| delay)
        };
        Ok(Self {
            taps: taps.0,
            normalization,
            input_delay: delay(&keys.input_delay)?,
            desired_delay: delay(&keys.desired_delay)?,
        })
    }
}
