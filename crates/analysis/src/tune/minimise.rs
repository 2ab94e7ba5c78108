//! Minimisation without derivatives.

use super::space::{Position, STRIDE, Space, spaced};

/// The spacing under which points on a line count as one.
const RESOLUTION: f64 = 0.01;

/// The values of a function of one variable, in order of the variable.
#[derive(Default)]
pub(super) struct Line(Vec<(f64, f64)>);

impl Line {
    pub fn extend(&mut self, points: impl IntoIterator<Item = (f64, f64)>) {
        self.0.extend(points);
        self.0.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.0.dedup_by(|a, b| (a.0 - b.0).abs() < 1e-9);
    }

    pub fn points(&self) -> &[(f64, f64)] {
        &self.0
    }

    /// The index of the lowest point. There is at least one.
    pub fn lowest(&self) -> usize {
        (0..self.0.len())
            .min_by(|&a, &b| self.0[a].1.total_cmp(&self.0[b].1))
            .unwrap_or(0)
    }

    pub fn best(&self) -> (f64, f64) {
        self.0[self.lowest()]
    }

    /// The vertex of the parabola through a local minimum and its neighbours.
    pub fn vertex(&self, index: usize) -> Option<f64> {
        let &[(a, fa), (b, fb), (c, fc)] = self.0.get(index.checked_sub(1)?..index + 2)? else {
            return None;
        };
        let (left, right) = ((b - a) * (fc - fb), (c - b) * (fa - fb));
        Some(b + 0.5 * ((c - b) * right - (b - a) * left) / (left + right))
            .filter(|x| x.is_finite())
    }

    /// The next place to look, between `low` and `high`, for every local minimum that may yet prove
    /// the lowest. The values are logarithms.
    pub fn proposals(&self, low: f64, high: f64) -> Vec<f64> {
        let (points, lowest) = (&self.0, self.lowest());
        let promising = |&index: &usize| {
            let value = points[index].1;
            let rises = [index.wrapping_sub(1), index + 1]
                .map(|other| points.get(other).map(|point| point.1 - value));
            let depth = rises
                .iter()
                .flatten()
                .fold(0.0, |depth: f64, &rise| depth.max(rise));
            let is_dip = rises.iter().flatten().all(|&rise| rise > 0.0) && depth > 1e-3;
            index == lowest || (is_dip && value - depth < points[lowest].1)
        };
        (0..points.len())
            .filter(promising)
            .filter_map(|index| self.proposal(index, low, high))
            .collect()
    }

    fn proposal(&self, index: usize, low: f64, high: f64) -> Option<f64> {
        let (x, value) = self.0[index];
        let (left, right) = (self.0.get(index.wrapping_sub(1)), self.0.get(index + 1));
        let (Some(left), Some(right)) = (left, right) else {
            let (inner, bound) = left
                .map(|left| (left.0, high))
                .or(right.map(|right| (right.0, low)))?;
            let next = if (x - bound).abs() > RESOLUTION {
                (x + 2.0 * (x - inner)).clamp(low, high)
            } else {
                0.5 * (x + inner)
            };
            return ((next - x).abs() > RESOLUTION && (x - inner).abs() > 10.0 * RESOLUTION)
                .then_some(next);
        };
        let (near, far) = if x - left.0 > right.0 - x {
            (right, left)
        } else {
            (left, right)
        };
        // If the function is convex here, it stays above the lines through each side.
        let ratio = ((far.0 - x) / (near.0 - x)).abs();
        let gain = ((near.1 - value) * ratio).max((far.1 - value) / ratio);
        let width = (far.0 - x).abs();
        if width < 2.0 * RESOLUTION || (gain < 2e-3 && width < 0.3) || gain < 1e-7 {
            return None;
        }
        let vertex = self
            .vertex(index)
            .filter(|vertex| (vertex - x).abs() > 2.0 * RESOLUTION && ratio < 4.0);
        Some(
            vertex.unwrap_or(
                x + (far.0 - x) * (0.38f64).min((0.05 / width).max(1.5 / ratio.max(6.0))),
            ),
        )
    }
}

/// About the number of evaluations in [`good_polynomials`].
pub(super) const SURVEY: f64 = 600.0;

/// Local minima among the schedules for this many steps, one for each of a few starting powers.
/// `constant` is the first coordinate of the best constant step.
pub(super) fn good_polynomials(
    f: impl Fn(Position) -> f64,
    space: &Space,
    constant: f64,
    steps: u64,
) -> Vec<Position> {
    let descend = |power: f64| {
        let delays = spaced(space.lowest[1], (3.0 * steps as f64).ln(), 8);
        let firsts = spaced(constant.min(0.0), space.highest[0], 6);
        let grid = firsts.flat_map(|first| delays.clone().map(move |delay| [first, delay, power]));
        let start = grid
            .map(|x| (x, f(x)))
            .min_by(|a, b| a.1.total_cmp(&b.1))?
            .0;
        Some(simplex(&f, space, start).0)
    };
    [1.0, 0.6, 0.25].into_iter().filter_map(descend).collect()
}

/// A local minimum in the box and its value, by the simplex method of Nelder and Mead.
pub(super) fn simplex(
    f: impl Fn(Position) -> f64,
    space: &Space,
    start: Position,
) -> (Position, f64) {
    // Outside the box the value is that on its wall, plus a slope that leads back.
    let evaluate = |x: Position| {
        let inside = space.clamp(x);
        (x, f(inside) + 0.01 * distance(x, inside))
    };
    let mut corners = vec![evaluate(start)];
    for k in 0..3 {
        let (mut corner, room) = (start, space.highest[k] - space.lowest[k]);
        let inward = if start[k] - space.lowest[k] > 0.5 * room {
            -1.0
        } else {
            1.0
        };
        corner[k] += inward * (0.5 * STRIDE[k]).min(0.4 * room);
        corners.push(evaluate(corner));
    }
    for _ in 0..300 {
        corners.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (best, worst) = (corners[0], corners[3]);
        if worst.1 - best.1 < 1e-6 && distance(best.0, worst.0) < 0.1 {
            break;
        }
        let centre: Position = std::array::from_fn(|k| {
            corners[..3].iter().map(|corner| corner.0[k]).sum::<f64>() / 3.0
        });
        let along = |share: f64| evaluate(between(centre, worst.0, share));
        let mirrored = along(-1.0);
        let next = if mirrored.1 < best.1 {
            Some(along(-2.0))
                .filter(|further| further.1 < mirrored.1)
                .unwrap_or(mirrored)
        } else if mirrored.1 < corners[2].1 {
            mirrored
        } else {
            along(if mirrored.1 < worst.1 { -0.5 } else { 0.5 })
        };
        if next.1 < worst.1 {
            corners[3] = next;
        } else {
            corners[1..]
                .iter_mut()
                .for_each(|corner| *corner = evaluate(between(best.0, corner.0, 0.5)));
        }
    }
    corners.sort_by(|a, b| a.1.total_cmp(&b.1));
    let best = space.clamp(corners[0].0);
    (best, f(best))
}

fn between(from: Position, to: Position, share: f64) -> Position {
    std::array::from_fn(|k| from[k] + share * (to[k] - from[k]))
}

/// The largest difference along a coordinate, in strides.
pub(super) fn distance(a: Position, b: Position) -> f64 {
    (0..3)
        .map(|k| (a[k] - b[k]).abs() / STRIDE[k])
        .fold(0.0, f64::max)
}
