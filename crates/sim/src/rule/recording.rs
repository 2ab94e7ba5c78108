//! The paths of a resampled recording. They are those of plain LMS.

use std::ops::Range;

use surestep_draws::{Bootstrap, BootstrapPath};
use surestep_engine::{
    Catalogue, ChainData, CompiledRule, Jump, Listed, Paths, Record, Runs, Table, VectorLayout,
};
use surestep_sa::rule::RuleSource;
use surestep_sa::source::RankOneEdge;

use super::draws::Draws;

pub(super) struct Recording<'a> {
    data: ChainData<'a>,
    windows: &'a [RankOneEdge],
    bootstrap: Bootstrap,
    skipped: usize,
    /// By window, if the rule does not look back. A jump would change the past of a listed window.
    catalogue: Option<Catalogue>,
}

impl<'a> Recording<'a> {
    pub(super) fn new(source: &'a RuleSource, engine: &CompiledRule) -> Option<Self> {
        let chain = source.recording()?;
        let resampling = chain.resampling()?;
        let data = ChainData::new(
            chain.features(),
            source.imaginary_parts(),
            VectorLayout::Coordinates,
        );
        let records = resampling
            .data()
            .iter()
            .map(|window| data.record(window, false));
        Some(Self {
            catalogue: (source.program().lag() == 0)
                .then(|| engine.catalogue(data.table(), records)),
            bootstrap: Bootstrap::new(resampling.data().len(), resampling.jump()?)?,
            data,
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
    /// By step and by path.
    windows: Vec<u32>,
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
            windows: vec![0; (Runs::MOST_PREPARED + Listed::LOOKAHEAD) * replicas.len()],
            places: replicas.map(start).collect(),
            jumps: Vec::new(),
        }
    }
}

impl Paths for RecordingDraws<'_> {
    fn prepare(&mut self, most: usize) -> usize {
        let skipped = self.recording.skipped;
        self.jumps.clear();
        let paths = self.places.len();
        for (path, place) in self.places.iter_mut().enumerate() {
            let mut step = 0;
            while step < most {
                // The skipped windows stand for those after them, so a walk ends where they do.
                let (shift, room) = match skipped.saturating_sub(place.path.state()) {
                    0 => (0, most),
                    left => (skipped, left),
                };
                let states = place.path.walk(room.min(most - step));
                if place.following.replace(states.end + shift) != Some(states.start + shift) {
                    self.jumps.push(Jump { step, path });
                }
                for state in states {
                    self.windows[step * paths + path] = (state + shift) as u32;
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
        let window = self.windows[step * self.places.len() + path] as usize;
        let earlier = window
            .checked_sub(lag)
            .unwrap_or_else(|| (window + windows.len() - lag % windows.len()) % windows.len());
        data.record(&windows[earlier], false)
    }

    fn table(&self) -> Table<'_> {
        self.recording.data.table()
    }

    fn listed(&self) -> Option<Listed<'_>> {
        Some(Listed {
            catalogue: self.recording.catalogue.as_ref()?,
            indices: &self.windows,
            past: 0,
        })
    }

    fn jumps(&self) -> &[Jump] {
        &self.jumps
    }
}

impl Draws for RecordingDraws<'_> {}
