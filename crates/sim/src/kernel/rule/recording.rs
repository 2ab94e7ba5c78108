//! The paths of a resampled recording. They are those of plain LMS.

use std::ops::Range;

use surestep_draws::{Bootstrap, BootstrapPath};
use surestep_engine::{ChainData, Jump, Paths, Record, Runs, Table, VectorLayout};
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
            data: ChainData::new(chain.features(), source.imaginary_parts(), VectorLayout::Coordinates),
            windows: resampling.data(),
            skipped: source.skipped_windows(),
        })
    }
}

#[derive(Clone)]
struct Place {
    path: BootstrapPath,
    /// The window that would follow the last one without a jump.
    following: Option<usize>,
}

#[derive(Clone)]
pub(super) struct RecordingDraws<'a> {
    recording: &'a Recording<'a>,
    places: Vec<Place>,
    /// By path and by step.
    windows: Vec<[u32; Runs::MOST_PREPARED]>,
    jumps: Vec<Jump>,
}

impl<'a> RecordingDraws<'a> {
    pub(super) fn new(recording: &'a Recording<'a>, seed: u64, replicas: Range<usize>) -> Self {
        let start = |replica: usize| Place {
            path: recording.bootstrap.path(seed, replica),
            following: None,
        };
        Self {
            recording,
            windows: vec![[0; Runs::MOST_PREPARED]; replicas.len()],
            places: replicas.map(start).collect(),
            jumps: Vec::new(),
        }
    }
}

impl Paths for RecordingDraws<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        let skipped = self.recording.skipped;
        self.jumps.clear();
        for (path, (place, windows)) in self.places.iter_mut().zip(&mut self.windows).enumerate() {
            let mut step = 0;
            while step < most {
                for state in place.path.walk(most - step) {
                    let window = state + skipped * usize::from(state < skipped);
                    if place.following.replace(window + 1) != Some(window) {
                        self.jumps.push(Jump { step, path });
                    }
                    windows[step] = window as u32;
                    step += 1;
                }
            }
        }
        most
    }

    /// The past of a window is the windows before it, round the circle.
    #[inline(always)]
    fn record(&self, step: usize, path: usize, lag: usize) -> Record {
        let Recording { data, windows, .. } = self.recording;
        let window = self.windows[path][step] as usize;
        let earlier = window.checked_sub(lag).unwrap_or_else(|| (window + windows.len() - lag % windows.len()) % windows.len());
        data.record(&windows[earlier], false)
    }

    fn table(&self) -> Table<'_> {
        self.recording.data.table()
    }

    fn jumps(&self) -> &[Jump] {
        &self.jumps
    }
}

impl Draws for RecordingDraws<'_> {}
