//! Reports progress to the caller, and checks for cancellation.

use std::sync::atomic::{AtomicBool, Ordering};

use surestep_answer::Stage;
use surestep_replay::{Replay, Replayed};
use surestep_sa::Schedule;

use crate::error::Error;

/// A callback that gets the current stage and the share of it that is done. Any thread may call it.
pub type Progress<'a> = dyn Fn(Stage, f64) + Sync + 'a;

#[derive(Clone, Copy, Default)]
pub struct Monitor<'a> {
    pub progress: Option<&'a Progress<'a>>,
    pub cancel: Option<&'a AtomicBool>,
}

impl Monitor<'_> {
    pub fn report(self, stage: Stage, share: f64) {
        self.progress.inspect(|progress| progress(stage, share));
    }

    pub fn is_cancelled(self) -> bool {
        self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub fn check(self) -> Result<(), Error> {
        match self.is_cancelled() {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }

    /// One pass of a replay under each schedule, unless the analysis is cancelled.
    pub fn replay(
        self,
        replay: &Replay<'_>,
        schedules: &[Schedule],
    ) -> Result<Vec<Replayed>, Error> {
        let passes = replay.run(schedules, &|| self.is_cancelled());
        self.check().map(|()| passes)
    }

    /// Announces a stage, unless the analysis is cancelled.
    pub fn begin(self, stage: Stage) -> Result<(), Error> {
        self.report(stage, 0.0);
        self.check()
    }
}
