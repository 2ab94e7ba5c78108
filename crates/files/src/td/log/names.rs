//! What the names of a log's columns mean, in the spellings of the usual libraries and textbooks.

use surestep_formats::{Column, Error, Header, plain};

use crate::td::log_keys::Columns;

#[derive(Debug, thiserror::Error)]
#[error("{lacking}. Another name can be given as columns = {{ {key} = \"NAME\" }}")]
struct Missing {
    lacking: String,
    key: &'static str,
}

/// A meaning that one column has.
pub(super) struct Role {
    /// Its own name, which is also its key in `columns`.
    pub name: &'static str,
    /// Its other names, as [`plain`] writes them, separated by spaces.
    spellings: &'static str,
    given: fn(&Columns) -> &Option<String>,
}

pub(super) const STATE: Role = Role {
    name: "state",
    spellings: "states observation observations obs s st",
    given: |columns| &columns.state,
};
pub(super) const NEXT_STATE: Role = Role {
    name: "next_state",
    spellings: "nextstates statenext newstate state' nextobservation nextobservations \
        observationnext nextobs obsnext newobs obs2 sp s' s′ s’ sprime snext nexts ns s2 st+1 stp1",
    given: |columns| &columns.next_state,
};
pub(super) const ACTION: Role = Role {
    name: "action",
    spellings: "actions act a at",
    given: |columns| &columns.action,
};
pub(super) const REWARD: Role = Role {
    name: "reward",
    spellings: "rewards rew rews r rt rt+1",
    given: |columns| &columns.reward,
};
pub(super) const EPISODE: Role = Role {
    name: "episode",
    spellings: "episodeid episodes episodeids episodeindex episodeidx episodenumber episodenum \
        episodeno epsid epid epidx ep trajectory trajectoryid traj trajid rollout rolloutid",
    given: |columns| &columns.episode,
};

impl Role {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        [self.name].into_iter().chain(self.spellings.split(' '))
    }

    pub fn is_spelt(&self, name: &str) -> bool {
        let name = plain(name);
        self.names().any(|own| plain(own) == name)
    }

    pub fn is_in(&self, header: &Header, columns: &Columns) -> bool {
        match (self.given)(columns) {
            Some(name) => header.has(name),
            None => self.names().any(|name| header.has(name)),
        }
    }

    /// The column that `columns` names, or else the one with this role's own name, or else the unused
    /// one with the first of its other names.
    pub fn find(&self, header: &mut Header, columns: &Columns) -> Result<Option<Column>, Error> {
        if let Some(name) = (self.given)(columns) {
            return header.require(name).map(Some);
        }
        if header.has(self.name) {
            return header.lookup(self.name);
        }
        let unused: Vec<_> = header.unused_names().map(plain).collect();
        let spelling = self.names().find(|name| unused.iter().any(|u| u == name));
        spelling.map_or(Ok(None), |name| header.lookup(name))
    }

    pub fn require(&self, header: &mut Header, columns: &Columns) -> Result<Column, Error> {
        self.find(header, columns)?
            .ok_or_else(|| self.missing(header))
    }

    pub fn missing(&self, header: &mut Header) -> Error {
        let refusal = header.require(self.name).err();
        header.place.error(Missing {
            lacking: refusal.map_or_else(String::new, |error| error.cause().to_string()),
            key: self.name,
        })
    }
}

/// What a flag says about its row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flag {
    /// The episode ends in a terminal state.
    Terminal,
    /// The episode is cut short.
    Truncated,
    /// The episode does not end in a terminal state.
    Continues,
    /// The episode ends in one way or the other.
    Done,
    /// An episode begins.
    First,
}

/// How surely a name is that of a flag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Sure,
    /// The name could also be that of a time or a place, as `end` could.
    IfFlags,
}

impl Flag {
    /// The flag that a name stands for. `is_done`, `episode_ends` and `infos/TimeLimit.truncated`
    /// are known by their stems.
    pub fn named(name: &str) -> Option<(Self, Certainty)> {
        let name = plain(name.rsplit(['/', '.']).next()?);
        let mut stem = name.as_str();
        for prefix in ["is", "has", "was", "episode", "env", "next"] {
            stem = stem.strip_prefix(prefix).unwrap_or(stem);
        }
        for suffix in ["?", "s", "flag", "state", "step", "episode", "of"] {
            stem = stem.strip_suffix(suffix).unwrap_or(stem);
        }
        let flag = match stem {
            "terminal" | "terminated" | "termination" | "terminate" | "term" | "absorbing"
            | "absorbed" => Self::Terminal,
            "truncated" | "truncation" | "truncate" | "trunc" | "timeout" | "timedout"
            | "timelimit" | "timelimittruncated" => Self::Truncated,
            "notdone" | "nonterminal" | "notterminal" => Self::Continues,
            "done" | "end" | "ended" | "last" | "final" | "finished" | "over" | "gameover" => {
                Self::Done
            }
            "first" | "start" | "new" if name != stem || stem == "first" => Self::First,
            _ => return None,
        };
        let sure = ["terminal", "terminated", "truncated", "timeout", "done"].contains(&stem)
            && !["state", "step"].iter().any(|word| name.contains(word))
            || ["terminations", "truncations"].contains(&name.as_str());
        if sure {
            Some((flag, Certainty::Sure))
        } else {
            Some((flag, Certainty::IfFlags))
        }
    }

    /// The flags that `columns` names, each with its column and any values that set it.
    pub fn given(columns: &Columns) -> impl Iterator<Item = (Self, &str, &[String])> {
        let named = [
            (
                Self::Terminal,
                &columns.terminal,
                &columns.terminal_values[..],
            ),
            (
                Self::Truncated,
                &columns.truncated,
                &columns.truncated_values,
            ),
            (Self::Continues, &columns.continues, &[]),
            (Self::Done, &columns.done, &[]),
            (Self::First, &columns.first, &[]),
        ];
        (named.into_iter())
            .filter_map(|(flag, name, values)| Some((flag, name.as_deref()?, values)))
    }
}

/// Whether a name is that of the time within an episode.
pub(super) fn is_counter(name: &str) -> bool {
    const NAMES: &str = "t time step steps timestep timesteps stepid stepindex stepidx stepcount \
        stepnumber stepnum stepno episodestep epstep stepinepisode elapsedsteps frame frameindex";
    let name = plain(name);
    NAMES.split(' ').any(|known| known == name)
}

/// Tells the names that have a meaning of their own, so that a pattern does not take them for features.
///
/// `a` and `r` have one only in a log that does not spell `reward` out.
pub(super) fn reserved(header: &Header) -> impl Fn(&str) -> bool + use<> {
    let abbreviates = !header.has(REWARD.name);
    move |name| {
        let is_role = REWARD.is_spelt(name) || ACTION.is_spelt(name);
        is_role && (abbreviates || name.len() > 2)
            || EPISODE.is_spelt(name)
            || plain(name) == "weight"
            || is_counter(name)
            || Flag::named(name).is_some_and(|(_, certainty)| certainty == Certainty::Sure)
    }
}

/// Marks as used every column that `columns` names, so that no other meaning is found for it.
pub(super) fn take_given(header: &mut Header, columns: &Columns) -> Result<(), Error> {
    let roles = [STATE, NEXT_STATE, ACTION, REWARD, EPISODE].map(|role| (role.given)(columns));
    let others = [&columns.weight, &columns.step];
    let names = roles.into_iter().chain(others).flatten();
    let names = names.chain(&columns.ignore).map(String::as_str);
    for name in names.chain(Flag::given(columns).map(|(_, name, _)| name)) {
        header.require(name)?;
    }
    Ok(())
}
