//! The period of the chain, and how long it takes to forget a near period.
//!
//! Leaps assume that the moments change smoothly with the number of steps. That fails while the
//! chain's own law oscillates.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Mutex, PoisonError};

use surestep_markov::{Target, total_variation};
use surestep_sa::source::StartedChain;
use surestep_simd::Aligned;

use crate::history::History;

/// The probe gives up after visiting this many edges.
const PROBE_WORK: f64 = 2e8;
/// The roughness at which the probe ends.
pub(crate) const SMOOTH: f64 = 1e-7;
/// A hop is this share of the time so far. Plain decay then leaves no roughness above 1e-9.
const HOPS: u64 = 50;
const ORDER: usize = 8;

/// The cyclic classes of a chain, and the roughness of its law over time.
#[derive(Debug)]
pub(crate) struct Periodicity<'m> {
    chain: &'m StartedChain,
    pub period: u64,
    /// The cyclic class of each recurrent state. A step leads to the next class.
    classes: Vec<Option<u64>>,
    /// It runs only as far as has been asked for.
    probe: Mutex<Probe>,
}

/// The paths of a periodic chain that are in one cyclic class at multiples of the period.
#[derive(Clone, Copy)]
pub(crate) struct Phase<'a> {
    periodicity: &'a Periodicity<'a>,
    class: u64,
}

impl Phase<'_> {
    pub fn occupies(&self, state: usize, time: u64) -> bool {
        self.periodicity.classes[state] == Some((self.class + time) % self.periodicity.period)
    }
}

impl<'m> Periodicity<'m> {
    pub fn new(chain: &'m StartedChain) -> Self {
        let closed: Vec<usize> = (0..chain.kernel().states())
            .filter(|&x| chain.recurrent()[x])
            .collect();
        let period = chain.kernel().period(&closed) as u64;
        Self {
            chain,
            period,
            classes: classes(chain, closed[0], period),
            probe: Mutex::new(Probe::new(chain)),
        }
    }

    /// The steps after which the law stays this smooth up to `horizon`, as seen once a period.
    pub fn settles_after(&self, roughness: f64, horizon: u64) -> Option<u64> {
        let mut probe = self.probe.lock().unwrap_or_else(PoisonError::into_inner);
        probe.run_to(self.chain, self.period, horizon);
        let known = &probe.roughness;
        let seen = &known[..known.partition_point(|&(time, _)| time <= horizon)];
        let is_smooth = |&&(_, found): &&(u64, f64)| found <= roughness;
        let smooth = seen.iter().rev().take_while(is_smooth).count();
        (smooth >= ORDER).then(|| seen[seen.len() - smooth].0)
    }

    pub fn all_phases(&self) -> impl Iterator<Item = Phase<'_>> {
        (0..self.period).map(|class| Phase {
            periodicity: self,
            class,
        })
    }

    /// The most cyclic classes that the chain can be in at one late time.
    pub fn phases(&self) -> u64 {
        let starts = self.chain.start().states().iter();
        let classes: Option<BTreeSet<u64>> = starts.map(|&x| self.classes[x]).collect();
        classes.map_or(self.period, |classes| classes.len() as u64)
    }
}

fn classes(chain: &StartedChain, root: usize, period: u64) -> Vec<Option<u64>> {
    let kernel = chain.kernel();
    let mut classes = vec![None; kernel.states()];
    let mut drawn = vec![false; kernel.restarts().len()];
    let mut queue = VecDeque::from([(root, 0)]);
    while let Some((state, class)) = queue.pop_front() {
        if classes[state].is_some() {
            continue;
        }
        classes[state] = Some(class);
        let next = (class + 1) % period;
        for &edge in kernel.edges_from(state) {
            match kernel.edges()[edge as usize].to {
                Target::State(to) => queue.push_back((to, next)),
                Target::Restart(restart) if !std::mem::replace(&mut drawn[restart], true) => {
                    let targets = kernel.restarts()[restart].states();
                    queue.extend(targets.iter().map(|&to| (to, next)));
                }
                Target::Restart(_) => {}
            }
        }
    }
    classes
}

/// Runs the chain alone, and measures how far its law lies from the polynomial through its past.
#[derive(Debug)]
struct Probe {
    time: u64,
    hops: u64,
    law: Vec<f64>,
    history: History,
    /// Times, each with that distance.
    roughness: Vec<(u64, f64)>,
}

impl Probe {
    /// The updates set off oscillations that a stationary start would hide, so the probe's start is
    /// half the chain's own and half a single state.
    fn new(chain: &StartedChain) -> Self {
        let mut law = vec![0.0; chain.kernel().states()];
        for (state, share) in chain.start().iter() {
            law[state] = 0.5 * share;
        }
        law[chain.start().states()[0]] += 0.5;
        Self {
            time: 0,
            hops: 0,
            law,
            history: History::new(ORDER),
            roughness: Vec::new(),
        }
    }

    fn is_smooth(&self) -> bool {
        let last = self.roughness.last_chunk::<ORDER>();
        last.is_some_and(|last| last.iter().all(|&(_, miss)| miss <= SMOOTH))
    }

    fn run_to(&mut self, chain: &StartedChain, period: u64, horizon: u64) {
        let kernel = chain.kernel();
        let longest =
            (PROBE_WORK / (kernel.edges().len() + 2 * kernel.states() + 30) as f64) as u64;
        while self.time < longest.min(horizon) && !self.is_smooth() {
            // Every other hop is longer, since equal hops could always meet an oscillation at the
            // same phase.
            self.hops += 1;
            let hop = period * (1 + self.hops % 2 + self.time / (HOPS * period));
            (0..hop).for_each(|_| self.law = kernel.advance(&self.law));
            self.time += hop;
            if self.history.is_full() {
                let miss = 2.0 * total_variation(&self.history.at(self.time), &self.law);
                // A periodic chain has no phase until it has left its transient states.
                let shares = self.law.iter().zip(chain.recurrent());
                let outside: f64 = shares
                    .filter(|&(_, &inside)| period > 1 && !inside)
                    .map(|(share, _)| share)
                    .sum();
                self.roughness.push((self.time, miss + 1e6 * outside));
            }
            self.history.push(self.time, Aligned::from_slice(&self.law));
        }
    }
}
