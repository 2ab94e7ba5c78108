//! What the user can type.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use surestep_sa::Schedule;

use super::device::Hardware;
use super::study::Design;
use super::values;
use crate::analysis::Effort;
use crate::answer::{Iterate, Loss, Measure, Share};

/// Which step size is safe for TD learning, an LMS filter or any other linear stochastic
/// approximation on Markov data, and what error it gives.
#[derive(Debug, Parser)]
#[command(
    name = "surestep",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  surestep analyze --example frozen-lake    the best step, its error and the safe limit
  surestep init                             list the examples
  surestep init boyan                       copy one into ./boyan, to edit
  surestep analyze boyan/problem.toml --steps 1e6 --html report.html

Exit status: 0 with a result, even if no step is safe; 2 for bad input; 1 otherwise."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Use this many threads; the numbers do not depend on it [default: every core]
    #[arg(long, global = true, value_name = "N", value_parser = values::threads, display_order = 100)]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    #[command(flatten)]
    Question(Box<Question>),
    /// Join the shards of a simulation or a comparison into the numbers of the whole run
    #[command(after_help = "\
Example:
  surestep simulate --example boyan --shard 1/2 --output shard-1.json
  surestep simulate --example boyan --shard 2/2 --output shard-2.json
  surestep merge shard-1.json shard-2.json")]
    Merge {
        /// The results of `simulate --shard` or `compare --shard`, in any order
        #[arg(required = true, value_name = "SHARD")]
        shards: Vec<PathBuf>,
        #[command(flatten)]
        outputs: Outputs,
    },
    /// Copy an example into a folder, to edit; without a name, list the examples
    #[command(after_help = "\
No file is ever overwritten.

Examples:
  surestep init frozen-lake
  surestep init sunspots my-filter")]
    Init {
        /// The example
        name: Option<String>,
        /// Where to put it [default: a folder of the example's name]
        folder: Option<PathBuf>,
    },
    /// List the built-in algorithms; with a name, print one to paste into a problem file and edit
    #[command(after_help = "\
Examples:
  surestep rules
  surestep rules tdc >> baird/problem.toml")]
    Rules {
        /// The algorithm
        name: Option<String>,
    },
}

/// The commands that are about one problem.
#[derive(Debug, Subcommand)]
pub enum Question {
    /// The best step, its error and the limits of stability, on one screen
    #[command(after_help = "\
Examples:
  surestep analyze --example frozen-lake
  surestep analyze --example echo-room --html report.html
  surestep analyze --example boyan --step 0.2 --steps 1e6 --loss parameter")]
    Analyze {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        step: OneStep,
        #[command(flatten)]
        goal: Goal,
        #[command(flatten)]
        sampling: Sampling,
    },
    /// The steps at which stability is lost, with a certificate
    #[command(after_help = "\
With --step, the certificate is for the schedules that start at that step or below, and the error
bound that follows is given for --steps.

Examples:
  surestep limits --example frozen-lake
  surestep limits --example boyan --step 0.05 --steps 1e5")]
    Limits {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        step: OneStep,
    },
    /// The exact error of a step or a schedule
    #[command(after_help = "\
Examples:
  surestep predict --example frozen-lake --step 0.01 --steps 1e9
  surestep predict --example boyan --step '20/(n+100)' --csv curve.csv")]
    Predict {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        step: OneStep,
        #[command(flatten)]
        goal: Goal,
        #[command(flatten)]
        sampling: Sampling,
    },
    /// The best constant step and the best decreasing schedule
    #[command(after_help = "\
Examples:
  surestep tune --example frozen-lake --steps 1e4
  surestep tune --example boyan --loss parameter --iterate averaged
  surestep tune --example boyan --target 0.01")]
    Tune {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        goal: Goal,
        /// Also find the fewest steps with which a constant step reaches this error
        #[arg(long, value_name = "ERROR", value_parser = values::positive, allow_negative_numbers = true)]
        target: Option<f64>,
        #[command(flatten)]
        hardware: Hardware,
    },
    /// Monte Carlo runs of one or several steps, on shared paths
    #[command(after_help = "\
Examples:
  surestep simulate --example frozen-lake --step 0.01,0.02,0.04
  surestep simulate --example boyan --replicas 1e4 --shard 1/2 --output shard-1.json")]
    Simulate {
        #[command(flatten)]
        common: Common,
        /// Steps or schedules, separated by commas: 0.01,0.02,'10/(n+100)' [default: the problem's]
        #[arg(long, value_name = "STEP", value_parser = values::schedule, value_delimiter = ',',
              allow_hyphen_values = true)]
        step: Vec<Schedule>,
        #[command(flatten)]
        goal: Goal,
        #[command(flatten)]
        sampling: Sampling,
        /// Run only share I of N of the replicas, counted from 1, and give it as JSON for `merge`
        #[arg(long, value_name = "I/N", conflicts_with_all = ["html", "csv"])]
        shard: Option<Share>,
        #[command(flatten)]
        hardware: Hardware,
    },
    /// Rank algorithms and their parameters, each at its best step
    #[command(after_help = "\
A parameter varies only for the algorithms that have it.

Examples:
  surestep compare --example collision --algorithms td,tdc,etd --vary lambda=0,0.9 --vary eta=1,4
  surestep compare --example echo-room --vary taps=128,512 --html study.html")]
    Compare {
        #[command(flatten)]
        design: Design,
        #[command(flatten)]
        goal: Goal,
        #[command(flatten)]
        sampling: Sampling,
        #[command(flatten)]
        hardware: Hardware,
        #[command(flatten)]
        common: Common,
    },
    /// The assumptions and constants of Durmus, Moulines, Naumov, Samsonov and Wai (2021)
    #[command(after_help = "\
Examples:
  surestep bounds --example frozen-lake
  surestep bounds --example gaussian-td --moment 4 --printed")]
    Bounds {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        step: OneStep,
        /// The order p of the moment that is bounded
        #[arg(long, value_name = "P", default_value_t = 2.0, value_parser = values::moment,
              allow_negative_numbers = true)]
        moment: f64,
        /// Use the formulas as the paper prints them, without the corrections
        #[arg(long)]
        printed: bool,
        /// Keep the free parameters at their defaults, instead of searching for the largest step
        #[arg(long, alias = "no-optimize")]
        no_optimise: bool,
    },
}

#[derive(Debug, Args)]
pub struct Common {
    /// A problem file: TOML with a [td], [lsa] or [lms] table
    #[arg(value_name = "PROBLEM", required_unless_present = "example")]
    #[allow(rustdoc::broken_intra_doc_links)]
    pub file: Option<PathBuf>,
    /// A built-in problem instead of a file; `surestep init` lists them
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    pub example: Option<String>,
    /// The number of updates, such as 5000 or 1e6 [default: the problem's, all of a recording, or 10000]
    #[arg(long, value_name = "N", value_parser = values::count, allow_negative_numbers = true)]
    pub steps: Option<u64>,
    /// The seed of everything random [default: the problem's, or 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub seed: Option<u64>,
    /// How much work is allowed
    #[arg(long, value_enum, default_value_t = Effort::Normal)]
    pub effort: Effort,
    #[command(flatten)]
    pub outputs: Outputs,
}

#[derive(Debug, Args)]
pub struct OneStep {
    /// A step such as 0.1, or a schedule such as '10/(n+100)' or '2/(n+30)^0.75' [default: the problem's]
    #[arg(long, value_name = "STEP", value_parser = values::schedule, allow_hyphen_values = true)]
    pub step: Option<Schedule>,
}

#[derive(Debug, Args)]
pub struct Goal {
    /// What the error is of [default: prediction for TD and LMS, else parameter]
    #[arg(long)]
    pub loss: Option<Loss>,
    /// Whose error counts
    #[arg(long, value_enum, default_value_t = Iterate::Last)]
    pub iterate: Iterate,
    /// When the error is taken [default: mean to tune a recording, else final]
    #[arg(long, value_enum)]
    pub measure: Option<Measure>,
    /// Take the root of each run's error before any mean, as in RMSVE
    #[arg(long)]
    pub root: bool,
    /// A budget in episodes, in place of --steps
    #[arg(long, value_name = "N", value_parser = values::count, allow_negative_numbers = true, conflicts_with = "steps")]
    pub episodes: Option<u64>,
    /// Give a learning curve at so many evenly spaced times [default: 25, spaced by equal ratios]
    #[arg(long, value_name = "N", value_parser = values::size, allow_negative_numbers = true)]
    pub checkpoints: Option<usize>,
}

#[derive(Debug, Args)]
pub struct Sampling {
    /// The number of simulated runs [default: the problem's, or up to 1000 as time allows]
    #[arg(long, value_name = "N", value_parser = values::size, allow_negative_numbers = true)]
    pub replicas: Option<usize>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct Outputs {
    /// Give one JSON object instead of text
    #[arg(long)]
    pub json: bool,
    /// Show every note, and not only the two that matter most
    #[arg(long, short)]
    pub verbose: bool,
    /// Write the text or JSON to a file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also write a report with plots, as one page that needs no network
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Also write the curves as a table
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
}
