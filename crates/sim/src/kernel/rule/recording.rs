//! The paths of a resampled recording. They are those of plain LMS.

use std::ops::Range;

use surestep_draws::{Bootstrap, BootstrapPath};
use surestep_engine::{ChainData, Paths, Record, Table};
use surestep_sa::rule::RuleSource;
use surestep_sa::source::RankOneEdge;

use super::draws::Draws;

pub(super) struct Recording<'a> {
    data: ChainData<'a>,
    windows: &'a [RankOneEdge],
    bootstrap: Bootstrap,
    skipped: usize,
}

impl<'a> Recording<'a> {
    pub(super) fn new(source: &'a RuleSource) -> Option<Self> {
        let chain = source.recording()?;
        let resampling = chain.resampling()?;
        Some(Self {
            bootstrap: Bootstrap::new(resampling.data().len(), resampling.jump()?)?,
            data: ChainData::new(source, chain),
            windows: resampling.data(),
            skipped: source.skipped_windows(),
        })
    }
}

#[derive(Clone)]
struct Place {
    path: BootstrapPath,
    /// The states that are known to come next, one after another.
    ahead: Range<usize>,
    /// The present step's window, and whether the step ends in a jump.
    window: usize,
    jumps: bool,
}

#[derive(Clone)]
pub(super) struct RecordingDraws<'a> {
    recording: &'a Recording<'a>,
    places: Vec<Place>,
    jumped: Vec<usize>,
}

impl<'a> RecordingDraws<'a> {
    pub(super) fn new(recording: &'a Recording<'a>, seed: u64, replicas: Range<usize>) -> Self {
        let start = |replica: usize| Place {
            path: recording.bootstrap.path(seed, replica),
            ahead: 0..0,
            window: 0,
            jumps: true,
        };
        Self {
            recording,
            places: replicas.map(start).collect(),
            jumped: Vec::new(),
        }
    }
}

impl Paths for RecordingDraws<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        most
    }

    #[inline]
    fn step(&mut self) {
        let skipped = self.recording.skipped;
        self.jumped.clear();
        for (index, place) in self.places.iter_mut().enumerate() {
            if place.ahead.is_empty() {
                place.ahead = place.path.walk(64);
            }
            let state = place.ahead.start;
            let window = state + skipped * usize::from(state < skipped);
            if place.jumps || window != place.window + 1 {
                self.jumped.push(index);
            }
            place.ahead.start += 1;
            place.window = window;
            place.jumps = place.ahead.is_empty() && place.path.has_jumped();
        }
    }

    /// The past of a window is the windows before it, round the circle.
    #[inline(always)]
    fn records(&self, lag: usize) -> impl Fn(usize) -> Record {
        let Recording { data, windows, .. } = self.recording;
        let back = if lag < windows.len() {
            lag
        } else {
            lag % windows.len()
        };
        move |path| {
            let place = &self.places[path];
            let window = place.window.checked_sub(back);
            let window = window.unwrap_or_else(|| place.window + windows.len() - back);
            // A window that stands in for a skipped one goes on.
            let is_own = place.window + 1 == place.ahead.start;
            data.record(&windows[window], lag == 0 && place.jumps && is_own)
        }
    }

    fn jumped(&self) -> &[usize] {
        &self.jumped
    }

    fn table(&self) -> Table<'_> {
        self.recording.data.table()
    }
}

impl Draws for RecordingDraws<'_> {}
