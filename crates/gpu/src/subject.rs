//! A simulation as the GPU takes it: a rule in normal form, on a chain or on Gaussian signals.

use std::borrow::Cow;

use surestep_draws::Bootstrap;
use surestep_rule::{BuiltIn, Family, Input, Line, NormalForm, Operation, Program, Setting};
use surestep_sa::rule::RuleSource;
use surestep_sa::source::{Autoregression, RankOneChain, RankOneEdge, SignalModel};
use surestep_sa::{Curvature, FeatureLayout, FeatureTable, Source};
use surestep_sim::{Checked, Loss, Plan};

use crate::NotCovered;

/// The most terms of a rule. The compiler's time grows faster than their number.
const MOST_TERMS: usize = 2048;

/// The most entries of a table that is laid out anew, so that 32 bits count them.
const MOST_ENTRIES: usize = 1 << 28;

#[derive(Clone, Copy)]
pub(crate) enum Data<'a> {
    Chain(&'a RankOneChain),
    Signal(&'a SignalModel, &'a Autoregression),
}

pub(crate) struct Subject<'a> {
    pub(crate) simulation: &'a Checked<'a>,
    pub(crate) data: Data<'a>,
    /// `None` for plain TD and LMS, whose program is the built-in one.
    pub(crate) rule: Option<&'a RuleSource>,
    pub(crate) program: Cow<'a, Program>,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(simulation: &'a Checked<'a>) -> Result<Self, NotCovered> {
        let plan = &simulation.job().plan;
        let rule = plan.source.rule();
        let data = match plan.source.data() {
            Source::RankOne(chain) => Data::Chain(chain),
            Source::Signal(signal) if signal.desired().drift_variance > 0.0 => {
                return Err(NotCovered::Drift);
            }
            Source::Signal(signal) => {
                Data::Signal(signal, signal.autoregression().ok_or(NotCovered::Channel)?)
            }
            Source::Dense(_) => return Err(NotCovered::Matrices),
            Source::Custom(_) => return Err(NotCovered::OtherData),
        };
        let program = match rule {
            Some(rule) => Cow::Borrowed(rule.program()),
            None => {
                let setting = plain_setting(data, plan);
                Cow::Owned(BuiltIn::plain(setting.family()).rule().compile(&setting)?)
            }
        };
        let subject = Self {
            simulation,
            data,
            rule,
            program,
        };
        subject.check()?;
        Ok(subject)
    }

    fn check(&self) -> Result<(), NotCovered> {
        let nodes = self.form().nodes.iter();
        let terms = nodes.map(|node| node.operation.operands().len()).sum();
        if terms > MOST_TERMS {
            let limit = MOST_TERMS;
            return Err(NotCovered::LongRule { terms, limit });
        }
        match self.data {
            Data::Chain(chain) => {
                // A walk has a slot for each edge, and at most one for each state, each restart and the start.
                let kernel = self.is_walked().then(|| chain.chain().kernel());
                let others =
                    kernel.map_or(0, |kernel| kernel.states() + kernel.restarts().len() + 2);
                check_entries(chain.edge_count() + others)?;
                check_entries(stored_entries(chain.features()))?;
            }
            Data::Signal(..) if !self.is_filter() || self.program.setting().is_complex() => {
                return Err(NotCovered::OtherData);
            }
            Data::Signal(..) => {}
        }
        if let Some(Loss::Quadratic(loss)) = self.simulation.loss()
            && let Curvature::Rows { features, weights } = loss.curvature()
        {
            check_entries(weights.len().saturating_mul(longest_row(features)))?;
        }
        if self.plan().scores_output && !self.can_score() {
            return Err(NotCovered::OutputError);
        }
        Ok(())
    }

    fn can_score(&self) -> bool {
        let mut needed = self.form().needed_by(self.form().error).into_iter();
        let reads_alpha = needed.any(|node| {
            let read = self.form().nodes[node].operation.as_read();
            matches!(read, Some((Line::Input(Input::Alpha), _)))
        });
        // The processor averages a plain filter's error over the edges from its state.
        let is_known = match (self.data, self.rule) {
            (Data::Chain(chain), None) => chain.resampling().is_some() || states_fix_data(chain),
            _ => true,
        };
        self.is_filter() && is_known && !reads_alpha && !self.simulation.is_in_episodes()
    }

    pub(crate) fn form(&self) -> &NormalForm {
        self.program.normal_form()
    }

    pub(crate) fn plan(&self) -> &'a Plan<'a> {
        &self.simulation.job().plan
    }

    pub(crate) fn is_filter(&self) -> bool {
        self.program.setting().family() == Family::Filter
    }

    /// The windows of a filter's resampled recording, and their walk, which takes no table of edges.
    pub(crate) fn bootstrap(&self) -> Option<(&'a [RankOneEdge], Bootstrap)> {
        let Data::Chain(chain) = self.data else {
            return None;
        };
        let resampling = chain.resampling()?;
        // A rule takes any resampled recording for one circle.
        let is_whole = resampling.episodes() == 1 || self.rule.is_some();
        let is_circle = self.is_filter() && is_whole && !self.simulation.is_in_episodes();
        let windows = resampling.data();
        is_circle.then_some((windows, Bootstrap::new(windows.len(), resampling.jump()?)?))
    }

    /// Whether the data come from a chain's table of edges, so that a run has to remember their past.
    pub(crate) fn is_walked(&self) -> bool {
        matches!(self.data, Data::Chain(_)) && self.bootstrap().is_none()
    }

    /// Whether any step size changes.
    pub(crate) fn varies(&self) -> bool {
        let mut schedules = self.plan().schedules.iter();
        schedules.any(|schedule| schedule.as_constant().is_none())
    }

    /// The furthest that the rule reads the data back.
    pub(crate) fn data_lag(&self) -> usize {
        let lags = self
            .form()
            .nodes
            .iter()
            .map(|node| match node.operation.as_read() {
                Some((Line::Input(input), lag)) if input != Input::Alpha => lag,
                _ => 0,
            });
        lags.max().unwrap_or(0)
    }

    /// Whether some vector is multiplied by `i`, which mixes neighbouring coordinates.
    pub(crate) fn turns(&self) -> bool {
        let mut nodes = self.form().nodes.iter();
        nodes.any(|node| matches!(node.operation, Operation::Turned(_)))
    }
}

/// The setting in which the built-in rule makes the updates of the data.
fn plain_setting(data: Data<'_>, plan: &Plan<'_>) -> Setting {
    let chain = match data {
        Data::Chain(chain) => chain,
        Data::Signal(signal, _) => {
            return Setting::filter(signal.taps()).normalized(signal.epsilon());
        }
    };
    let dimension = chain.features().dimension();
    let trace = chain.trace();
    let is_weighted = data_of(chain).iter().any(|edge| edge.weight != 1.0);
    let is_regression =
        trace.is_none() && data_of(chain).iter().all(|edge| edge.next_row.is_none());
    let is_dense = matches!(chain.features().layout(), FeatureLayout::Dense { .. });
    if is_regression && (is_dense || plan.scores_output) {
        // The edges hold the factors of NLMS, so the value of `epsilon` is never read.
        return Setting::filter(dimension).normalized(is_weighted.then_some(0.0));
    }
    let setting = Setting::td(dimension, chain.discount()).on_policy(!is_weighted);
    match trace.is_none() {
        true => setting,
        false => (setting.lambda(trace.decay() / chain.discount())).trace_length(trace.length()),
    }
}

/// Every datum, without the tables of a resampling.
fn data_of(chain: &RankOneChain) -> &[RankOneEdge] {
    chain
        .resampling()
        .map_or_else(|| chain.edges(), |resampling| resampling.data())
}

fn states_fix_data(chain: &RankOneChain) -> bool {
    let kernel = chain.chain().kernel();
    let mut edges = kernel.edges().iter().zip(chain.edges());
    edges.all(|(edge, datum)| *datum == chain.edges()[kernel.edges_from(edge.from)[0] as usize])
}

pub(crate) fn check_entries(entries: usize) -> Result<(), NotCovered> {
    let limit = MOST_ENTRIES;
    match entries <= limit {
        true => Ok(()),
        false => Err(NotCovered::LargeTable { entries, limit }),
    }
}

fn stored_entries(features: &FeatureTable) -> usize {
    match features.layout() {
        FeatureLayout::OneHot => features.rows(),
        FeatureLayout::Dense { values, .. } | FeatureLayout::Sparse { values, .. } => values.len(),
    }
}

/// The most stored entries in a row.
pub(crate) fn longest_row(features: &FeatureTable) -> usize {
    match features.layout() {
        FeatureLayout::OneHot => 1,
        FeatureLayout::Dense { .. } => features.dimension(),
        FeatureLayout::Sparse { starts, .. } => {
            let lengths = starts.windows(2).map(|pair| pair[1] - pair[0]);
            lengths.max().unwrap_or(0)
        }
    }
}
