//! The exact check of a user's own `V` on a finite chain.

use surestep_simd::{Lanes, Real};

use super::sampled::checked;
use crate::{Certificate, Distribution, Doeblin, Drift, Error, FiniteChain, LogNumber, Target};

/// The relative rounding error allowed in `ln PV`.
const ROUNDING: f64 = 1e-13;
/// The edges whose exponentials are taken together.
const BLOCK: usize = 512;

impl FiniteChain {
    /// `ln PV` at every state, for `V = exp(w)`.
    fn ln_next(&self, w: &[f64]) -> Result<Vec<f64>, Error> {
        self.check_length(w.len())?;
        w.iter().try_for_each(|&w| checked(w).map(drop))?;
        let mean = |node, after_restarts: &[f64]| {
            let value = |next: usize| {
                w.get(next)
                    .copied()
                    .unwrap_or_else(|| after_restarts[next - w.len()])
            };
            let terms = self
                .successors(node)
                .map(|(next, p)| LogNumber::from_ln(value(next)) * p);
            terms.sum::<LogNumber>().ln()
        };
        let after_restarts: Vec<f64> = (self.states()..self.nodes())
            .map(|node| mean(node, &[]))
            .collect();
        // `PV/V` nearly always lies within `f64`, and is then summed without logarithms.
        let mut ratios = vec![0.0; self.states()];
        let mut terms = [0.0; BLOCK];
        for edges in self.edges().chunks(BLOCK) {
            for (term, edge) in terms.iter_mut().zip(edges) {
                *term = match edge.to {
                    Target::State(state) => w[state],
                    Target::Restart(restart) => after_restarts[restart],
                } - w[edge.from];
            }
            Lanes::apply(
                &mut terms[..edges.len()],
                #[inline(always)]
                |term| term.exp(),
            );
            // A state's edges usually adjoin, and their sum then need not pass through memory.
            let mut from = edges[0].from;
            let mut sum = 0.0;
            for (term, edge) in terms.iter().zip(edges) {
                if edge.from != from {
                    ratios[from] += sum;
                    from = edge.from;
                    sum = 0.0;
                }
                sum += edge.probability * term;
            }
            ratios[from] += sum;
        }
        Lanes::apply(
            &mut ratios,
            #[inline(always)]
            |ratio| ratio.ln(),
        );
        for (state, (next, own)) in ratios.iter_mut().zip(w).enumerate() {
            *next = if next.abs() < 600.0 {
                *next + own
            } else {
                mean(state, &after_restarts)
            };
        }
        Ok(ratios)
    }

    /// The best constants of (4) for `V = exp(w)` and `δ = exponent`: the largest `c` and the least `b`.
    ///
    /// `R0` is `level`, or else the least level beyond which `PV < V`. Where no state lies beyond it,
    /// any `c` will do, and 0.9 is returned.
    ///
    /// # Errors
    /// [`Error::DriftFails`] at the worst state beyond `level` with `PV ≥ V`, or `w` is
    /// not at least 1 at every state.
    pub fn best_drift(&self, w: &[f64], exponent: f64, level: Option<f64>) -> Result<Drift, Error> {
        let next = self.ln_next(w)?;
        let descends = |state: usize| next[state] < w[state] * (1.0 - ROUNDING);
        let stalled = (0..self.states()).filter(|&state| !descends(state));
        let level = level.unwrap_or_else(|| stalled.map(|state| w[state]).fold(1.0, f64::max));
        let mut bound = 1.0_f64;
        let mut least = f64::INFINITY;
        let mut worst = None;
        let mut scales = [0.0; BLOCK];
        for (block, (w, next)) in w.chunks(BLOCK).zip(next.chunks(BLOCK)).enumerate() {
            let scales = &mut scales[..w.len()];
            scales.copy_from_slice(w);
            if exponent != 1.0 {
                Lanes::apply(
                    scales,
                    #[inline(always)]
                    |w| w.abs_pow(exponent),
                );
            }
            for (index, ((&w, &next), scale)) in w.iter().zip(next).zip(&*scales).enumerate() {
                if w <= level {
                    bound = bound.max(next);
                } else if (w - next) / scale < least {
                    least = (w - next) / scale;
                    worst = Some(block * BLOCK + index);
                }
            }
        }
        let rate = match worst {
            Some(state) if descends(state) => least,
            Some(state) => {
                return Err(Error::DriftFails {
                    state,
                    excess: (next[state] - w[state]).max(0.0),
                });
            }
            None => 0.9,
        };
        Ok(Drift::new(
            rate,
            LogNumber::from_ln(bound),
            exponent,
            level,
        )?)
    }

    /// Checks (4) for `V = exp(w)` at every state, and completes the certificate with [`Doeblin`]'s
    /// minorisation of the whole chain.
    ///
    /// # Errors
    /// [`Error::DriftFails`] at the worst state, or as [`Doeblin::new`].
    pub fn certify(&self, w: &[f64], drift: Drift) -> Result<Certificate<usize>, Error> {
        let next = self.ln_next(w)?;
        let excesses = next
            .iter()
            .zip(w)
            .map(|(next, &w)| next - drift.next_bound(w).ln())
            .enumerate();
        let failures =
            excesses.filter(|&(state, excess)| excess > ROUNDING * w[state].max(next[state]));
        if let Some((state, excess)) = failures.max_by(|a, b| a.1.total_cmp(&b.1)) {
            return Err(Error::DriftFails { state, excess });
        }
        let doeblin = Doeblin::new(self, &Distribution::uniform(self.states()))?;
        let (low, high) = w.iter().fold((f64::INFINITY, 1.0_f64), |(low, high), &w| {
            (low.min(w), high.max(w))
        });
        let w = w.to_vec();
        let ergodicity =
            doeblin.with_drift(drift, doeblin.best(), LogNumber::from_ln(high - low))?;
        Ok(Certificate::new(ergodicity, move |&state| w[state]))
    }
}
