"""Whole jobs, by field. Each function here makes one, given whether its sizes are tiny.

They are written as a user of NumPy would write them, and not for any one contender.
"""

from collections.abc import Callable

from job import Job
from jobs import imaging, learning, sampling, signals, solvers, statistics

FIELDS: dict[str, list[Callable[[bool], Job]]] = {
    "signals": [signals.welch, signals.range_doppler, signals.mel_spectrogram],
    "imaging": [imaging.richardson_lucy, imaging.total_variation],
    "solvers": [solvers.conjugate_gradient, solvers.allen_cahn, solvers.sinkhorn, solvers.n_body],
    "statistics": [statistics.kalman, statistics.logistic_regression, statistics.gaussian_process],
    "learning": [learning.k_means, learning.perceptron],
    "sampling": [sampling.asian_option, sampling.metropolis],
}
