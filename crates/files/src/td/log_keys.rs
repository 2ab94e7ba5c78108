//! The keys that say how a log is to be read.

use serde::Deserialize;

/// The key `columns`: the log's own name for each column that has a meaning.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Columns {
    #[serde(alias = "observation", alias = "observations")]
    pub state: Option<String>,
    #[serde(alias = "next_observation", alias = "next_observations")]
    pub next_state: Option<String>,
    #[serde(alias = "actions")]
    pub action: Option<String>,
    #[serde(alias = "rewards")]
    pub reward: Option<String>,
    pub weight: Option<String>,
    #[serde(alias = "terminals", alias = "terminations", alias = "terminated")]
    pub terminal: Option<String>,
    #[serde(alias = "timeouts", alias = "truncations")]
    pub truncated: Option<String>,
    pub continues: Option<String>,
    pub done: Option<String>,
    pub first: Option<String>,
    pub episode: Option<String>,
    pub step: Option<String>,
    #[serde(default)]
    pub ignore: Vec<String>,
    /// The values that set `terminal`, where that column holds no flags.
    #[serde(default)]
    pub terminal_values: Vec<String>,
    /// The same for `truncated`.
    #[serde(default)]
    pub truncated_values: Vec<String>,
}

/// How an episode ends. It is also the value of the key `episode_ends`.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum End {
    /// The next value counts as zero.
    Terminal,
    /// The episode is cut short, and the next value still counts.
    Truncated,
}
