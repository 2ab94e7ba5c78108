//! A command for a problem that the caller holds, with its options read as the command line's are.

use std::cell::RefCell;
use std::num::NonZeroUsize;

use clap::{CommandFactory, FromArgMatches};
use itertools::Itertools;

use super::arguments::{Arguments, Command, Question};
use super::question::{Setting, Unanswered};
use crate::answer::Answer;
use crate::problem::Problem;

thread_local! {
    /// Building the grammar takes longer than a small analysis.
    static GRAMMAR: RefCell<clap::Command> = RefCell::new(Arguments::command());
}

/// Why words are not a [`Query`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongOption(String);

impl From<clap::Error> for WrongOption {
    /// Keeps the cause, without the advice on usage below it.
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        let cause = text.lines().take_while(|line| !line.is_empty());
        let cause = cause.map(str::trim).join(" ");
        Self(cause.trim_start_matches("error: ").to_owned())
    }
}

/// One command with its options checked, which can be asked of any problem.
///
/// ```
/// use surestep::command::{Query, Setting};
/// use surestep::problem::Problem;
///
/// let query = Query::parse("predict", ["--step=20/(n+100)", "--steps=1e3"])?;
/// let setting = Setting { report: false, progress: &|_, _| (), cancel: &false.into() };
/// let answer = query.ask(&Problem::example("boyan")?, setting)?;
/// assert_eq!(answer.prediction.get().map(|prediction| prediction.steps), Some(1000));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Query {
    question: Box<Question>,
    threads: Option<NonZeroUsize>,
}

impl Query {
    /// Reads a `command` such as `tune`, and its `options`. Those on output have no effect.
    pub fn parse<'a>(
        command: &'a str,
        options: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, WrongOption> {
        // The grammar asks for the problem's file, which is never opened.
        let words = ["surestep", command, "PROBLEM"].into_iter().chain(options);
        let mut matches =
            GRAMMAR.with_borrow_mut(|grammar| grammar.try_get_matches_from_mut(words))?;
        let arguments = Arguments::from_arg_matches_mut(&mut matches)?;
        match arguments.command {
            Command::Question(question) => Ok(Self {
                question,
                threads: arguments.threads,
            }),
            _ => Err(WrongOption(format!("`{command}` is not about a problem"))),
        }
    }

    /// The number of threads that `--threads` asks for.
    pub fn threads(&self) -> Option<NonZeroUsize> {
        self.threads
    }

    /// Runs the command on rayon's current pool.
    pub fn ask(&self, problem: &Problem, setting: Setting<'_>) -> Result<Answer, Unanswered> {
        self.question.ask(problem, setting)
    }
}
