"""The peers of the libraries' other features."""

from chains import (
    berbee_coefficient,
    berbee_sequence,
    doeblin,
    exact_drift,
    maximal_coupling,
    sampled_drift,
)
from comparison import main
from paths import continuous_td, decomposition, own_matrices

if __name__ == "__main__":
    main(
        continuous_td, own_matrices, decomposition, exact_drift, sampled_drift,
        doeblin, maximal_coupling, berbee_coefficient, berbee_sequence,
    )  # fmt: skip
