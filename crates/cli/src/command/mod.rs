//! The `surestep` command: arguments in, text and files out, and an exit status.

mod arguments;
mod bar;
mod device;
mod listings;
mod query;
mod question;
mod study;
mod values;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use clap::Parser;
use surestep_rule::BuiltIn;

use self::arguments::{Arguments, Command, Outputs, Question};
use self::bar::Bar;
pub use self::query::{Query, WrongOption};
pub use self::question::{Setting, Unanswered};
use crate::answer::{Answer, Stage};
use crate::output::{folder_of, write_through, write_whole};
use crate::problem::examples;
use crate::problem::{self, Problem};
use crate::render::{self, Verbosity};
use crate::{analysis, compare};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Problem(#[from] problem::Error),
    #[error(transparent)]
    Question(#[from] Unanswered),
    #[error(transparent)]
    Shards(#[from] analysis::Faults),
    #[error(transparent)]
    Rule(#[from] surestep_rule::Error),
    #[error("{}: {reason}", .path.display())]
    Destination { path: PathBuf, reason: &'static str },
    #[error("{place}: cannot be written: {source}")]
    Write { place: String, source: io::Error },
    #[error("cannot start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Problem(error) => error.is_bad_input(),
            Self::Question(error) => error.is_bad_input(),
            Self::Shards(_) | Self::Rule(_) | Self::Destination { .. } => true,
            Self::Write { .. } | Self::Threads(_) => false,
        }
    }
}

/// Runs the command on these `arguments`, of which the first is its name, and gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Arguments { command, threads } = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(message) => {
            // Help and the version come this way too.
            let _ = message.print();
            return if message.use_stderr() { 2 } else { 0 };
        }
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from));
    let pool = pool.build().map_err(Error::from);
    match pool.and_then(|pool| pool.install(|| run(command))) {
        Ok(()) => 0,
        Err(error) => {
            tell(&format!("error: {error}\n"));
            if error.is_bad_input() { 2 } else { 1 }
        }
    }
}

fn run(command: Command) -> Result<(), Error> {
    match command {
        Command::Question(question) => answer(&question),
        Command::Merge { shards, outputs } => {
            check(&outputs, &shards)?;
            let read = |path: &PathBuf| (path.display().to_string(), std::fs::read(path));
            deliver(&compare::merge(shards.iter().map(read))?, &outputs)
        }
        Command::Rules { name: None } => print(&listings::rules()),
        Command::Rules { name: Some(name) } => print(BuiltIn::named(&name)?.text()),
        Command::Init { name: None, .. } => print(&listings::examples()),
        Command::Init {
            name: Some(name),
            folder,
        } => {
            let example = examples::find(&name)?;
            let files = example.write_to(&folder.unwrap_or_else(|| example.name.into()))?;
            print(&listings::written(example, &files))
        }
    }
}

/// Loads the problem, asks the `question` of it, and delivers the answer.
fn answer(question: &Question) -> Result<(), Error> {
    let common = question.common();
    let outputs = &common.outputs;
    // A missing GPU is reported before any file is read.
    question.gpu()?;
    let bar = Bar::new();
    let progress = |stage: Stage, share: f64| bar.show(&stage.to_string(), share);
    bar.show("reading the problem", 0.0);
    let problem = match &common.file {
        Some(file) => Problem::load(file)?,
        None => Problem::example(common.example.as_deref().unwrap_or_default())?,
    };
    check(outputs, &problem.files)?;
    let setting = Setting {
        report: outputs.html.is_some() || outputs.csv.is_some(),
        progress: &progress,
        cancel: &AtomicBool::new(false),
    };
    let answer = question.ask(&problem, setting)?;
    drop(bar);
    deliver(&answer, outputs)
}

/// Refuses, before any long work, a destination that cannot be written or whose writing would lose data.
fn check(outputs: &Outputs, inputs: &[PathBuf]) -> Result<(), Error> {
    let resolve = |path: &Path| {
        let beside = || Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().ok().or_else(beside)
    };
    let inputs: Vec<PathBuf> = inputs.iter().filter_map(|path| resolve(path)).collect();
    let mut taken = Vec::new();
    for path in itertools::chain!(&outputs.output, &outputs.html, &outputs.csv) {
        let reason = match resolve(path) {
            None => "its folder does not exist",
            Some(file) if file.is_dir() => "this is a folder; name a file",
            Some(file) if inputs.contains(&file) => {
                "this is one of the inputs, and is never overwritten"
            }
            Some(file) if taken.contains(&file) => "this is named for two outputs",
            Some(file) => {
                taken.push(file);
                continue;
            }
        };
        let path = path.clone();
        return Err(Error::Destination { path, reason });
    }
    Ok(())
}

/// Writes all that can be written, so that one failure does not cost the rest of a long run.
fn deliver(answer: &Answer, outputs: &Outputs) -> Result<(), Error> {
    let save = |path: &PathBuf, contents: String| {
        write_whole(path, contents.as_bytes()).map_err(|source| Error::Write {
            place: path.display().to_string(),
            source,
        })
    };
    let page = outputs
        .html
        .iter()
        .try_for_each(|path| save(path, render::html(answer)));
    let table = outputs
        .csv
        .iter()
        .try_for_each(|path| save(path, render::csv(answer)));
    let result = if outputs.json || answer.is_shard() {
        answer.to_json()
    } else {
        let verbosity = if outputs.verbose {
            Verbosity::Full
        } else {
            Verbosity::Brief
        };
        tell(&render::notes(answer, verbosity));
        render::text(answer)
    };
    match &outputs.output {
        Some(path) => save(path, result),
        None => print(&result),
    }
    .and(page)
    .and(table)
}

/// Writes to standard output.
fn print(text: &str) -> Result<(), Error> {
    write_through(io::stdout(), text.as_bytes()).map_err(|source| Error::Write {
        place: "standard output".to_owned(),
        source,
    })
}

/// Writes to standard error, if anyone is listening.
fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
