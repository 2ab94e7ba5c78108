//! Work on other threads, so that the caller's stays free to show progress and to hear Ctrl-C.

use std::any::Any;
use std::cell::Cell;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};
use surestep::answer::Stage;

use crate::failure::Failure;

const TICK: Duration = Duration::from_millis(100);

/// The latest stage and the share of it that is done, once a stage has begun.
pub type Status = Option<(Stage, f64)>;

/// What the work and its caller share.
#[derive(Default)]
pub struct Link {
    status: Mutex<Status>,
    /// Set once nobody waits for the result.
    pub cancel: AtomicBool,
}

impl Link {
    /// Says how far the work is.
    pub fn report(&self, stage: Stage, share: f64) {
        *self.status.lock().unwrap_or_else(PoisonError::into_inner) = Some((stage, share));
    }

    fn status(&self) -> Status {
        *self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Threads that serve one call at a time. In a shared pool, a thread that is solving a problem could
/// take up a second call on the same problem, and wait for itself.
struct Pool {
    threads: ThreadPool,
    size: Option<NonZeroUsize>,
    process: u32,
}

thread_local! {
    /// The pool of this thread's last call. Starting threads takes longer than a small analysis.
    static IDLE: Cell<Option<Pool>> = const { Cell::new(None) };
}

impl Pool {
    fn take(size: Option<NonZeroUsize>) -> Result<Self, Failure> {
        let process = std::process::id();
        match IDLE.take() {
            // A fork copies the pool without its threads, and perhaps with its locks held.
            Some(pool) if pool.process != process => std::mem::forget(pool),
            Some(pool) if pool.size == size => return Ok(pool),
            _ => {}
        }
        let threads = ThreadPoolBuilder::new()
            .num_threads(size.map_or(0, usize::from))
            .build()
            .map_err(|error| Failure::Other(format!("cannot start the threads: {error}")))?;
        Ok(Self {
            threads,
            size,
            process,
        })
    }
}

/// Runs `work` on so many `threads`, or on every core, and calls `tick` ten times a second meanwhile.
///
/// An error from `tick` cancels the work and comes back at once, even from a stage that cannot stop.
/// A panic in the work comes back as a [`Failure`].
pub fn run<T: Send + 'static, E: From<Failure>>(
    threads: Option<NonZeroUsize>,
    work: impl FnOnce(&Link) -> Result<T, Failure> + Send + 'static,
    mut tick: impl FnMut(Status) -> Result<(), E>,
) -> Result<T, E> {
    let pool = Pool::take(threads)?;
    let link = Arc::new(Link::default());
    let shared = link.clone();
    let (sender, receiver) = mpsc::channel();
    pool.threads.spawn(move || {
        let result = catch_unwind(AssertUnwindSafe(|| work(&shared)));
        // The caller has left if it was interrupted.
        let _ = sender.send(result.unwrap_or_else(|panic| Err(fault(&*panic))));
    });
    loop {
        match receiver.recv_timeout(TICK) {
            Ok(result) => {
                IDLE.set(Some(pool));
                return Ok(result?);
            }
            Err(RecvTimeoutError::Timeout) => {
                tick(link.status()).inspect_err(|_| link.cancel.store(true, Ordering::Relaxed))?;
            }
            Err(error) => return Err(Failure::Other(error.to_string()).into()),
        }
    }
}

fn fault(panic: &(dyn Any + Send)) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    Failure::Other(format!(
        "a fault in surestep: {}",
        text.unwrap_or("unknown")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_an_error_and_the_next_call_works() {
        let failed = run::<(), Failure>(None, |_| panic!("index 3"), |_| Ok(()));
        assert_eq!(
            failed.unwrap_err().to_string(),
            "a fault in surestep: index 3"
        );
        assert_eq!(run::<_, Failure>(None, |_| Ok(7), |_| Ok(())).unwrap(), 7);
    }

    #[test]
    fn an_interruption_does_not_wait_for_the_work() {
        let (release, released) = mpsc::channel();
        let (tell, told) = mpsc::channel();
        let work = move |link: &Link| {
            link.report(Stage::Search, 0.5);
            released.recv().unwrap();
            tell.send(link.cancel.load(Ordering::Relaxed)).unwrap();
            Ok(())
        };
        let interrupt = |status: Status| match status {
            Some((stage, share)) => Err(Failure::Other(format!("{stage} {share}"))),
            None => Ok(()),
        };
        let message = run(None, work, interrupt).unwrap_err().to_string();
        assert_eq!(message, "searching for the best step 0.5");
        release.send(()).unwrap();
        assert!(told.recv().unwrap());
    }
}
