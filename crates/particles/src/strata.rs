//! Particles that are kept at every state of a finite chain, however rare it is.
//!
//! A sweep visits the states in order. Each state thins the particles that have reached it to a
//! fixed number, and sends every one of them along every edge, weighted by the edge's probability.
//! So no move is left to chance, and only the directions of the vectors are sampled. A sweep takes
//! more than one step along some paths, but the moment grows in a sweep exactly when it does in a
//! step (Stein and Rosenberg, 1948).

use std::rc::Rc;

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_markov::Rng;
use surestep_sa::{Error, Source};

use crate::factors::{Factors, Memory};
use crate::vector::{SQUARED_NORMS, squared_norm};
use crate::{Link, Particles, Subchain};

/// The fewest particles at a restart, which supplies many states.
const AT_RESTART: usize = 64;
/// The size of the new particles that a change of step adds, as a share of those that there are.
const FRESH_SHARE: f64 = 0.03;
const FRESH_DIRECTIONS: usize = 8;
/// The moves after which a vector is rescaled, whatever its length.
const RESCALED_AFTER: u32 = 32;

#[derive(Clone)]
struct Particle {
    ln_weight: f64,
    /// Only its direction counts.
    vector: Rc<[f64]>,
    squared_norm: f64,
    /// The moves since it was rescaled.
    moves: u32,
    memory: Memory,
}

impl Particle {
    /// Takes the step along `edge`. The vector is copied only if another particle shares it.
    fn take(&mut self, edge: usize, factors: &mut Factors<'_>, step: f64, power: f64) {
        let vector = Rc::make_mut(&mut self.vector);
        factors.apply(step, &mut self.memory, vector, |steps| steps.along(edge));
        let before = std::mem::replace(&mut self.squared_norm, squared_norm(vector));
        self.ln_weight += 0.5 * power * (self.squared_norm / before).ln();
        self.moves += 1;
        if self.moves == RESCALED_AFTER || !SQUARED_NORMS.contains(&self.squared_norm) {
            let scale = self.squared_norm.sqrt().recip();
            // Entries that a long burst leaves behind would turn subnormal, which is slow.
            for entry in vector {
                *entry *= if entry.abs() > 1e-100 { scale } else { 0.0 };
            }
            self.squared_norm = 1.0;
            self.moves = 0;
        }
    }
}

/// Particles at each state of a [`Subchain`]. They [advance](Particles::advance) in sweeps.
#[derive(Clone)]
pub struct Strata<'a> {
    factors: Factors<'a>,
    subchain: &'a Subchain,
    power: f64,
    per_state: usize,
    /// `ln √π` of each state. Weights are measured against it, since in that norm no move of the
    /// chain adds anything, and growth at a rare state shows at once.
    ln_scales: Rc<[f64]>,
    /// The particles that wait at each node.
    waiting: Vec<Vec<Particle>>,
    step: f64,
    /// Room for the weights of one node.
    weights: Vec<f64>,
    rng: Rng,
}

impl<'a> Strata<'a> {
    /// Keeps up to `per_state` particles at each state of `subchain`, which is a part of `source`'s chain.
    ///
    /// # Errors
    /// The source has no finite chain.
    pub fn new(
        source: &'a Source,
        subchain: &'a Subchain,
        power: f64,
        per_state: usize,
        rng: Rng,
    ) -> Result<Self, Error> {
        let chain = source.data().finite_chain().ok_or(Error::NotFinite)?;
        let ln_scale = |&state: &usize| match chain.recurrent()[state] {
            true => 0.5 * chain.stationary()[state].max(f64::MIN_POSITIVE).ln(),
            false => 0.0,
        };
        Ok(Self {
            factors: Factors::new(source),
            subchain,
            power,
            per_state: per_state.max(1),
            ln_scales: subchain.states().iter().map(ln_scale).collect(),
            waiting: vec![Vec::new(); subchain.nodes()],
            step: f64::NAN,
            weights: Vec::new(),
            rng,
        })
    }

    /// Adds a particle at every state. Directions that grew at the last step size may have
    /// displaced those that grow at this one.
    fn refresh(&mut self) {
        let directions: [(f64, Rc<[f64]>); FRESH_DIRECTIONS] = std::array::from_fn(|_| {
            let normals = (0..self.factors.dimension()).map(|_| self.rng.sample(StandardNormal));
            let vector: Rc<[f64]> = normals.collect();
            (squared_norm(&vector), vector)
        });
        let memory = self.factors.empty_memory();
        let ln_share = FRESH_SHARE.ln() - 0.5 * (self.ln_scales.len() as f64).ln();
        for (waiting, ln_scale) in self.waiting.iter_mut().zip(self.ln_scales.iter()) {
            let (squared_norm, vector) =
                directions[self.rng.random_range(0..FRESH_DIRECTIONS)].clone();
            waiting.push(Particle {
                ln_weight: ln_share + ln_scale,
                vector,
                squared_norm,
                moves: 0,
                memory: memory.clone(),
            });
        }
    }

    /// Scales the weights to the norm 1, and returns the logarithm of the norm that they had.
    fn normalise(&mut self) -> f64 {
        let states = self.waiting.iter().zip(self.ln_scales.iter());
        let squares: Vec<f64> = states
            .map(|(waiting, scale)| 2.0 * (ln_sum(waiting.iter().map(|p| p.ln_weight)) - scale))
            .collect();
        let ln_norm = 0.5 * ln_sum(squares.iter().copied());
        for particle in self.waiting.iter_mut().flatten() {
            particle.ln_weight -= ln_norm;
        }
        ln_norm
    }

    fn capacity(&self, node: usize) -> usize {
        let is_restart = node >= self.ln_scales.len();
        self.per_state.max(usize::from(is_restart) * AT_RESTART)
    }

    fn send(&mut self, link: &Link, mut particle: Particle) {
        particle.ln_weight += link.ln_probability;
        if particle.ln_weight.is_finite() {
            let capacity = self.capacity(link.to);
            let waiting = &mut self.waiting[link.to];
            waiting.push(particle);
            if waiting.len() > 4 * capacity {
                thin(waiting, capacity, &mut self.weights, &mut self.rng);
            }
        }
    }

    fn sweep(&mut self) {
        let mut leaving = Vec::new();
        for node in 0..self.subchain.nodes() {
            std::mem::swap(&mut leaving, &mut self.waiting[node]);
            let capacity = self.capacity(node);
            thin(&mut leaving, capacity, &mut self.weights, &mut self.rng);
            let links = self.subchain.links_from(node);
            if node < self.subchain.states().len() {
                self.branch(&mut leaving, links);
            } else {
                self.restart(&leaving, links);
            }
            leaving.clear();
        }
    }

    /// Sends the particles along each edge. Consecutive edges with one datum share its step.
    fn branch(&mut self, particles: &mut Vec<Particle>, links: &[Link]) {
        let data = self.factors.data();
        let heeds_restarts = self.factors.heeds_restarts();
        let states = self.subchain.states().len();
        let datum = |link: &Link| match (data, link.edge) {
            (Source::RankOne(data), Some(edge)) => {
                Some((data.edges()[edge], heeds_restarts && link.to >= states))
            }
            _ => None,
        };
        let mut groups = links.chunk_by(|a, b| datum(a) == datum(b)).peekable();
        while let Some([others @ .., last]) = groups.next() {
            let Some(edge) = last.edge else { continue };
            let send = |mut particle: Particle| {
                particle.take(edge, &mut self.factors, self.step, self.power);
                (others.iter()).for_each(|link| self.send(link, particle.clone()));
                self.send(last, particle);
            };
            match groups.peek() {
                Some(_) => particles.iter().cloned().for_each(send),
                None => particles.drain(..).for_each(send),
            }
        }
    }

    /// Gives each state that a restart leads to its own draws from the particles there.
    fn restart(&mut self, particles: &[Particle], links: &[Link]) {
        let Some(last) = particles.len().checked_sub(1) else {
            return;
        };
        let ln_total = ln_sum(particles.iter().map(|particle| particle.ln_weight));
        let shares = particles.iter().scan(0.0, |sum, particle| {
            *sum += (particle.ln_weight - ln_total).exp();
            Some(*sum)
        });
        let shares: Vec<f64> = shares.collect();
        let count = self.per_state as f64;
        let ln_weight = ln_total - count.ln();
        for link in links {
            let offset: f64 = self.rng.random();
            for draw in 0..self.per_state {
                let level = (draw as f64 + offset) / count;
                let drawn = &particles[shares.partition_point(|&share| share < level).min(last)];
                self.send(
                    link,
                    Particle {
                        ln_weight,
                        ..drawn.clone()
                    },
                );
            }
        }
    }
}

impl Particles for Strata<'_> {
    fn advance(&mut self, step: f64, sweeps: u64) -> f64 {
        if std::mem::replace(&mut self.step, step) != step {
            self.factors.balance(step);
            self.refresh();
        }
        (0..sweeps).for_each(|_| self.sweep());
        self.normalise()
    }
}

/// The logarithm of a sum, from those of its terms.
fn ln_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = terms.clone().fold(f64::MIN, f64::max);
    top + terms.map(|term| (term - top).exp()).sum::<f64>().ln()
}

/// Keeps at most `count` particles, with no copies and the same expected weights (Fearnhead and
/// Clifford, 2003). Those above a threshold stay as they are, and the rest are drawn at that weight.
fn thin(particles: &mut Vec<Particle>, count: usize, weights: &mut Vec<f64>, rng: &mut Rng) {
    if particles.len() <= count {
        return;
    }
    let top = particles
        .iter()
        .map(|p| p.ln_weight)
        .fold(f64::MIN, f64::max);
    weights.clear();
    weights.extend(particles.iter().map(|p| (p.ln_weight - top).exp()));
    let mut threshold = f64::INFINITY;
    let mut heavy = 0;
    loop {
        let light: f64 = weights.iter().filter(|&&weight| weight <= threshold).sum();
        let next = light / (count - heavy) as f64;
        let above = weights.iter().filter(|&&weight| weight > next).count();
        if above >= count {
            break;
        }
        threshold = next;
        if above <= std::mem::replace(&mut heavy, above) {
            break;
        }
    }
    let ln_threshold = top + threshold.ln();
    let mut position = rng.random::<f64>() * threshold;
    let mut weights = weights.iter().copied();
    particles.retain_mut(|particle| {
        let weight = weights.next().unwrap_or(0.0);
        if weight > threshold {
            return true;
        }
        particle.ln_weight = ln_threshold;
        position -= weight;
        let is_drawn = position < 0.0;
        position += f64::from(is_drawn) * threshold;
        is_drawn
    });
}
