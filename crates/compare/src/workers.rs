//! Shares the threads of rayon's current pool among jobs that are parallel themselves.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::ThreadPoolBuilder;

use crate::error::Error;

/// The result of `job` for each of the `items`, in order. After an error no other job starts.
///
/// Each worker has a pool of its own. In a shared one, a thread that waits inside a job would take up
/// further jobs, hold the memory of them all, and could wait for a solution that it is itself finding.
pub fn map<I: Sync, T: Send>(
    items: &[I],
    job: impl Fn(&I) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let threads = rayon::current_num_threads();
    let workers = threads.min(items.len());
    let next = AtomicUsize::new(0);
    let take_jobs = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else {
                return Ok::<_, Error>(done);
            };
            done.push((
                index,
                job(item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?,
            ));
        }
    };
    let work = |worker: usize| {
        ThreadPoolBuilder::new()
            .num_threads((threads + worker) / workers)
            .build()?
            .install(take_jobs)
    };
    let parts = std::thread::scope(|scope| {
        let running: Vec<_> = (0..workers)
            .map(|worker| scope.spawn(move || work(worker)))
            .collect();
        let joined = running.into_iter().map(|worker| {
            worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        joined.collect::<Result<Vec<_>, Error>>()
    })?;
    let mut results: Vec<(usize, T)> = parts.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
