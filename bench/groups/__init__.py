"""Each group is a module with a function that lists its cases, given whether sizes are tiny."""

from collections.abc import Callable, Sequence

from case import Case
from groups import (
    batched,
    calls,
    cholesky,
    collectives,
    decompositions,
    fft,
    fft_chains,
    first_call,
    jobs,
    kernels,
    lanes,
    matrices,
    neighbours,
    network,
    order,
    out_of_core,
    overhead,
    pauses,
    program,
    ragged,
    reductions,
    rows,
    scaling,
    shards,
    sweep,
    zeromq,
)
from study import Setting, Study

GROUPS: dict[str, Callable[[bool], Sequence[Case]]] = {
    "fft": fft.cases,
    "cholesky": cholesky.cases,
    "single": cholesky.single_cases,
    "batched": batched.cases,
    "matrices": matrices.cases,
    "decompositions": decompositions.cases,
    "kernels": kernels.cases,
    "reductions": reductions.cases,
    "rows": rows.cases,
    "ragged": ragged.cases,
    "order": order.cases,
    "program": program.cases,
    "fft_chains": fft_chains.cases,
}

# These measure in their own way.
STUDIES: dict[str, Study] = {
    "jobs": jobs.study,
    "calls": calls.study,
    "overhead": overhead.study,
    "first_call": first_call.study,
    "sweep": sweep.study,
    "pauses": pauses.study,
    "lanes": lanes.study,
    "out_of_core": out_of_core.study,
    "network": network.study,
    "zeromq": zeromq.study,
    "neighbours": neighbours.study,
    "collectives": collectives.study,
    "scaling": scaling.study,
    "shards": shards.study,
}


def chosen_cases(group: str, setting: Setting) -> list[Case]:
    return [case for case in GROUPS[group](setting.quick) if setting.wants(case.name)]
