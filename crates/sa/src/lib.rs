//! Linear stochastic approximation and LMS filters on Markov data, with a fast simulator.
