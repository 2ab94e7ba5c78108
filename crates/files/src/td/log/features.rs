//! A log of features, or of observations from which features are computed.

use surestep_formats::{Column, Domain, Error, Header, Key, Labels, forbid, given};
use surestep_problem::Problem;
use surestep_sa::{FeatureLayout, Row};
use surestep_td::{Episodes, Family, FeatureLog, NextFeatures, Values};

use super::names::{ACTION, NEXT_STATE, REWARD, STATE, reserved, take_given};
use super::next;
use super::record::{Log, Record, SparseRow};
use super::steps::Steps;
use crate::limits;
use crate::td::families;
use crate::td::log_keys::{Columns, End};
use crate::td::patterns::{fits_any, is_listed_in, named_columns};
use crate::td::section::Section;

/// An index of `active_columns`. Libraries pad a short list with −1.
const INDEX: Domain = Domain::new(
    "the index of a feature, which is a whole number from 0 on",
    |x| x.fract() == 0.0 && (-1.0..1e15).contains(&x),
);

/// What the numbers in a row of the log are.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Features,
    /// Observations, which the families of `features` turn into features.
    Observations,
    /// The indices of the features that are 1.
    Indices,
}

/// Where the keys say that a log's features are.
pub(super) struct FeatureColumns<'a> {
    meaning: Meaning,
    /// Names and patterns. Without any, the observations stand where states would.
    listed: Option<&'a Key<Vec<String>>>,
}

impl<'a> FeatureColumns<'a> {
    /// `None` for a log of labelled states.
    pub fn of(section: &'a Section) -> Result<Option<Self>, Error> {
        let listed = section.feature_columns.as_ref();
        let (meaning, listed) = match (&section.features, listed, &section.active_columns) {
            (Some(features), _, _) if !families::are_families(features) => return Ok(None),
            (Some(_), _, None) => (Meaning::Observations, listed),
            (None, Some(_), None) => (Meaning::Features, listed),
            (None, None, Some(active)) => (Meaning::Indices, Some(active)),
            _ => {
                return Err(section.not_exactly_one(&[
                    ("features", given(&section.features)),
                    ("feature_columns", given(&section.feature_columns)),
                    ("active_columns", given(&section.active_columns)),
                ]));
            }
        };
        match listed {
            Some(names) if names.is_empty() => Err(names.wrong("a list of names")),
            _ => Ok(Some(Self { meaning, listed })),
        }
    }

    /// How many columns a row lacks to be the header. A few names are enough to tell.
    pub fn lacking(&self, header: &Header, columns: &Columns) -> usize {
        let names = self.listed.iter().flat_map(|names| names.iter().take(8));
        let absent = names.filter(|name| !is_listed_in(name, header));
        absent.count() + usize::from(!REWARD.is_in(header, columns))
    }

    /// The columns of a row's own numbers, and those of the next ones if it has them.
    fn find(&self, log: &mut dyn Log, columns: &Columns) -> Result<[Vec<Column>; 2], Error> {
        let header = log.header();
        let own = match self.listed {
            Some(names) => {
                let is_reserved = reserved(header);
                let is_marked = next::marked(header);
                named_columns(header, names, |name| is_reserved(name) || is_marked(name))?
            }
            None => observation_columns(header, columns)?,
        };
        let mut next = next::by_usual_names(header, &own)?;
        let is_state =
            |&column: &Column| columns.state.is_some() || STATE.is_spelt(header.name(column));
        if own.len() == 1 && (columns.next_state.is_some() || next.is_empty() && is_state(&own[0]))
        {
            next = Vec::from_iter(NEXT_STATE.find(header, columns)?);
        }
        if next.is_empty() {
            next = next::by_marks(log, &own);
        }
        if let Some(names) = self.listed {
            next::check_none_left(log.header(), |name| fits_any(names, name))?;
        }
        Ok([own, next])
    }
}

pub(super) fn load(
    section: &Section,
    layout: &FeatureColumns<'_>,
    log: &mut dyn Log,
    columns: &Columns,
) -> Result<Problem, Error> {
    forbid(&section.start, "where states have labels")?;
    let when = "to a log of labelled states; give a log of features a column `weight`";
    forbid(&section.target_policy, when)?;
    forbid(&section.policy, when)?;
    take_given(log.header(), columns)?;
    log.skip_row_numbers();
    let [own, next] = layout.find(log, columns)?;
    let action = (section.values() == Values::Actions)
        .then(|| ACTION.require(log.header(), columns))
        .transpose()?;
    let given_end = section.episode_ends.as_deref().copied();
    let mut steps = Steps::find(log, columns, given_end, !next.is_empty())?;
    if action.is_some() && steps.weight.is_some() {
        forbid(&section.values, "to a log of features that has no weights")?;
    }
    let mut names = Vec::new();
    for &column in &own {
        names.extend(log.coordinates(column)?);
    }
    let families = match layout.meaning {
        Meaning::Features => vec![Family::Observations],
        Meaning::Observations => families::of_observations(section, names.len())?,
        Meaning::Indices => vec![Family::Indices],
    };
    let mut reader = Reader {
        own,
        next,
        meaning: layout.meaning,
        action,
        actions: Labels::default().of_actions(),
    };
    let logged = reader.read(log, &mut steps, names.len())?;

    let encoded = match (action, &families[..]) {
        (Some(_), _) => logged.with_action_features(&families, &names, &reader.actions.to_vec()),
        (None, [Family::Observations]) => Ok((logged, names)),
        (None, _) => logged.with_features(&families, &names),
    };
    let place = section
        .features
        .as_ref()
        .map_or_else(|| steps.file(), |key| key.place());
    let (episodes, names) = encoded.map_err(|error| section.explain(error, place))?;
    if !matches!(episodes.features().layout(), FeatureLayout::Sparse { .. }) {
        limits::DIMENSION.check(names.len(), || steps.file())?;
    }
    let td = section.td(names.len())?;
    td.check_log(&episodes)
        .map_err(|error| section.explain(error, steps.file()))?;
    Ok(Problem::from_feature_log(td, episodes)
        .with_block(section.block.as_ref().map(|block| block.0))
        .described(names, Vec::from_iter(steps.header.note())))
}

struct Reader {
    own: Vec<Column>,
    next: Vec<Column>,
    meaning: Meaning,
    /// The column of actions, where their values are learned.
    action: Option<Column>,
    actions: Labels,
}

impl Reader {
    /// The number of a row's action follows its other numbers.
    fn read(
        &mut self,
        log: &mut dyn Log,
        steps: &mut Steps,
        width: usize,
    ) -> Result<Episodes, Error> {
        let file = steps.file();
        let width = width + usize::from(self.action.is_some());
        let mut built = FeatureLog::new(width).map_err(|error| file.error(error))?;
        let mut own = Vec::new();
        let mut ahead = Vec::new();
        let mut rows = 0;
        log.read(&mut |record| {
            let step = steps.read(record)?;
            rows += 1;
            limits::FEATURE_ROWS.check(rows, || record.place())?;
            end(&mut built, step.before);
            let sparse = self.sparse(record, &self.own)?;
            if sparse.is_none() {
                self.numbers(record, &self.own, &mut own)?;
            }
            steps.follow_chain(sparse.is_none() && !ahead.is_empty() && ahead != own);
            if let Some(column) = self.action {
                // The next action is that of the next row, if that row starts where this one led.
                if !ahead.is_empty() && ahead != own {
                    built.end_episode();
                }
                let label = record.label(column)?;
                let action = self.actions.insert(&label, || record.place())?;
                own.push(action as f64);
            }
            ahead.clear();
            let is_terminal = step.after == Some(End::Terminal);
            let sparse_next = self.sparse(record, &self.next)?;
            let is_missing = || self.next.iter().all(|&column| record.is_missing(column));
            if !is_terminal && sparse_next.is_none() && !is_missing() {
                self.numbers(record, &self.next, &mut ahead)?;
            }
            let next = if is_terminal {
                NextFeatures::Terminal
            } else if let Some((indices, values)) = sparse_next {
                NextFeatures::Sparse(indices, values)
            } else if ahead.is_empty() || self.action.is_some() {
                NextFeatures::NextRow
            } else {
                NextFeatures::Given(&ahead)
            };
            let features = sparse.map_or(Row::Dense(&own), |(indices, values)| {
                Row::Sparse(indices, values)
            });
            (built.push_row(features, step.reward, next, step.weight))
                .map_err(|error| record.place().error(error))?;
            end(&mut built, step.after);
            Ok(())
        })?;
        end(&mut built, steps.finish()?);
        steps.check_statuses()?;
        built.finish().map_err(|error| file.error(error))
    }

    /// The row of a sparse matrix, where that is all of a row's numbers.
    fn sparse<'r>(
        &self,
        record: &'r dyn Record,
        columns: &[Column],
    ) -> Result<Option<SparseRow<'r>>, Error> {
        match columns {
            &[column] if self.meaning != Meaning::Indices && self.action.is_none() => {
                record.sparse(column)
            }
            _ => Ok(None),
        }
    }

    fn numbers(
        &self,
        record: &dyn Record,
        columns: &[Column],
        out: &mut Vec<f64>,
    ) -> Result<(), Error> {
        out.clear();
        for &column in columns {
            match self.meaning {
                Meaning::Indices if record.is_missing(column) => out.push(-1.0),
                Meaning::Indices => record.append(column, INDEX, out)?,
                _ => record.append(column, Domain::FEATURE, out)?,
            }
        }
        Ok(())
    }
}

fn end(log: &mut FeatureLog, end: Option<End>) {
    match end {
        Some(End::Terminal) => log.terminate(),
        Some(End::Truncated) => log.end_episode(),
        None => {}
    }
}

/// The column where states would stand, or else those such as `obs_0` and `obs_1`.
fn observation_columns(header: &mut Header, columns: &Columns) -> Result<Vec<Column>, Error> {
    if let Some(column) = STATE.find(header, columns)? {
        return Ok(vec![column]);
    }
    let is_index = |c: char| c.is_ascii_digit() || "[]./".contains(c);
    let found = header.take_where(|name| STATE.is_spelt(name.trim_end_matches(is_index)));
    if found.is_empty() {
        return Err(header.place.error(NoObservations));
    }
    Ok(found)
}

#[derive(Debug, thiserror::Error)]
#[error("nothing is called `observations`; list the observation's names in `feature_columns`")]
struct NoObservations;
