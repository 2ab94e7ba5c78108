//! The keys of the `[td]` section.

use indexmap::IndexMap;
use serde::Deserialize;
use surestep_formats::{
    BlockLength, Count, Finite, Key, NotNegative, Positive, Probability, Unit, Value, Whole,
};

use super::log_keys::{Columns, End};
use crate::start::Start;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    pub transitions: Option<Key<Value>>,
    pub log: Option<Key<Value>>,
    pub ar: Option<Key<Value>>,
    pub features: Option<Key<Value<FamilyKeys>>>,
    pub feature_columns: Option<Key<Vec<String>>>,
    pub active_columns: Option<Key<Vec<String>>>,
    pub columns: Option<Key<Columns>>,
    pub episode_ends: Option<Key<End>>,
    pub discount: Key<Unit>,
    pub start: Option<Start>,
    pub lambda: Option<Key<Unit>>,
    pub trace_length: Option<Key<Count>>,
    pub block: Option<Key<BlockLength>>,
    pub variance: Option<Key<Value>>,
    pub reward: Option<Key<Value<RewardTerms>>>,
    pub policy: Option<PolicyKey>,
    pub target_policy: Option<PolicyKey>,
    pub values: Option<Key<ValuesOf>>,
    pub state_weights: Option<ByState>,
}

/// A number for each state. Its table gives them by label.
pub(crate) type ByState = Key<Value<IndexMap<String, Key<NotNegative>>>>;

/// A policy. Its table gives each state an action, or a table of the actions' probabilities.
pub(crate) type PolicyKey =
    Key<Value<IndexMap<String, Key<Value<IndexMap<String, Key<Probability>>>>>>>;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ValuesOf {
    States,
    Actions,
}

/// A family of features. Each takes only some of the keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FamilyKeys {
    pub family: Key<FamilyName>,
    pub degree: Option<Key<Whole>>,
    pub order: Option<Key<Count>>,
    pub frequency: Option<Key<Positive>>,
    #[serde(alias = "centers")]
    pub centres: Option<Key<Value>>,
    pub width: Option<Key<Positive>>,
    pub exponents: Option<Key<Value>>,
    pub tilings: Option<Key<Count>>,
    pub tiles: Option<Key<Count>>,
    pub low: Option<Key<Value>>,
    pub high: Option<Key<Value>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FamilyName {
    Polynomial,
    Fourier,
    Radial,
    Power,
    Tiles,
}

/// The reward `constant + linearᵀx + xᵀ·quadratic·x + scale·Σ|x_i|^exponent` of a Gaussian state.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RewardTerms {
    pub constant: Option<Finite>,
    pub linear: Option<Key<Value>>,
    pub quadratic: Option<Key<Value>>,
    pub scale: Option<Key<Finite>>,
    pub exponent: Option<Key<Finite>>,
}
