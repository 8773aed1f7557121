"""Each group is a module with a function that lists its cases, given whether sizes are tiny."""

from collections.abc import Callable, Sequence

from case import Case
from groups import (
    batched,
    cholesky,
    collectives,
    fft,
    kernels,
    lanes,
    network,
    out_of_core,
    pauses,
    program,
    ragged,
    reductions,
    scaling,
)
from study import Study

GROUPS: dict[str, Callable[[bool], Sequence[Case]]] = {
    "fft": fft.cases,
    "cholesky": cholesky.cases,
    "single": cholesky.single_cases,
    "batched": batched.cases,
    "kernels": kernels.cases,
    "reductions": reductions.cases,
    "ragged": ragged.cases,
    "program": program.cases,
}

# These measure in their own way.
STUDIES: dict[str, Study] = {
    "pauses": pauses.study,
    "lanes": lanes.study,
    "out_of_core": out_of_core.study,
    "network": network.study,
    "collectives": collectives.study,
    "scaling": scaling.study,
}
