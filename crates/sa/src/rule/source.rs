//! A rule with its data.

use std::ops::Range;
use std::sync::Arc;

use surestep_markov::Rng;
use surestep_rule::{Family, Input, Machine, Program, Rule, Setting};

use super::datum::Datum;
use super::{RuleSource, Unsupported};
use crate::check::{check_finite, check_size};
use crate::source::{Path, RankOneChain, Resampling, Sampler};
use crate::{Error, Source, TraceRule, Update};

impl RuleSource {
    /// The source on which `rule` learns from the observations of `data`.
    ///
    /// `data` is the source of plain TD or LMS in the same `setting`. Where the rule is that
    /// algorithm, the result is `data` itself, which has the tuned kernels and the proofs.
    pub fn apply(data: &Source, rule: &Rule, setting: Setting) -> Result<Source, Error> {
        let setting = match data {
            Source::RankOne(chain) if setting.family() == Family::Td => {
                setting.on_policy(chain.edges().iter().all(|edge| edge.weight == 1.0))
            }
            _ => setting,
        };
        // LMS on complex samples is a rule itself, which the new one replaces.
        if let Some(old) = data.rule().filter(|old| old.program.setting().is_complex()) {
            let imaginary = old.imaginary.clone();
            let source = Self::new(old.data.clone(), rule.compile(&setting)?)?;
            return Ok(Self {
                imaginary,
                ..source
            }
            .into());
        }
        if rule.is_plain(&setting)? && has_same_trace(data, &setting) {
            return Ok(data.clone());
        }
        Ok(Self::new(data.clone(), rule.compile(&setting)?)?.into())
    }

    /// Runs `program` on the observations of `data`, even if it is plain TD or LMS.
    pub fn new(data: Source, program: Program) -> Result<Self, Error> {
        if matches!(data, Source::Dense(_)) || data.rule().is_some() {
            return Err(Unsupported::NoObservations.into());
        }
        check_size(
            "the rule's number of weights",
            program.dimension(),
            data.dimension(),
        )?;
        Self::check(&program)?;
        let drifts =
            matches!(&data, Source::Signal(signal) if signal.desired().drift_variance > 0.0);
        if drifts && !program.has_plain_error() {
            return Err(Unsupported::DriftThroughPath.into());
        }
        if let Source::Custom(_) = data {
            let rng = &mut surestep_markov::stream(0, 0);
            observed(&mut *data.path(rng), rng).ok_or(Unsupported::NoObservations)?;
        }
        let mut source = Self {
            data,
            program: Arc::new(program),
            imaginary: None,
            skipped: 0,
        };
        let [inputs, desired] =
            [Input::Features, Input::Reward].map(|input| source.program.depth(input).unwrap_or(0));
        if inputs > desired
            && source
                .windows()
                .is_some_and(|windows| windows >= 2 * inputs)
        {
            source.skipped = inputs;
        }
        Ok(source)
    }

    /// Refuses a program that could be run, but has no rest point to judge it by.
    pub fn check(program: &Program) -> Result<(), Unsupported> {
        let variables = program.variables();
        if !variables[0].is_slow {
            return Err(Unsupported::ThetaNotSlow);
        }
        if let Some(memory) = variables
            .iter()
            .find(|kept| kept.is_slow && !kept.is_learned)
        {
            return Err(Unsupported::SlowMemory(memory.name.clone()));
        }
        let mut read = program.read_by_error().into_iter();
        match read.find(|&index| index > 0 && variables[index].is_learned) {
            Some(index) => Err(Unsupported::ErrorReadsLearned(
                variables[index].name.clone(),
            )),
            None => Ok(()),
        }
    }

    /// The same rule on other data of the same kind, such as a resample.
    pub fn with_data(&self, data: Source) -> Result<Self, Error> {
        let source = Self::new(data.data().clone(), Program::clone(&self.program))?;
        match &self.imaginary {
            Some(parts) => source.with_imaginary_parts(parts.clone()),
            None => Ok(source),
        }
    }

    /// Makes the desired outputs of a recording complex, with an imaginary part for each row of its windows.
    pub fn with_imaginary_parts(self, imaginary: Arc<[f64]>) -> Result<Self, Error> {
        let rows = self.recording().map_or(0, |chain| chain.features().rows());
        check_size("the number of imaginary parts", imaginary.len(), rows)?;
        check_finite("a desired output", &*imaginary)?;
        Ok(Self {
            imaginary: Some(imaginary),
            ..self
        })
    }

    /// The source of the observations.
    pub fn data(&self) -> &Source {
        &self.data
    }

    /// The rule.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Whether the rule has an output error.
    pub fn is_filter(&self) -> bool {
        self.program.setting().family() == Family::Filter
    }

    /// The data, if they come from a finite chain.
    pub fn chain(&self) -> Option<&RankOneChain> {
        match &self.data {
            Source::RankOne(chain) => Some(chain),
            _ => None,
        }
    }

    /// The data, if they are a resampled recording.
    pub fn recording(&self) -> Option<&RankOneChain> {
        let is_bootstrap = |own: &Resampling| own.episodes() == 1 && own.jump().is_some();
        self.chain()
            .filter(|chain| self.is_filter() && chain.resampling().is_some_and(is_bootstrap))
    }

    /// The number of a recording's windows.
    pub fn windows(&self) -> Option<usize> {
        Some(self.recording()?.resampling()?.data().len())
    }

    /// How many of a recording's first windows are not resampled. The next as many stand in for them.
    pub fn skipped_windows(&self) -> usize {
        self.skipped
    }

    /// By row of the features, the imaginary part of a complex desired output.
    pub fn imaginary_parts(&self) -> Option<&[f64]> {
        self.imaginary.as_deref()
    }

    /// On a recording, writes the data before this window as the machine's past. The recording is
    /// taken to be a circle, as it is when it is resampled.
    pub fn recall<const L: usize>(
        &self,
        window: usize,
        machine: &mut Machine<L>,
        lanes: Range<usize>,
    ) {
        let Some(chain) = self.recording() else {
            return;
        };
        let windows = chain.chain().kernel().states();
        let window = window + self.skipped * usize::from(window < self.skipped);
        for lag in 1..=self.program.lag() {
            let earlier = (window + windows - lag % windows) % windows;
            self.at_window(chain, earlier)
                .write(&self.program, machine, lag, lanes.clone());
        }
    }

    /// The datum of a window of the [recording](Self::recording).
    #[inline(always)]
    pub fn at_window<'a>(&self, chain: &'a RankOneChain, window: usize) -> Datum<'a> {
        self.recorded(chain, chain.chain().kernel().edges_from(window)[0] as usize)
    }

    /// The datum on an edge of the [chain](Self::chain).
    #[inline(always)]
    pub fn on_edge<'a>(&self, chain: &'a RankOneChain, edge: usize) -> Datum<'a> {
        if self.skipped > 0 {
            let window = chain.chain().kernel().edges()[edge].from;
            if window < self.skipped {
                return self.at_window(chain, window + self.skipped);
            }
        }
        self.recorded(chain, edge)
    }

    /// How many states of a resampled recording have this window.
    pub fn copies_of(&self, window: usize) -> f64 {
        match window.checked_div(self.skipped) {
            Some(0) => 0.0,
            Some(1) => 2.0,
            _ => 1.0,
        }
    }

    #[inline(always)]
    fn recorded<'a>(&self, chain: &'a RankOneChain, edge: usize) -> Datum<'a> {
        Datum {
            observation: chain.observation(edge),
            imaginary: match &self.imaginary {
                Some(parts) => parts[chain.edges()[edge].row as usize],
                None => 0.0,
            },
        }
    }

    /// A number of steps that is at the same point of the pattern of `every` as `steps`, and by which
    /// the rule's past is full.
    pub fn with_full_past(&self, steps: u64) -> u64 {
        steps + (self.program.lag() as u64).next_multiple_of(self.program.period())
    }

    /// Gives the next step this size in each lane.
    #[inline(always)]
    pub fn set_step<const L: usize>(machine: &mut Machine<L>, sizes: [f64; L]) {
        machine.line_mut(Input::Alpha, 0)[0] = sizes;
    }
}

/// Whether the updates of `data` are those of plain TD in this setting, as far as the data show.
fn has_same_trace(data: &Source, setting: &Setting) -> bool {
    let Source::RankOne(chain) = data else {
        return true;
    };
    let (lambda, length) = setting.trace();
    let own = chain.trace();
    let has_trace = |trace: TraceRule| {
        trace.length() == own.length() && (trace.decay() - own.decay()).abs() <= f64::EPSILON
    };
    chain.discount() == setting.discount()
        && TraceRule::new(lambda * setting.discount(), length).is_ok_and(has_trace)
}

/// Moves a path, and returns the datum of the step unless its updates are matrices.
pub fn observed<'a>(path: &'a mut dyn Path, rng: &mut Rng) -> Option<Datum<'a>> {
    match path.advance_complex(rng) {
        (Update::RankOne { observation, .. }, imaginary) => Some(Datum {
            observation,
            imaginary,
        }),
        (Update::Dense { .. }, _) => None,
    }
}

impl Sampler for RuleSource {
    fn dimension(&self) -> usize {
        self.data.dimension()
    }

    fn path(self: Arc<Self>, rng: &mut Rng) -> Box<dyn Path> {
        self.data.path(rng)
    }

    fn rule(&self) -> Option<&RuleSource> {
        Some(self)
    }
}

impl From<RuleSource> for Source {
    fn from(source: RuleSource) -> Self {
        Source::Custom(Arc::new(source))
    }
}
