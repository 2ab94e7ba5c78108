//! A progress bar on standard error, which appears only on a terminal and only for long work.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(800);
const TICK: Duration = Duration::from_millis(120);
const LENGTH: u64 = 10_000;

/// It clears itself when dropped.
pub struct Bar {
    bar: ProgressBar,
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Bar {
    pub fn new() -> Self {
        let bar = ProgressBar::hidden();
        let (stop, stopped) = mpsc::channel();
        let shown = bar.clone();
        let ticker = thread::spawn(move || {
            let waiting = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if waiting(PATIENCE) {
                shown.set_draw_target(ProgressDrawTarget::stderr());
                while waiting(TICK) {
                    shown.tick();
                }
            }
            shown.finish_and_clear();
        });
        Self {
            bar,
            ticker: Some((stop, ticker)),
        }
    }

    /// Shows a spinner until some share of the stage is done, and then a bar.
    pub fn show(&self, stage: &str, share: f64) {
        if self.bar.message() != stage {
            self.bar.unset_length();
            self.bar.reset();
            self.bar.set_message(stage.to_owned());
            self.style("{spinner} {msg}, {elapsed}");
        }
        if share > 0.0 && self.bar.length().is_none() {
            self.bar.set_length(LENGTH);
            self.style("{spinner} {msg} [{bar:20}] {percent}%, {eta} left");
        }
        self.bar.set_position((share * LENGTH as f64) as u64);
    }

    fn style(&self, template: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style.progress_chars("=> "));
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some((stop, ticker)) = self.ticker.take() {
            drop(stop);
            // A failure to draw must not cost the result.
            let _ = ticker.join();
        }
    }
}
