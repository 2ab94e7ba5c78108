use rand::{Rng as _, SeedableRng};
use statrs::distribution::{ChiSquared, ContinuousCDF};
use surestep_markov::{Distribution, Edge, FiniteChain, Rng, Target, stream};

use crate::transitions::WIDEST_ROW;
use crate::{Generators, LANES, Transitions, Walker};
use surestep_sa::source::StartedChain;
use surestep_simd::InstructionSet;

const PROBABILITIES: [f64; 5] = [0.3, 1e-12, 0.0, 0.5 - 1e-12, 0.2];

#[test]
fn each_lane_is_xoshiro256_plus_plus() {
    let mut generators = Generators::<4>::default();
    let simd = pulp::Scalar128b;
    let mut references = [0, 1, 2, 3].map(|lane| {
        generators.seed(lane, &mut stream(1, lane as u64));
        Rng::from_rng(&mut stream(1, lane as u64))
    });
    for _ in 0..100 {
        let words: [u64; 4] = pulp::cast([0, 1].map(|index| {
            let mut vector = generators.load(simd, index);
            let word = vector.next();
            generators.store(index, vector);
            word
        }));
        assert_eq!(words, references.each_mut().map(|rng| rng.next_u64()));
    }
}

fn one_state(probabilities: &[f64]) -> StartedChain {
    let edges = probabilities.iter().map(|&probability| Edge {
        from: 0,
        to: Target::State(0),
        probability,
    });
    StartedChain::new(
        FiniteChain::new(1, edges.collect(), Vec::new()).unwrap(),
        None,
    )
    .unwrap()
}

/// On a chain of one state, the first word of each slot, the first word past its threshold, and its end.
fn switches(transitions: &Transitions<'_>) -> Vec<[u128; 3]> {
    let width = transitions.outcomes();
    let edge = |word: u128| transitions.leave(0, word as u64);
    let boundary = |slot: usize| ((slot as u128) << 64).div_ceil(width as u128);
    let bisect = |slot| {
        let first = boundary(slot);
        let end = boundary(slot + 1);
        let mut low = first;
        let mut high = end;
        while low + 1 < high {
            let middle = (low + high) / 2;
            *(if edge(middle) == edge(first) {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        [first, high, end]
    };
    (0..width).map(bisect).collect()
}

#[test]
fn a_probability_of_1e_minus_12_has_its_share_of_all_words() {
    let chain = one_state(&PROBABILITIES);
    let transitions = Transitions::new(&chain);
    let edge = |word: u128| transitions.leave(0, word as u64);
    let mut words = [0; 5];
    for [first, switch, end] in switches(&transitions) {
        words[edge(first)] += switch - first;
        words[edge(end - 1)] += end - switch;
    }
    for (count, probability) in words.into_iter().zip(PROBABILITIES) {
        assert!((count as f64 / 2f64.powi(64) - probability).abs() <= 1e-6 * probability);
    }
}

/// Tries the bits around every switch, on the widest rows that vectors take and on a wider one.
#[test]
fn vectors_give_what_all_64_bits_give() {
    let ramp = |count: usize| {
        (0..count)
            .map(|k| (2 * k + 1) as f64 / (count * count) as f64)
            .collect()
    };
    let spread = |lane: usize| {
        (lane as i32 / 2 - 16).pow(1 + 2 * (lane as u32 % 2) + (lane as u32 % 4 / 3) * 2)
    };
    for probabilities in [
        PROBABILITIES.to_vec(),
        ramp(15),
        ramp(WIDEST_ROW),
        ramp(WIDEST_ROW + 1),
    ] {
        let chain = one_state(&probabilities);
        let transitions = Transitions::new(&chain);
        let edges = transitions.by_outcome(|edge| edge);
        let switches = switches(&transitions);
        for word in switches.iter().step_by(1 + switches.len() / 200).flatten() {
            let bits =
                std::array::from_fn(|lane| ((word >> 32) as u32).wrapping_add_signed(spread(lane)));
            for instructions in InstructionSet::available() {
                let mut walker = Walker::new(&transitions, instructions, 0, 0..LANES);
                // With one state, every edge has the same link.
                let mut spares = walker.force(0, bits);
                walker.walk(1);
                for lane in 0..LANES {
                    let expected =
                        transitions.draw(transitions.link(0).first, bits[lane], &mut spares[lane]);
                    assert_eq!(*walker.look_up(&edges, lane, 1).get(0, 0), expected);
                }
            }
        }
    }
}

/// Given an edge, the next has its own probability times that of arriving at its state. The
/// false-alarm rate is 1e-6 for each of at most three checks.
#[test]
fn walks_follow_the_chain_across_stretches_of_any_length() {
    let to = Target::State;
    let restart = Target::Restart;
    let edges = [
        (2, to(0), 0.5),
        (0, to(1), 0.6),
        (1, to(2), 0.2),
        (0, restart(0), 0.4),
        (1, to(1), 0.7),
        (2, restart(1), 0.5),
        (1, restart(0), 0.1),
    ];
    let edges = edges.map(|(from, to, probability)| Edge {
        from,
        to,
        probability,
    });
    let restarts = [
        Distribution::from_dense(&[0.2, 0.3, 0.5]).unwrap(),
        Distribution::point(1),
    ];
    let kernel = FiniteChain::new(3, edges.to_vec(), restarts.to_vec()).unwrap();
    let chain = StartedChain::new(kernel, Some(Distribution::point(2))).unwrap();
    let arrives = |edge: &Edge, state: usize| match edge.to {
        Target::State(to) => f64::from(to == state),
        Target::Restart(index) => restarts[index].probability(state),
    };
    let transitions = Transitions::new(&chain);
    let numbers = transitions.by_outcome(|edge| edge);
    for instructions in InstructionSet::available() {
        let mut walker = Walker::new(&transitions, instructions, 3, 0..40);
        let mut paths = vec![Vec::new(); 40];
        for len in [1, 1, 2, 3, 1, 64, 7, 500, 1, 422] {
            let announced = walker.next_edges();
            walker.walk(len);
            let walked = walker.look_up(&numbers, 0, 40);
            for (lane, path) in paths.iter_mut().enumerate() {
                assert_eq!(*walked.get(0, lane), announced[lane]);
                path.extend((0..len).map(|step| *walked.get(step, lane)));
            }
        }
        assert!(paths.iter().all(|path| edges[path[0]].from == 2));
        let mut counts = [[0.0; 7]; 7];
        for pair in paths.iter().flat_map(|path| path.windows(2)) {
            counts[pair[0]][pair[1]] += 1.0;
        }
        let mut statistic = 0.0;
        let mut freedom = -7.0;
        for (first, counts) in edges.iter().zip(counts) {
            for (second, count) in edges.iter().zip(counts) {
                let expected =
                    counts.iter().sum::<f64>() * arrives(first, second.from) * second.probability;
                if expected > 0.0 {
                    statistic += (count - expected).powi(2) / expected;
                    freedom += 1.0;
                } else {
                    assert_eq!(count, 0.0);
                }
            }
        }
        assert!(ChiSquared::new(freedom).unwrap().sf(statistic) > 1e-6);
    }
}
