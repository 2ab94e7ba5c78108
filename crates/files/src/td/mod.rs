//! The `[td]` section: a model with finitely many states, a log, or a Gaussian autoregression.

mod families;
mod features;
mod gaussian;
mod keys;
mod log;
mod log_keys;
mod model;
mod model_array;
mod model_table;
mod patterns;
mod policy;
mod section;
mod state_weights;
mod subjects;
mod transitions;
mod twins;

use surestep_problem::Problem;
use surestep_td::Values;

pub(crate) use self::keys::Keys;
use self::section::Section;
use crate::run::Theta0;
use surestep_formats::error::Error;
use surestep_formats::keys::{Document, Key, given};

pub(crate) fn load(
    document: &Document,
    keys: &Key<Keys>,
    theta0: Theta0<'_>,
) -> Result<Problem, Error> {
    let section = Section {
        document,
        keys,
        theta0,
    };
    if keys.ar.is_none() {
        document.forbid(&keys.variance, "with `ar`")?;
    }
    if keys.log.is_some() {
        document.forbid(&keys.reward, transitions::REWARD_APPLIES)?;
    }
    if keys.ar.is_some() {
        document.forbid(&keys.policy, "with `transitions` or a log")?;
    }
    if keys.policy.is_none() && keys.log.is_none() {
        document.forbid(&keys.target_policy, "with `policy`")?;
        if section.values() == Values::Actions {
            document.forbid(&keys.values, "with `policy`")?;
        }
    }
    if keys.log.is_none() {
        document.forbid(&keys.block, "to a log of features or observations")?;
        document.forbid(&keys.active_columns, "to a log")?;
        document.forbid(&keys.columns, "to a log")?;
        document.forbid(&keys.episode_ends, "to a log")?;
    }
    let mut problem = match (&keys.transitions, &keys.log, &keys.ar) {
        (Some(transitions), None, None) => transitions::load(&section, transitions),
        (None, Some(log), None) => log::load(&section, log),
        (None, None, Some(ar)) => gaussian::load(&section, ar),
        _ => {
            let choices = [
                ("transitions", given(&keys.transitions)),
                ("log", given(&keys.log)),
                ("ar", given(&keys.ar)),
            ];
            Err(document.not_exactly_one(keys, &choices))
        }
    }?;
    if problem.state_labels.is_empty() {
        document.forbid(&keys.state_weights, "where states have labels")?;
    }
    problem.setting = Some(section.setting(problem.dimension()));
    Ok(problem)
}
