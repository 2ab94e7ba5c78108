//! Shares the threads of rayon's current pool among jobs that are parallel themselves.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use rayon::ThreadPoolBuilder;

use crate::error::Error;

/// The result of `job` for each of the `items`, in order. After an error no other job starts.
///
/// Each worker has a pool of its own. In a shared one, a thread that waits inside a job would take up
/// further jobs, hold the memory of them all, and could wait for a solution that it is itself finding.
pub fn map<I: Sync, T: Send + Sync>(
    items: &[I],
    job: impl Fn(&I) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let threads = rayon::current_num_threads();
    let workers = threads.min(items.len());
    let pool = |worker| ThreadPoolBuilder::new().num_threads((threads + worker) / workers);
    let pools: Vec<_> = (0..workers).map(|one| pool(one).build()).try_collect()?;
    let results = items.iter().map(|_| OnceLock::new()).collect_vec();
    let next = AtomicUsize::new(0);
    let take_jobs = || loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let Some(item) = items.get(index) else { return };
        if results[index].get_or_init(|| job(item)).is_err() {
            next.store(items.len(), Ordering::Relaxed);
        }
    };
    std::thread::scope(|scope| {
        for pool in &pools {
            scope.spawn(|| pool.install(take_jobs));
        }
    });
    let finished = results.into_iter().filter_map(OnceLock::into_inner);
    finished.collect()
}
