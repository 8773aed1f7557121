"""The random programs of random_programs.py, on inputs that are sharded in every way."""

import numpy as np

from oracle import assert_same
from samples import pick


def any_shard(rng, ndim, members):
    """`members` is the name of a group, or the number of devices in the pool."""
    axis = int(rng.integers(-ndim, ndim)) if ndim and rng.random() < 0.9 else None
    if isinstance(members, str):
        return {"axis": axis, "group": members}
    count = pick(rng, [members, members, members, int(rng.integers(1, members + 1))])
    order = rng.permutation(members) if rng.random() < 0.3 else np.arange(members)
    return {"axis": axis, "devices": order[:count].tolist()}


def with_shard_keys(program, rng, members):
    """Some steps lay their result out anew."""
    steps = []
    for index, given in enumerate(program.steps):
        step, ndim = dict(given), program.ranks.get(index)
        if isinstance(members, str):
            step.pop("device", None)
        is_free = ndim is not None and not {"out_device", "overwrite"} & set(step)
        if is_free and rng.random() < 0.08:
            step["shard"] = any_shard(rng, ndim, members)
        steps.append(step)
    return steps


def check_sharded(client, program, members, **keys):
    """As `check`. Returns the reply."""
    rng = np.random.default_rng(program.seed)
    resident = {name: value for name, value in program.names.items() if not name.startswith("$")}
    shards = {
        name: any_shard(rng, array.ndim, members) if rng.random() < 0.85 else None
        for name, (array, _) in program.inputs.items()
    }
    steps = with_shard_keys(program, rng, members)
    try:
        for name, (array, _) in program.inputs.items():
            client.call("put", x=array, out=name, shard=shards[name])
        reply = client.request("run", steps=steps, **{"return": program.returns}, **keys)
        for name in program.returns:
            assert_same(reply.result[name], program.names[name].array, name)
        for name, value in resident.items():
            assert_same(client.get(name), value.array, name)
            client.delete(name)
    except Exception as error:
        laid = {i: step["shard"] for i, step in enumerate(steps) if "shard" in step}
        raise AssertionError(f"{error}\n\nin the program of {program}\n{shards}\n{laid}") from error
    return reply
