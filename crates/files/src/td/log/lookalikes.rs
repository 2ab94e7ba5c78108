//! Unused columns whose values look as if they mark the ends of episodes.

use surestep_formats::{Column, Error, Place, Quoted, as_flag, canonical};

use super::names::is_counter;
use super::record::Record;

/// Beginnings of the words in the names of flags that often end an episode.
const ENDINGS: &str = "done term trunc end last over finish final reset restart mask contin alive \
    discount goal dead death died absorb success crash fail won exit stop complete";

/// Words in the names of labels that often tell one run from the next.
const RUNS: &str = "episode ep trial run game match session user subject participant patient seed";

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(
        "the column {0} starts again here, as if an episode had ended. If one has, add \
         columns = {{ step = \"{1}\" }}; if not, add columns = {{ ignore = [\"{1}\"] }}"
    )]
    Counter(Quoted, String),
    #[error(
        "the column {0} looks as if it marked the ends of episodes, but is not read. Name it in \
         `columns` as `terminal`, `truncated`, `continues` or `first`, or add \
         columns = {{ ignore = [\"{1}\"] }}"
    )]
    Flag(Quoted, String),
    #[error(
        "the column {0} changes here, as if another episode began. If one does, add \
         columns = {{ episode = \"{1}\" }}; if not, add columns = {{ ignore = [\"{1}\"] }}"
    )]
    Label(Quoted, String),
}

/// The words of a name, in lower case: `GoalReached` and `goal_reached` have the same two.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && after_lower_case {
            spaced.push(' ');
        }
        after_lower_case = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    let words = spaced.split(|c: char| !c.is_alphabetic());
    words.map(str::to_owned).collect()
}

/// A column whose values so far rise, or fall back to one value, as the time in an episode does.
/// Unless its name says that it is a time, it must rise by 1 and fall to 0 or 1.
#[derive(Default)]
pub(super) struct Counter {
    is_named: bool,
    last: Option<f64>,
    base: Option<f64>,
    rises: u32,
    /// Whether it has risen twice in a row, which no flag does.
    has_counted: bool,
    /// Whether it has started again where an episode is known to end.
    is_confirmed: bool,
    /// The first row at which it started again although no episode is known to end.
    unexplained: Option<Place>,
}

impl Counter {
    pub fn new(name: &str) -> Self {
        Self {
            is_named: is_counter(name),
            ..Self::default()
        }
    }

    /// Takes in a row, which `begins` an episode or not. False once the column is no counter.
    pub fn fits(&mut self, record: &dyn Record, column: Column, begins: bool) -> bool {
        let Some(value) = record.peek(column).filter(|value| value.is_finite()) else {
            return false;
        };
        let Some(last) = self.last.replace(value) else {
            return true;
        };
        if value > last {
            self.rises = self.rises.saturating_add(1);
            self.has_counted |= self.is_named || self.rises >= 2;
            return !begins && (self.is_named || value == last + 1.0);
        }
        self.rises = 0;
        self.is_confirmed |= begins;
        if !begins && self.unexplained.is_none() {
            self.unexplained = Some(record.place());
        }
        value == *self.base.get_or_insert(value) && (self.is_named || value == 0.0 || value == 1.0)
    }

    /// Whether the rows so far leave no doubt that it is the time in an episode.
    pub fn is_certain(&self) -> bool {
        self.has_counted && (self.is_named || self.is_confirmed)
    }
}

/// A column of flags so far.
#[derive(Default)]
struct Flags {
    is_named: bool,
    last: Option<bool>,
    /// Whether it has been false, and whether true, in a row that is not known to end an episode.
    within_episodes: [bool; 2],
    set: usize,
    set_twice_in_a_row: bool,
}

impl Flags {
    fn fits(&mut self, value: Option<f64>, begins: bool) -> bool {
        let Some(value) = value.and_then(as_flag) else {
            return false;
        };
        if let Some(last) = self.last.replace(value) {
            self.within_episodes[usize::from(last)] |= !begins;
            self.set_twice_in_a_row |= last && value;
        }
        self.set += usize::from(value);
        self.is_named || !self.set_twice_in_a_row
    }

    /// Whatever its name, a flag looks like an end if it is set now and then, and in the last row.
    fn looks_like_ends(&self, rows: usize) -> bool {
        let has_the_pattern = self.last == Some(true) && self.set >= 2 && 3 * self.set <= rows;
        self.within_episodes == [true; 2] && (self.is_named || has_the_pattern)
    }
}

/// A column of labels so far.
#[derive(Default)]
struct Labels {
    last: Option<String>,
    changes: usize,
    /// The first row at which it changed although no episode is known to end.
    unexplained: Option<Place>,
}

impl Labels {
    fn fits(&mut self, record: &dyn Record, column: Column, begins: bool) -> bool {
        let Ok(label) = record.label(column) else {
            return false;
        };
        let label = canonical(&label);
        if self.last.as_deref() != Some(&label) && self.last.replace(label.into()).is_some() {
            self.changes += 1;
            if !begins && self.unexplained.is_none() {
                self.unexplained = Some(record.place());
            }
        }
        true
    }
}

/// What a log already says about its episodes, and so need not be looked for.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub terminal_rows: bool,
    pub counter: bool,
    /// Whether a new episode shows, by its label or by not starting where the last row led.
    pub new_episodes: bool,
}

/// One unused column, and each kind of mark that it could still be.
pub(super) struct Lookalike {
    column: Column,
    name: String,
    counter: Option<Counter>,
    flags: Option<Flags>,
    labels: Option<Labels>,
}

impl Lookalike {
    pub fn new(column: Column, name: &str, known: Known) -> Self {
        let words = words(name);
        let has = |stem: &str| words.iter().any(|word| word.starts_with(stem));
        let is_run = |word: &String| RUNS.split(' ').any(|run| run == word);
        let is_id = |word: &String| ["", "id", "no", "num", "number", "index"].contains(&&**word);
        let names_runs = words.iter().any(is_run) && words.iter().all(|w| is_run(w) || is_id(w));
        Self {
            column,
            name: name.to_owned(),
            counter: (!known.counter).then(|| Counter::new(name)),
            flags: (!known.terminal_rows || has("reset")).then(|| Flags {
                is_named: ENDINGS.split(' ').any(has) || words == ["d"],
                ..Flags::default()
            }),
            labels: (!known.new_episodes && names_runs).then(Labels::default),
        }
    }

    /// Takes in a row, which `begins` an episode or not. False once the column marks nothing.
    pub fn fits(&mut self, record: &dyn Record, begins: bool) -> bool {
        let column = self.column;
        (self.counter).take_if(|counter| !counter.fits(record, column, begins));
        (self.flags).take_if(|flags| !flags.fits(record.peek(column), begins));
        (self.labels).take_if(|labels| !labels.fits(record, column, begins));
        self.counter.is_some() || self.flags.is_some() || self.labels.is_some()
    }

    /// Refuses a column that, over all the `rows`, marks ends of which the log says nothing else.
    pub fn check(self, header: &Place, rows: usize) -> Result<(), Error> {
        let quoted = Quoted::new(&self.name);
        let typed = self.name.escape_debug().take(60).collect();
        let counter = self.counter.filter(|counter| counter.has_counted);
        if let Some(place) = counter.and_then(|counter| counter.unexplained) {
            return Err(place.error(Cause::Counter(quoted, typed)));
        }
        if self.flags.is_some_and(|flags| flags.looks_like_ends(rows)) {
            return Err(header.error(Cause::Flag(quoted, typed)));
        }
        let labels = self.labels.filter(|labels| 2 * labels.changes < rows);
        match labels.and_then(|labels| labels.unexplained) {
            Some(place) => Err(place.error(Cause::Label(quoted, typed))),
            None => Ok(()),
        }
    }
}
