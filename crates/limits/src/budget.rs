//! The work that is left, counted from sizes and never read off a clock.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use surestep_moments::limits::WORK_PER_SECOND;

use crate::Cause;

/// The bytes that an exact method may hold.
pub(crate) const MEMORY: f64 = 1.5e9;

/// The allowance of one limit, in multiply-adds.
pub(crate) struct Budget<'a> {
    total: f64,
    spent: Cell<f64>,
    cancel: Option<&'a AtomicBool>,
    progress: &'a dyn Fn(f64),
}

impl<'a> Budget<'a> {
    pub fn new(total: f64, cancel: Option<&'a AtomicBool>, progress: &'a dyn Fn(f64)) -> Self {
        progress(0.0);
        Self {
            total,
            spent: Cell::new(0.0),
            cancel,
            progress,
        }
    }

    pub fn spent(&self) -> f64 {
        self.spent.get()
    }

    /// The work that is left. After a cancellation there is none.
    pub fn left(&self) -> f64 {
        if self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return 0.0;
        }
        (self.total - self.spent()).max(0.0)
    }

    pub fn spend(&self, work: f64) {
        self.spent.set(self.spent() + work);
        (self.progress)((self.spent() / self.total).min(1.0));
    }

    /// Spends `work` if that much is left.
    pub fn try_spend(&self, work: f64) -> bool {
        let enough = work < self.left();
        if enough {
            self.spend(work);
        }
        enough
    }

    /// Checks that `work` fits in this `share` of what is left, and `bytes` in memory.
    pub fn afford(&self, share: f64, work: f64, bytes: f64) -> Result<(), Cause> {
        if bytes > MEMORY {
            Err(Cause::Memory(bytes))
        } else if work > share * self.left() {
            Err(Cause::Time(work / WORK_PER_SECOND))
        } else {
            Ok(())
        }
    }
}
