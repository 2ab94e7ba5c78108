//! Labels that differ only in letter case or spacing, and may be two spellings of one state.

use surestep_formats::{Error, Labels, Place, Quoted};

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} and {1} look like one state, since {0} is never {2}; spell them alike, or if they are \
     two states, give them names that differ by more than letter case and spacing"
)]
struct OneState(Quoted, Quoted, &'static str);

/// How the rows use one label.
#[derive(Clone, Copy, Default)]
struct Use {
    /// How many rows start here.
    departures: usize,
    is_reached: bool,
    /// Where the row before had led, the first time that a row started here and not there.
    in_place_of: Option<usize>,
}

/// How the rows use each label.
#[derive(Default)]
pub(super) struct Uses(Vec<Use>);

impl Uses {
    fn of(&mut self, state: usize) -> &mut Use {
        if state >= self.0.len() {
            self.0.resize(state + 1, Use::default());
        }
        &mut self.0[state]
    }

    pub fn add(&mut self, from: usize, to: Option<usize>) {
        self.of(from).departures += 1;
        if let Some(to) = to {
            self.of(to).is_reached = true;
        }
    }

    /// Takes in a row that starts in `from` although the one before led to `expected`.
    pub fn add_break(&mut self, expected: usize, from: usize) {
        self.of(from).in_place_of.get_or_insert(expected);
    }

    /// Refuses two similar labels where the log suggests that they are one state, as when only one
    /// is ever left. The note names the similar labels that are kept.
    pub fn check(
        &mut self,
        labels: &Labels,
        place_of: impl Fn(usize) -> Place,
    ) -> Result<Option<String>, Error> {
        let twins = labels.twins();
        for (one, other) in twins.iter().flat_map(|&[a, b]| [(a, b), (b, a)]) {
            let used = *self.of(one);
            let twin = *self.of(other);
            // The first row may start in a state that never comes back.
            let is_slip = used.departures == 1 && one > 0 && twin.is_reached && twin.departures > 1;
            let never = match used {
                _ if used.departures == 0 && twin.departures > 0 => "left",
                _ if twin.departures == 0 => continue,
                _ if !used.is_reached && (is_slip || used.in_place_of == Some(other)) => "reached",
                _ => continue,
            };
            let cause = OneState(labels.quoted(one), labels.quoted(other), never);
            return Err(place_of(one).error(cause));
        }
        Ok(twins.first().map(|&[one, other]| {
            format!(
                "{} and {} are read as two states. If they are one, spell them alike.",
                labels.quoted(one),
                labels.quoted(other)
            )
        }))
    }
}
