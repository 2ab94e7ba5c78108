//! Where to look next for the minimum of a function of one variable.

/// The spacing under which two points count as one.
const RESOLUTION: f64 = 0.01;
/// A local minimum that is shallower than this is rounding or noise.
const SHALLOWEST_DIP: f64 = 1e-3;

/// The known values of a function, in order of its variable. They are logarithms of errors, so a
/// difference is a ratio.
#[derive(Default)]
pub struct Line(Vec<(f64, f64)>);

impl Line {
    pub fn extend(&mut self, points: impl IntoIterator<Item = (f64, f64)>) {
        self.0.extend(points);
        self.0.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.0.dedup_by(|a, b| (a.0 - b.0).abs() < 1e-9);
    }

    /// The index of the lowest point.
    fn lowest(&self) -> usize {
        (0..self.0.len())
            .min_by(|&a, &b| self.0[a].1.total_cmp(&self.0[b].1))
            .unwrap_or(0)
    }

    /// Whether the lowest point has a higher one, or an end of the range, on each side.
    pub fn is_enclosed(&self, ends: [f64; 2]) -> bool {
        self.open_side(self.lowest(), ends).is_none()
    }

    /// The next places to look: `count` for each local minimum that may yet fall below the lowest point
    /// by more than `tolerance`.
    pub fn proposals(&self, ends: [f64; 2], count: usize, tolerance: f64) -> Vec<f64> {
        let lowest = self.lowest();
        let mut places = Vec::new();
        for (index, &(_, value)) in self.0.iter().enumerate() {
            let rises = self.neighbours(index).map(|other| Some(other?.1 - value));
            let is_dip = rises.iter().flatten().all(|&rise| rise >= 0.0)
                && rises.iter().any(|&rise| rise > Some(SHALLOWEST_DIP));
            if index != lowest && !is_dip {
                continue;
            }
            if let Some(end) = self.open_side(index, ends) {
                places.extend(self.outward(index, end, count).filter(|_| index == lowest));
            } else if value - self.possible_gain(index) < self.0[lowest].1 - tolerance {
                places.extend(self.inward(index, count));
            }
        }
        let is_new =
            |place: &f64| (self.0.iter()).all(|point| (point.0 - place).abs() > RESOLUTION);
        places.retain(is_new);
        places.dedup_by(|a, b| (*a - *b).abs() <= RESOLUTION);
        places
    }

    fn neighbours(&self, index: usize) -> [Option<(f64, f64)>; 2] {
        [index.wrapping_sub(1), index + 1].map(|other| self.0.get(other).copied())
    }

    /// An end of the range with no known point between it and this one, unless this one lies on it.
    fn open_side(&self, index: usize, ends: [f64; 2]) -> Option<f64> {
        let place = self.0.get(index)?.0;
        std::iter::zip(self.neighbours(index), ends)
            .find(|(other, end)| other.is_none() && (end - place).abs() > RESOLUTION)
            .map(|(_, end)| end)
    }

    fn outward(&self, index: usize, end: f64, count: usize) -> impl Iterator<Item = f64> {
        let place = self.0[index].0;
        let inner = self.neighbours(index).into_iter().flatten().next();
        let spacing = inner.map_or(0.5, |inner| (place - inner.0).abs());
        // A few points must take longer strides than many, to get as far.
        let stride = spacing * (2.0 / count as f64).max(1.0);
        let way = (end - place).clamp(-stride * count as f64, stride * count as f64);
        (1..=count).map(move |k| place + way * k as f64 / count as f64)
    }

    /// How much lower than this point the function can go between its neighbours, if it is convex there.
    fn possible_gain(&self, index: usize) -> f64 {
        let (place, value) = self.0[index];
        let rise = |point: (f64, f64)| (point.1 - value, (point.0 - place).abs());
        match self.neighbours(index).map(|other| other.map(rise)) {
            [Some(left), Some(right)] => {
                // A steep rise on one side would overstate how far the other side can fall, so the
                // gain is capped.
                let gains = [left.0 / left.1 * right.1, right.0 / right.1 * left.1];
                let gentle = gains[0].min(gains[1]);
                gains[0]
                    .max(gains[1])
                    .min(gentle + left.1.max(right.1).powi(2))
            }
            // At an end of the range, the gain is taken to be at most the rise to the one
            // neighbour.
            [Some(inner), None] | [None, Some(inner)] => inner.0.min(inner.1.powi(2)),
            [None, None] => 0.0,
        }
    }

    fn inward(&self, index: usize, count: usize) -> Vec<f64> {
        let place = self.0[index].0;
        let [left, right] = self
            .neighbours(index)
            .map(|other| other.map_or(0.0, |point| point.0 - place));
        if let Some(vertex) = self.vertex(index).filter(|_| count == 1) {
            return vec![vertex];
        }
        let to_right = (count as f64 * right / (right - left)).round() as usize;
        let fill = |way: f64, count: usize| {
            (1..=count).map(move |k| place + way * k as f64 / (count + 1) as f64)
        };
        fill(left, count - to_right)
            .chain(fill(right, to_right))
            .collect()
    }

    /// The vertex of the parabola through a point and its neighbours, if that is somewhere new.
    fn vertex(&self, index: usize) -> Option<f64> {
        let &[(a, fa), (b, fb), (c, fc)] = self.0.get(index.checked_sub(1)?..index + 2)? else {
            return None;
        };
        let left = (b - a) * (fc - fb);
        let right = (c - b) * (fa - fb);
        let shift = 0.5 * ((c - b) * right - (b - a) * left) / (left + right);
        let balanced = (0.25..4.0).contains(&((b - a) / (c - b)));
        (balanced && shift.abs() > 0.1 * (c - a)).then_some(b + shift)
    }
}
