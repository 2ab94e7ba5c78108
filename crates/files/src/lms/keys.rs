//! The keys of the `[lms]` section.

use serde::Deserialize;

use crate::keys::{BlockLength, Count, Key, NotNegative, Positive, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    pub series: Option<Key<Value>>,
    pub ar: Option<Key<Value>>,
    pub input: Option<Key<Value>>,
    pub taps: Option<Key<Count>>,
    pub desired: Option<Key<Value>>,
    #[serde(default)]
    pub normalized: bool,
    pub epsilon: Option<Key<NotNegative>>,
    pub center: Option<Key<bool>>,
    pub block: Option<Key<BlockLength>>,
    pub variance: Option<Key<Positive>>,
    pub response: Option<Key<Value>>,
    pub noise_variance: Option<Key<NotNegative>>,
}
