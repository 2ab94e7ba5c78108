//! Exact learning curves of a running mean of a sticky coin, at three step sizes.

use surestep_linalg::{Matrix, from_rows};
use surestep_markov::FiniteChain;
use surestep_moments::limits;
use surestep_predict::{Options, Predictor};
use surestep_sa::source::{DenseChain, StartedChain};
use surestep_sa::{Lsa, Schedule};

const STEPS: u64 = 1_000_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // θ += α·(±1 − θ) from θ = 5, where the sign stays with the probability 0.9.
    let coin = FiniteChain::from_matrix(from_rows(&[vec![0.9, 0.1], vec![0.1, 0.9]])?.as_ref())?;
    let matrices = vec![Matrix::identity(1, 1); 2];
    let signs = vec![vec![1.0], vec![-1.0]];
    let source = DenseChain::new(StartedChain::new(coin, None)?, matrices, signs)?;
    let most_states = 2;
    let model = Lsa::finite(source, Some(vec![5.0]))?.edge_model(most_states)?;
    println!("steps below {:.3} are stable", limits::mean_square(&model)?);

    let predictor = Predictor::new(&model)?;
    let options = Options {
        checkpoints: vec![100, 10_000],
        ..Options::default()
    };
    for step in [0.1, 1e-3, 1e-5] {
        let schedule = Schedule::constant(step)?;
        let seconds = predictor.workload(&schedule, STEPS, &options).seconds();
        println!("step {step:e}, in about {seconds:.0e} s:");
        for point in predictor.errors(&schedule, STEPS, &options)?.curve {
            println!(
                "{:>9} steps: last {:.2e}, averaged {:.2e}",
                point.steps, point.mse, point.averaged_mse
            );
        }
    }
    Ok(())
}
