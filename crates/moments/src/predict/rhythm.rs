//! The period of the chain, and how long it takes to forget a near period.
//!
//! Leaps assume that the moments change smoothly with the number of steps. The chain's own
//! oscillations are what stands in the way.

use std::collections::VecDeque;

use surestep_markov::Target;
use surestep_sa::source::StartedChain;

use super::history::History;
use super::layout::Family;

/// The probe gives up after visiting this many edges.
const PROBE_WORK: f64 = 2e8;
/// The roughness at which the probe ends.
pub(super) const SMOOTH: f64 = 1e-7;
/// A hop is this share of the time so far. Plain decay then leaves no roughness above 1e-9.
const HOPS: u64 = 50;
const ORDER: usize = 8;

/// The cyclic classes of a chain, and the roughness of its law over time.
#[derive(Debug)]
pub(super) struct Rhythm {
    pub period: u64,
    /// The cyclic class of each recurrent state. A step leads to the next class.
    pub classes: Vec<Option<u64>>,
    /// Times, each with the largest roughness from then on.
    roughness: Vec<(u64, f64)>,
}

impl Rhythm {
    pub fn new(chain: &StartedChain) -> Self {
        let closed: Vec<usize> = (0..chain.kernel().states())
            .filter(|&x| chain.recurrent()[x])
            .collect();
        let period = chain.kernel().period(&closed) as u64;
        Self {
            period,
            classes: classes(chain, closed[0], period),
            roughness: probe(chain, period),
        }
    }

    /// The steps after which the law is this smooth, as seen once a period.
    pub fn settles_after(&self, roughness: f64) -> Option<u64> {
        self.roughness
            .iter()
            .find(|&&(_, found)| found <= roughness)
            .map(|&(time, _)| time)
    }

    /// The most cyclic classes that the chain can be in at one late time.
    pub fn phases(&self, chain: &StartedChain) -> u64 {
        let classes: Option<Vec<u64>> = chain
            .start()
            .states()
            .iter()
            .map(|&x| self.classes[x])
            .collect();
        classes.map_or(self.period, |mut classes| {
            classes.sort_unstable();
            classes.dedup();
            classes.len() as u64
        })
    }
}

fn classes(chain: &StartedChain, root: usize, period: u64) -> Vec<Option<u64>> {
    let kernel = chain.kernel();
    let (mut classes, mut drawn) = (
        vec![None; kernel.states()],
        vec![false; kernel.restarts().len()],
    );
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
                    queue.extend(
                        kernel.restarts()[restart]
                            .states()
                            .iter()
                            .map(|&to| (to, next)),
                    );
                }
                Target::Restart(_) => {}
            }
        }
    }
    classes
}

/// Runs the chain alone, and measures how far its law lies from the polynomial through its past.
fn probe(chain: &StartedChain, period: u64) -> Vec<(u64, f64)> {
    let kernel = chain.kernel();
    // The updates set off oscillations that a stationary start would hide, so the probe's start is
    // half the chain's own and half a single state.
    let mut law = vec![0.0; kernel.states()];
    chain
        .start()
        .iter()
        .for_each(|(state, share)| law[state] = 0.5 * share);
    law[chain.start().states()[0]] += 0.5;
    let longest = (PROBE_WORK / (kernel.edges().len() + 2 * kernel.states() + 30) as f64) as u64;
    let (mut history, mut found, mut time) = (History::new(ORDER), Vec::new(), 0);
    while time < longest {
        let hop = period * (1 + time / (HOPS * period));
        (0..hop).for_each(|_| law = kernel.advance(&law));
        time += hop;
        if history.is_full() {
            let miss: f64 = history
                .at(time)
                .iter()
                .zip(&law)
                .map(|(a, b)| (a - b).abs())
                .sum();
            // A periodic chain has no phase until it has left its transient states.
            let outside = law
                .iter()
                .zip(chain.recurrent())
                .filter(|&(_, &inside)| period > 1 && !inside);
            found.push((
                time,
                miss + outside.map(|(share, _)| 1e6 * share).sum::<f64>(),
            ));
        }
        if found.len() >= ORDER
            && found[found.len() - ORDER..]
                .iter()
                .all(|&(_, miss)| miss <= SMOOTH)
        {
            break;
        }
        let mut family = Family::zeros(law.len());
        family.copy_from_slice(&law);
        history.push(time, family);
    }
    let mut worst = 0.0f64;
    for (_, miss) in found.iter_mut().rev() {
        worst = worst.max(*miss);
        *miss = worst;
    }
    found.truncate(found.len().saturating_sub(ORDER - 1));
    found
}
