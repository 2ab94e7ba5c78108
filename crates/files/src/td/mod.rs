//! The `[td]` section: a model with finitely many states, a log, or a Gaussian autoregression.

mod families;
mod features;
mod gaussian;
mod keys;
mod log;
mod log_keys;
mod model_array;
mod model_table;
mod patterns;
mod policy;
mod section;
mod state_weights;
mod subjects;
mod transitions;
mod twins;

use surestep_formats::{Error, Key, forbid, given};
use surestep_problem::Problem;
use surestep_td::Values;

pub(crate) use self::keys::Keys;
use self::section::Section;
use crate::run::Theta0;

pub(crate) fn load(keys: Key<Keys>, theta0: Theta0) -> Result<Problem, Error> {
    let section = Section { keys, theta0 };
    if section.ar.is_none() {
        forbid(&section.variance, "with `ar`")?;
    }
    if section.log.is_some() {
        forbid(&section.reward, transitions::REWARD_APPLIES)?;
    }
    if section.ar.is_some() {
        forbid(&section.policy, "with `transitions` or a log")?;
    }
    if section.policy.is_none() && section.log.is_none() {
        forbid(&section.target_policy, "with `policy`")?;
        if section.values() == Values::Actions {
            forbid(&section.values, "with `policy`")?;
        }
    }
    if section.log.is_none() {
        forbid(&section.block, "to a log of features or observations")?;
        forbid(&section.active_columns, "to a log")?;
        forbid(&section.columns, "to a log")?;
        forbid(&section.episode_ends, "to a log")?;
    }
    let mut problem = match (&section.transitions, &section.log, &section.ar) {
        (Some(transitions), None, None) => transitions::load(&section, transitions),
        (None, Some(log), None) => log::load(&section, log),
        (None, None, Some(ar)) => gaussian::load(&section, ar),
        _ => Err(section.not_exactly_one(&[
            ("transitions", given(&section.transitions)),
            ("log", given(&section.log)),
            ("ar", given(&section.ar)),
        ])),
    }?;
    if problem.state_labels.is_empty() {
        forbid(&section.state_weights, "where states have labels")?;
    }
    problem.setting = Some(section.setting(problem.dimension()));
    Ok(problem)
}
