use std::fmt;

use itertools::Itertools;
use surestep_sa::Span;

/// Gives the label of the state with an index.
pub type Labels<'a> = dyn Fn(usize) -> String + 'a;

/// Something about a problem that its user should be told.
///
/// `Display` names states by index, and [`describe`](Self::describe) by the caller's labels.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Note {
    /// The probabilities out of these states did not quite sum to 1, and were scaled.
    Renormalised(Vec<usize>),
    /// The importance ratios out of these states do not average to 1.
    UnbalancedWeights(Vec<usize>),
    /// The process never stands in these states.
    Unvisited(Vec<usize>),
    /// The process leaves these states for good.
    Transient(Vec<usize>),
    /// The visited features span less than the whole space.
    ReducedSpan {
        /// The number of directions that are ever updated.
        span: usize,
        /// The number of features.
        dimension: usize,
    },
    /// This many directions are updated only from transient states.
    TransientDirections(usize),
    /// Nothing is known of what follows these states, so their values are taken from `θ*`.
    UnknownValues(Vec<usize>),
    /// The true values are not known, so the value error is measured against those of `θ*`.
    ErrorAgainstFit,
    /// The value error is measured against the returns in the log.
    ErrorAgainstReturns,
    /// This many rows of a log lie too near a cut for their return to be known, and are not scored.
    UnknownReturns(usize),
    /// After a cut, a return goes on with the value that a linear fit to the whole log gives.
    CompletedReturns,
    /// The returns are corrected for the target policy, by V-trace around a linear fit.
    CorrectedReturns,
    /// Episodes of a log were cut short, this many times.
    CutEpisodes(u64),
    /// This many rows of a log did not start where the row before them ended.
    Jumps(u64),
    /// This many rows of a log had no next features, and were left out.
    RowsLeftOut(usize),
    /// `A` and `b` come from numerical integration.
    Integrated {
        /// An estimate of the largest error in an entry of `A` or `b`.
        means: f64,
        /// What that implies for `‖θ*‖`.
        theta_star: f64,
    },
    /// `A` and `b` are averages over this many simulated steps.
    Sampled(u64),
}

impl Note {
    /// Whether it states the accuracy of TD's own `θ*`, and so says nothing of another algorithm's.
    pub fn is_about_accuracy(&self) -> bool {
        matches!(self, Note::Integrated { .. } | Note::Sampled(_))
    }

    /// The note as a sentence, with each state called by its label.
    pub fn describe(&self, label: &Labels<'_>) -> String {
        let name = |states: &[usize]| {
            let noun = if states.len() == 1 { "state" } else { "states" };
            format!("{noun} {}", list(states, &|&state| label(state)))
        };
        match self {
            Note::Renormalised(states) => format!(
                "The probabilities out of {} do not quite sum to 1, and were renormalised.",
                name(states)
            ),
            Note::UnbalancedWeights(states) => format!(
                "The weights out of {} do not average to 1, as importance ratios do. TD uses them \
                 as given; the true values are those of the policy that they are proportional to.",
                name(states)
            ),
            Note::Unvisited(states) => format!("Never visited: {}.", name(states)),
            Note::Transient(states) => {
                format!("Transient, and so left out of the error: {}.", name(states))
            }
            Note::ReducedSpan { span, dimension } => format!(
                "The visited features span {span} of {dimension} dimensions. Plain TD never leaves that \
                 span, and θ* is the point that it reaches from theta0."
            ),
            Note::TransientDirections(count) => format!(
                "Directions that only transient states update ({count}) have no limit, and are \
                 left out of the error."
            ),
            Note::UnknownValues(states) => format!(
                "No step of the target policy leaves {}, so the value there is taken from θ*.",
                name(states)
            ),
            Note::ErrorAgainstFit => {
                "The true values are not known, so the value error is measured \
                against the values of θ*, and leaves out the approximation error."
                    .into()
            }
            Note::ErrorAgainstReturns => "The value error is measured against the returns in the \
                log, so it includes their noise."
                .into(),
            Note::UnknownReturns(count) => format!(
                "Rows so near a cut that their return is not known ({count}) are learned from, \
                 but left out of the error."
            ),
            Note::CompletedReturns => "Where an episode is cut short, its returns go on with the \
                value that a linear fit to the whole log gives."
                .into(),
            Note::CorrectedReturns => "The returns are corrected for the target policy by their \
                weights (V-trace), which draws them towards a linear fit to the whole log."
                .into(),
            Note::CutEpisodes(count) => format!(
                "Episodes cut short ({count}) are not terminal: the chain restarts, but the value \
                 of the next state still counts."
            ),
            Note::Jumps(count) => format!(
                "Rows that do not start where the row before them ended ({count}) are taken to \
                 start a new episode."
            ),
            Note::RowsLeftOut(count) => format!(
                "Rows that end an episode with no next features, and are not terminal ({count}), \
                 are left out."
            ),
            Note::Integrated { means, theta_star } => format!(
                "A and b are integrated to about {means:.0e}, which gives θ* to about {theta_star:.0e}."
            ),
            Note::Sampled(steps) => {
                format!("A, b and θ* are estimates, from {steps} simulated steps.")
            }
        }
    }

    /// What there is to say about the directions in which `θ` moves.
    pub(crate) fn of_span(span: &Span) -> impl Iterator<Item = Note> + use<> {
        let dimension = span.ambient();
        let transient = span.dimension() - span.recurrent();
        let reduced = Note::ReducedSpan {
            span: span.dimension(),
            dimension,
        };
        let reduced = (span.dimension() < dimension).then_some(reduced);
        reduced
            .into_iter()
            .chain((transient > 0).then_some(Note::TransientDirections(transient)))
    }

    /// The note on the states below `count` that `applies` picks, if there are any.
    pub(crate) fn on_states(
        note: fn(Vec<usize>) -> Note,
        count: usize,
        applies: impl Fn(usize) -> bool,
    ) -> Option<Note> {
        let states: Vec<usize> = (0..count).filter(|&state| applies(state)).collect();
        (!states.is_empty()).then(|| note(states))
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(&|state| state.to_string()))
    }
}

/// The first few items, and the number of the rest.
pub(crate) fn list<T>(items: &[T], name: &dyn Fn(&T) -> String) -> String {
    const SHOWN: usize = 5;
    let shown = items.iter().take(SHOWN).map(name).join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
