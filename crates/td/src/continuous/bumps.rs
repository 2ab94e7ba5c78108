//! Radial features on a grid, with a few exponentials for each row and not one for each feature.

use super::Function;
use super::function::angle;

/// Bumps of one width at evenly spaced centres. The ratios of neighbours are geometric.
#[derive(Clone, Debug)]
pub(super) struct BumpRow {
    count: usize,
    first: Vec<f64>,
    spacing: Vec<f64>,
    /// `1/‖spacing‖²`.
    scale: f64,
    /// `1/(2·width²)`.
    sharpness: f64,
    /// The factor from one ratio of neighbours to the next.
    bend: f64,
    /// Whether it is a multiple of the row before it, as in a rectangular grid.
    is_parallel: bool,
}

impl BumpRow {
    /// The longest row at the head of `functions`, if it saves any exponentials.
    pub(super) fn find(functions: &[Function]) -> Option<Self> {
        let Function::Bump {
            centre: first,
            width,
        } = functions.first()?
        else {
            return None;
        };
        let centre = |k: usize| match functions.get(k) {
            Some(Function::Bump {
                centre,
                width: same,
            }) if same == width => Some(centre),
            _ => None,
        };
        let spacing = |k: usize| {
            Some(
                centre(k)?
                    .iter()
                    .zip(first)
                    .map(|(to, from)| (to - from) / k as f64)
                    .collect::<Vec<_>>(),
            )
        };
        let gap = spacing(1)?;
        let is_even = |k: &usize| {
            let is_near = |other: Vec<f64>| {
                other
                    .iter()
                    .zip(&gap)
                    .all(|(a, b)| (a - b).abs() <= 1e-14 * width)
            };
            spacing(*k).is_some_and(is_near)
        };
        let count = 1 + (1..).take_while(is_even).count();
        let (spacing, sharpness) = (spacing(count - 1)?, 0.5 / (width * width));
        let scale = angle(&spacing, &spacing).recip();
        let bend = (-2.0 * sharpness / scale).exp();
        let is_useful = count > 3 && scale.is_normal() && bend > 0.0;
        is_useful.then(|| Self {
            count,
            first: first.clone(),
            spacing,
            scale,
            sharpness,
            bend,
            is_parallel: false,
        })
    }

    /// The same row, written just after `last`.
    pub(super) fn after(self, last: &Self) -> Self {
        let mut shifts = self.first.iter().zip(&last.first).zip(&self.spacing);
        let is_square = shifts.all(|((own, other), &gap)| own == other || gap == 0.0);
        let is_alike = (self.count, &self.spacing, self.sharpness)
            == (last.count, &last.spacing, last.sharpness);
        Self {
            is_parallel: is_square && is_alike,
            ..self
        }
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// Writes the row from `out[at]` on. It works outwards from the nearest centre, so that every
    /// factor is at most 1.
    #[inline]
    pub(super) fn evaluate(&self, x: &[f64], out: &mut [f64], at: usize) {
        let offsets = || {
            x.iter()
                .zip(&self.first)
                .map(|(x, first)| x - first)
                .zip(&self.spacing)
        };
        let place = self.scale * offsets().map(|(offset, gap)| offset * gap).sum::<f64>();
        let nearest = ((place + 0.5) as usize).min(self.count - 1);
        let distance: f64 = offsets()
            .map(|(offset, gap)| (offset - nearest as f64 * gap).powi(2))
            .sum();
        let peak = (-self.sharpness * distance).exp();
        let (written, out) = out.split_at_mut(at);
        if self.is_parallel && written[at - self.count + nearest] > 1e-50 {
            let last = &written[at - self.count..];
            let factor = peak / last[nearest];
            return out
                .iter_mut()
                .zip(last)
                .for_each(|(entry, last)| *entry = factor * last);
        }
        let (lean, curve) = (2.0 * (place - nearest as f64), self.sharpness / self.scale);
        let (before, after) = out[..self.count].split_at_mut(nearest);
        after[0] = peak;
        let fall = |side: f64| (peak, (curve * (side * lean - 1.0)).exp());
        let step = |(value, ratio): (f64, f64), entry: &mut f64| {
            // Stopping short of the subnormal numbers keeps the products fast.
            *entry = if value < 1e-150 || ratio < 1e-150 {
                0.0
            } else {
                value * ratio
            };
            (
                *entry,
                if *entry == 0.0 {
                    0.0
                } else {
                    ratio * self.bend
                },
            )
        };
        after[1..].iter_mut().fold(fall(1.0), step);
        before.iter_mut().rev().fold(fall(-1.0), step);
    }
}
