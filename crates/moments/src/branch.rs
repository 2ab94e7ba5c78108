//! The solutions `X(α)` of `X − L_α·X = α·I` that are known, and what they say of the others.
//!
//! `X` has a pole `α*` where stability is lost, and `(α* − α)·X` is smooth up to it.

use surestep_sa::Row;

/// The most solutions that are kept.
const KEPT: usize = 8;

pub(crate) struct Solution {
    pub step: f64,
    pub blocks: Vec<f64>,
}

/// Solutions in the order in which they were found.
#[derive(Default)]
pub(crate) struct Branch(Vec<Solution>);

impl Branch {
    pub fn push(&mut self, step: f64, blocks: Vec<f64>) {
        if self.0.len() == KEPT {
            self.0.remove(0);
        }
        self.0.push(Solution { step, blocks });
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The `α*` of `X ≈ c + R/(α* − α)`, through the last three solutions.
    pub fn pole(&self) -> Option<f64> {
        let [a, b, c] = self.0.last_chunk()?;
        let mut square = 0.0;
        let mut overlap = 0.0;
        for ((a, b), c) in a.blocks.iter().zip(&b.blocks).zip(&c.blocks) {
            square += (c - b) * (c - b);
            overlap += (c - b) * (b - a);
        }
        let ratio = square / overlap * (b.step - a.step) / (c.step - b.step);
        Some(c.step + (c.step - a.step) / (ratio - 1.0))
    }

    /// A guess at the next solution of a search, from the last ones.
    pub fn extrapolate(&self, pole: Option<f64>, step: f64) -> Option<Vec<f64>> {
        match (self.0.last_chunk::<3>(), pole) {
            (Some(last), Some(pole)) => Some(fit(&last.each_ref(), pole, step)),
            _ => Some(self.0.last()?.blocks.clone()),
        }
    }

    /// A guess at a solution below the pole, from up to two on each side of it. `origin` is the
    /// one at the step 0.
    pub fn interpolate(&self, origin: &Solution, pole: f64, step: f64) -> Vec<f64> {
        let mut known = vec![origin];
        for solution in &self.0 {
            // Two that lie close together would magnify their errors.
            let apart = |other: &&Solution| {
                (other.step - solution.step).abs() > 0.1 * (step - solution.step).abs()
            };
            if solution.step < pole && known.iter().all(apart) {
                known.push(solution);
            }
        }
        known.sort_by(|a, b| a.step.total_cmp(&b.step));
        let above = known.partition_point(|solution| solution.step < step);
        let nearest = above.saturating_sub(2)..known.len().min(above + 2);
        fit(&known[nearest], pole, step)
    }
}

/// `X(step)`, if `(pole − α)·X` is the polynomial through these solutions.
fn fit(known: &[&Solution], pole: f64, step: f64) -> Vec<f64> {
    let mut blocks = vec![0.0; known[0].blocks.len()];
    for (index, solution) in known.iter().enumerate() {
        let others = known.iter().enumerate().filter(|other| other.0 != index);
        let lagrange: f64 = others
            .map(|(_, other)| (step - other.step) / (solution.step - other.step))
            .product();
        let weight = lagrange * (pole - solution.step) / (pole - step);
        Row::Dense(&solution.blocks).add_to(weight, &mut blocks);
    }
    blocks
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    /// `c + R/(2 − α)`, with a drift in `c`.
    fn blocks(step: f64, drift: f64) -> Vec<f64> {
        vec![1.0 + drift * step + 3.0 / (2.0 - step), 0.5 / (2.0 - step)]
    }

    fn branch(steps: &[f64], drift: f64) -> Branch {
        let mut branch = Branch::default();
        for &step in steps {
            branch.push(step, blocks(step, drift));
        }
        branch
    }

    #[test]
    fn three_solutions_locate_a_simple_pole() {
        assert_eq!(branch(&[0.2, 0.5], 0.0).pole(), None);
        let pole = branch(&[0.2, 0.5, 1.1], 0.0).pole().unwrap();
        assert_relative_eq!(pole, 2.0, max_relative = 1e-12);
    }

    #[test]
    fn guesses_are_exact_where_the_smooth_part_is_a_quadratic() {
        let branch = branch(&[0.5, 1.0, 1.9, 1.9 + 1e-9, 1.99, 2.01], 0.7);
        let origin = Solution {
            step: 0.0,
            blocks: blocks(0.0, 0.7),
        };
        for step in [0.1, 0.7, 1.5, 1.98] {
            let found = branch.interpolate(&origin, 2.0, step);
            assert_relative_eq!(found[..], blocks(step, 0.7)[..], max_relative = 1e-12);
        }
        let found = branch.extrapolate(Some(2.0), 1.999).unwrap();
        assert_relative_eq!(found[..], blocks(1.999, 0.7)[..], max_relative = 1e-12);
    }
}
