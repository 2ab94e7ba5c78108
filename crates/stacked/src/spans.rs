//! The directions in which each learned variable can move.

use surestep_linalg::{Matrix, add_scaled, identity, trace};
use surestep_markov::stream;
use surestep_rule::{Cell, Direction, Directions, Line, Origin};
use surestep_sa::check::check_limit;
use surestep_sa::rule::observed;
use surestep_sa::rule::{RuleSource, Unsupported};
use surestep_sa::source::RankOneChain;
use surestep_sa::{Error, MAX_DENSE_DIMENSION, OuterSum, Source, Span};

/// The draws for each feature that show the span of continuous data.
const DRAWS_PER_FEATURE: usize = 100;

/// One learned value among the coordinates of [`Spans`].
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) cell: Cell,
    /// The index of its variable.
    pub(crate) variable: usize,
    pub(crate) span: Span,
    /// Its first coordinate.
    pub(crate) first: usize,
}

impl Block {
    pub(crate) fn coordinates(&self) -> std::ops::Range<usize> {
        self.first..self.first + self.span.dimension()
    }
}

/// Coordinates for all that a rule learns, in orthonormal bases of the directions in which each
/// variable can move. `θ` comes first, then the other slow variables, then the fast and past ones.
#[derive(Clone, Debug)]
pub(crate) struct Spans {
    pub(crate) blocks: Vec<Block>,
    /// The number of leading blocks that are slow.
    slow: usize,
}

impl Spans {
    /// The spans on these data, from this start.
    pub(crate) fn new(source: &RuleSource, theta0: &[f64]) -> Result<Self, Error> {
        let program = source.program();
        check_limit("the number of weights", theta0.len(), MAX_DENSE_DIMENSION)?;
        let chain = source.chain().map(RankOneChain::chain);
        let moments = Moments::new(source, theta0, chain.map(|chain| chain.recurrent()));
        let directions = program.directions();
        let mut known: Vec<(&Directions, Span)> = Vec::new();
        let mut span_of = |variable: usize| {
            let directions = &directions[variable];
            if !program.variables()[variable].is_vector {
                return Ok(Span::full(1));
            }
            if let Some(found) = known.iter().find(|known| known.0 == directions) {
                return Ok(found.1.clone());
            }
            let span = moments.span(directions)?;
            known.push((directions, span.clone()));
            Ok::<_, Error>(span)
        };
        let is_slow =
            |variable: usize, lag: usize| program.variables()[variable].is_slow && lag == 0;
        let mut blocks = Vec::new();
        for cell in program.cells() {
            if let (Line::Kept(variable), true) = (cell.line, program.is_learned(cell.line)) {
                let span = span_of(variable)?;
                blocks.push(Block {
                    cell,
                    variable,
                    span,
                    first: 0,
                });
            }
        }
        blocks.sort_by_key(|block| !is_slow(block.variable, block.cell.lag));
        let mut first = 0;
        for block in &mut blocks {
            block.first = first;
            first += block.span.dimension();
        }
        if let Some(chain) = chain.filter(|chain| chain.reachable() != chain.recurrent()) {
            let ever = Moments::new(source, theta0, Some(chain.reachable()));
            for (directions, span) in &known {
                if ever.span(directions)?.dimension() > span.dimension() {
                    return Err(Unsupported::FrozenDirections.into());
                }
            }
        }
        let slow = blocks.partition_point(|block| is_slow(block.variable, block.cell.lag));
        Ok(Self { blocks, slow })
    }

    /// The span of `θ`.
    pub(crate) fn of_theta(&self) -> &Span {
        &self.blocks[0].span
    }

    /// The number of coordinates.
    pub(crate) fn dimension(&self) -> usize {
        dimension(&self.blocks)
    }

    pub(crate) fn slow_blocks(&self) -> &[Block] {
        &self.blocks[..self.slow]
    }

    pub(crate) fn slow_dimension(&self) -> usize {
        dimension(self.slow_blocks())
    }
}

/// The coordinates of some leading blocks.
pub(crate) fn dimension(blocks: &[Block]) -> usize {
    blocks.last().map_or(0, |block| block.coordinates().end)
}

/// Sums of outer products that have the spans of `x`, of `next` and of `θ_0`.
struct Moments {
    by_origin: [Matrix; 3],
    is_complex: bool,
}

impl Moments {
    fn new(source: &RuleSource, theta0: &[f64], states: Option<&[bool]>) -> Self {
        let dimension = theta0.len();
        let [features, next] = match (source.data(), states) {
            (Source::RankOne(chain), Some(states)) => {
                let table = chain.features();
                let [mut features, mut next] = [(); 2].map(|()| vec![0.0; table.rows()]);
                for (edge, data) in chain.chain().kernel().edges().iter().zip(chain.edges()) {
                    if states[edge.from] && edge.probability > 0.0 {
                        features[data.row as usize] = 1.0;
                        data.next_row.inspect(|&row| next[row as usize] = 1.0);
                    }
                }
                [features, next].map(|weights| table.outer_sum(weights.into_iter().enumerate()))
            }
            // Every sample of a signal holds fresh noise, so its windows span the whole space.
            (data, _)
                if matches!(data, Source::Signal(_))
                    || data.sampler().complex_equaliser().is_some() =>
            {
                [identity(dimension), Matrix::zeros(dimension, dimension)]
            }
            (data, _) => {
                let [mut features, mut next] = [(); 2].map(|()| OuterSum::new(dimension));
                let rng = &mut stream(0, 0);
                let mut path = data.path(rng);
                for _ in 0..DRAWS_PER_FEATURE * (dimension + 100) {
                    let Some(datum) = observed(&mut *path, rng) else {
                        break;
                    };
                    let seen = datum.observation;
                    features.add(1.0, seen.features, seen.features);
                    seen.next_features.inspect(|&row| next.add(1.0, row, row));
                }
                [features, next].map(OuterSum::finish)
            }
        };
        let start = Matrix::from_fn(dimension, dimension, |i, j| theta0[i] * theta0[j]);
        Self {
            by_origin: [features, next, start],
            is_complex: source.program().setting().is_complex(),
        }
    }

    fn span(&self, directions: &Directions) -> Result<Span, Error> {
        let size = self.by_origin[0].nrows();
        let Directions::Of(directions) = directions else {
            return Ok(Span::full(size));
        };
        let mut sum = Matrix::zeros(size, size);
        for Direction { origin, factors } in directions {
            let moment = &self.by_origin[match origin {
                Origin::Features => 0,
                Origin::Next => 1,
                Origin::Start => 2,
            }];
            let factor = |i: usize| factors.as_ref().map_or(1.0, |factors| factors[i]);
            let scaled = Matrix::from_fn(size, size, |i, j| factor(i) * moment[(i, j)] * factor(j));
            // Each sum is scaled to the trace 1, so that rounding loses none of them, whatever
            // their units.
            let total = trace(scaled.as_ref());
            if total > 0.0 {
                add_scaled(sum.as_mut(), total.recip(), scaled.as_ref());
            }
        }
        if self.is_complex {
            let sign = |i: usize, j: usize| if (i + j).is_multiple_of(2) { 1.0 } else { -1.0 };
            sum = Matrix::from_fn(size, size, |i, j| {
                sum[(i, j)] + sign(i, j) * sum[(i ^ 1, j ^ 1)]
            });
        }
        Span::of_second_moment(sum.as_ref())
    }
}
