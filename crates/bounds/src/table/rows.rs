//! The rows of each result of the paper.

use surestep_markov::{Ergodicity, WindowWeights};

use super::{Table, Value};
use crate::drift::escape_level;
use crate::rosenthal::PowerSum;
use crate::{ErrorBound, Premises, Proof, RemainderBound, Stability};

/// Adds one row for each line of `name, symbol, equation, meaning => value;`.
macro_rules! rows {
    ($table:ident: $($name:expr, $symbol:expr, $equation:expr, $meaning:expr => $value:expr;)*) => {
        $($table.push($name, $symbol, $equation, $meaning, $value);)*
    };
}

impl Table {
    /// Adds the constants of UE1 and (6).
    pub fn add_chain(&mut self, chain: &Ergodicity) {
        let drift = chain.drift();
        let mixing = chain.mixing();
        self.start("The chain (UE1)");
        rows! { self:
            "c", "c", "(4)", "rate of the drift" => drift.rate();
            "b", "b", "(4)", "bound on PV where W ≤ R₀" => drift.bound();
            "delta", "δ", "(4)", "exponent of the drift" => drift.exponent();
            "R0", "R₀", "(4)", "level of W above which V shrinks" => drift.level();
            "lambda", "λ", "(5)", "factor by which V shrinks there" => Value::positive(drift.contraction());
            "pi_V", "b/(1−λ)", "Cor. 9", "bound on π(V)" => drift.stationary_bound();
            "R1", "R₁", "(51)", "level above which every PⁿV shrinks" => escape_level(drift);
            "s", "s", "(83)", "supremum of c·r^δ − r" => drift.slack();
            "b_tilde", "b̃", "(83)", "growth of ln V in one step" => drift.offset();
            "b_prime", "b′", "(85)", "growth of ln V in any number of steps" => drift.long_run_offset();
            "B_V", "B_V", "(6)", "constant of the mixing bound" => mixing.prefactor();
            "one_minus_rho", "1−ρ", "(6)", "gap of the mixing rate" => Value::positive(mixing.gap());
        }
    }

    /// Adds the constants of UE1, A1 and A2.
    pub fn add_premises(&mut self, premises: &Premises) {
        let Premises { mean, growth, .. } = premises;
        self.add_chain(&premises.chain);
        self.start("The matrices (A1, A2)");
        rows! { self:
            "C_A", "C_A", "A1", "bound on the entries of Ā/W^β" => growth.constant;
            "beta", "β", "A1", "exponent of the growth of Ā" => growth.exponent;
            "eps", "ε", "A1", "room between β and δ" => growth.slack;
            "norm_A", "‖A‖", "A2", "norm of the mean" => mean.norm;
            "norm_A_Q", "‖A‖_Q", "(7)", "Q-norm of the mean" => mean.weighted_norm;
            "norm_Q", "‖Q‖", "(7)", "norm of the Lyapunov solution" => mean.lyapunov_norm;
            "a", "a", "(7)", "contraction rate of the mean step" => mean.rate();
            "kappa", "κ", "(7)", "root of the condition number of Q" => mean.kappa();
        }
    }

    /// Adds the weights of the function (119) of a window chain.
    pub fn add_window(&mut self, weights: &WindowWeights) {
        self.start("The window chain (Lemma 37)");
        rows! { self:
            "beta0", "β₀", "(121)", "share of the drift spent on the past" => weights.share();
            "c0", "c₀", "(122)", "weight of the past states in W" => weights.weight();
            "c_tilde", "c̃", "(121)", "rate left for the window, twice its c" => weights.rate();
        }
    }

    fn add_power_sum(&mut self, sum: &PowerSum, name: &str, symbol: &str) {
        let name = |stem: &str| format!("{stem}({name})");
        let symbol = |stem: &str| format!("{stem}({symbol})");
        rows! { self:
            &name("R"), &symbol("R"), "Lemma 8", "level of the drift of this power of W" => sum.drift.level;
            &name("c"), &symbol("c"), "Lemma 8", "its rate" => sum.drift.rate;
            &name("b"), &symbol("b"), "Lemma 8", "its offset" => sum.drift.offset;
            &name("R_tilde"), &symbol("R̃"), "(66)", "level of the small set" => sum.level;
            &name("m"), &symbol("m"), "UE1", "its number of steps" => sum.small_set.steps;
            &name("eps"), &symbol("ε"), "UE1", "its mass" => Value::positive(sum.small_set.minorisation);
            &name("psi"), &symbol("ψ"), "(66)", "summed distance to π" => sum.value;
        }
    }

    /// Adds the constants of Theorem 2.
    pub fn add_stability(&mut self, stability: &Stability) {
        self.start("Rosenthal's inequality, at the powers β and pk = 4p̃·(β + 1 − δ)");
        rows! { self:
            "r_A", "r_A", "(76)", "least moment that the growth of Ā allows" => stability.least_moment;
            "p_tilde", "p̃", "(81)", "moment used" => stability.effective_moment;
        }
        self.add_power_sum(&stability.rosenthal.function, "beta", "β");
        self.add_power_sum(&stability.rosenthal.raised, "pk", "pk");
        rows! { self:
            "C_Ros", "C_Ros,4p̃", "(67)", "constant of the inequality" => stability.rosenthal.constant;
        }
        self.start("Theorem 2: stability of the product");
        let terms = stability.terms;
        rows! { self:
            "C0", "C⁽⁰⁾", "(74)", "higher terms of a mean block" => stability.mean_remainder;
            "C1", "C⁽¹⁾", "(75)", "higher terms of a random block" => stability.random_remainder;
            "C2", "C_p⁽²⁾", "(81)", "linear term of a block" => stability.fluctuation;
            "h", "h", "(87)", "length of a block" => stability.block_length;
            "t1", "term 1", "(88)", "1/a" => terms[0];
            "t2", "term 2", "(88)", "1/h" => terms[1];
            "t3", "term 3", "(88)", "range of Lemma 16" => terms[2];
            "t4", "term 4", "(88)", "keeps the C⁽⁰⁾ terms under the rate" => terms[3];
            "t5", "term 5", "(88)", "keeps the C⁽¹⁾ terms under the rate" => terms[4];
            "t6", "term 6", "(88)", "lets Lemma 23 bound the C⁽¹⁾ terms" => terms[5];
            "t7", "term 7", "(88)", "lets Lemma 24 bound the C⁽²⁾ terms" => terms[6];
            "alpha_inf", "α_∞,p", "(88)", "step limit: the least of the terms" => stability.step_limit();
            "C_st", "C_st,p", "(90)", "constant of the bound (8)" => stability.constant(0);
        }
    }

    /// Adds the constants of Theorem 4.
    pub fn add_error_bound(&mut self, error: &ErrorBound) {
        self.start("Theorem 4: the error");
        rows! { self:
            "K", "K", "A3", "order of the growth of b̄" => error.forcing.order;
            "C_bK", "C_b,K", "A3", "bound on the entries of b̄/V^(1/K)" => error.forcing.constant;
            "norm_b", "‖b‖", "(72)", "norm of the mean of b̄" => error.forcing.mean_norm;
            "norm_theta_star", "‖θ*‖", "(30)", "norm of the solution" => error.forcing.solution_norm;
            "c_alpha", "c_α", "A4", "allowed decay of the steps" => error.decay;
            "h(2p)", "h(2p)", "(87)", "length of a block at the moment 2p" => error.stability.block_length;
            "alpha_inf(2p)", "α_∞,2p", "(88)", "step limit at the moment 2p" => error.stability.step_limit();
            "C_st(2p)", "C_st,2p", "(90)", "constant of the transient in (24)" => error.stability.constant(0);
            "phi(1)", "φ(1)", "(68)", "summed distance to π, weighted by V" => error.root_sums[0];
            "phi(p)", "φ(p)", "(68)", "the same by V^(1/p)" => error.root_sums[1];
            "phi(K)", "φ(K)", "(68)", "the same by V^(1/K)" => error.root_sums[2];
            "D_Ros(p)", "D_Ros,p", "(69)", "Rosenthal's constant for powers of V" => error.rosenthal;
            "Ros", "Ros", "(32)", "root of Rosenthal's constant in use" => error.rosenthal_root;
            "C_eps", "C_ε", "(30)", "bound on the entries of ε̄/V^(1/K)" => error.noise;
            "Cbar_A", "C̄_A", "(71)", "moments of Ā − A" => error.matrix_moment;
            "Cbar_b", "C̄_b", "(72)", "moments of b̄ − b" => error.vector_moment;
            "C_J", "C_J,p⁽⁰⁾", "(32)", "leading term J⁽⁰⁾, per √α" => error.leading;
            "C_J(4p)", "C_J,4p⁽⁰⁾", "(32)", "the same at the moment 4p" => error.leading_at_4p;
            "C_H", "C_H,p⁽⁰⁾", "(34)", "remainder H⁽⁰⁾, per √α" => error.remainder;
            "alpha0", "α_∞,p⁽⁰⁾", "(25)", "step limit" => error.step_limit;
        }
    }

    /// Adds the constants of Theorem 5.
    pub fn add_remainder_bound(&mut self, bound: &RemainderBound) {
        self.start("Theorem 5: the remainder");
        rows! { self:
            "Cbar_eps", "C̄_ε", "(101)", "moments of the noise" => bound.noise_moment;
        }
        match bound.proof {
            Proof::Poisson {
                solution,
                leading_at_4p,
            } => {
                rows! { self:
                    "C_P", "C_P", "errata", "moments of the Poisson solution for Ā" => solution;
                    "C_J1f(4p)", "C_J,4p⁽¹ᶠ⁾", "errata", "J⁽¹⁾ at the moment 4p" => leading_at_4p;
                }
            }
            Proof::Coupling {
                weights,
                burkholder,
                parts,
            } => {
                rows! { self:
                    "C_S", "C_S,p", "(91)", "moments of the weights S of (38)" => weights;
                    "C_B", "C_B,p", "(92)", "constant of Burkholder's inequality" => burkholder;
                    "K1", "C₁", "(102)", "terms within a block" => parts[0];
                    "K2", "C₂", "(105)", "decoupled terms" => parts[1];
                    "K3", "C₃", "(107)", "failures of the coupling" => parts[2];
                    "K4", "C₄", "(109)", "their sum for a constant step" => parts[3];
                    "K5", "C₅", "(111)", "their sum under A5" => parts[4];
                }
            }
        }
        rows! { self:
            "C_J1f", "C_J,p⁽¹ᶠ⁾", "(109)", "J⁽¹⁾ for a constant step" => bound.fixed.leading;
            "C_Hf", "C_H,p⁽ᶠ⁾", "(113)", "H⁽¹⁾ for a constant step" => bound.fixed.remainder;
            "C_f", "C_p⁽ᶠ⁾", "(95)", "constant of (37) for a constant step" => bound.fixed.total();
        }
        if let Some(decreasing) = bound.decreasing {
            rows! { self:
                "C_J1d", "C_J,p⁽¹ᵈ⁾", "(111)", "J⁽¹⁾ under A5" => decreasing.leading;
                "C_Hd", "C_H,p⁽ᵈ⁾", "(115)", "H⁽¹⁾ under A5" => decreasing.remainder;
                "C_d", "C_p⁽ᵈ⁾", "(95)", "constant of (37) under A5" => decreasing.total();
            }
        }
        self.push("alpha1", "α_∞,p⁽¹⁾", "(93)", "step limit", bound.step_limit);
    }
}
