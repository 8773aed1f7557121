"""Writes the JSON steps of a random program as formulas that mean the same."""

import numpy as np

BINARY = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "floor_divide": "//",
    "remainder": "%",
    "matmul": "@",
    "bitwise_xor": "^",
    "less": "<",
    "greater_equal": ">=",
    "not_equal": "!=",
}
UNARY = {"negative": "-", "bitwise_invert": "~"}
ARRAY_KEYS = {"x", "y", "a", "b", "arrays", "condition", "indices", "offsets", "operands", "values"}


def subscript(entry):
    if isinstance(entry, int):
        return str(entry)
    return ":".join("" if bound is None else str(bound) for bound in entry or [None, None])


def expression(op, args):
    """`args` holds text, except for the index of a slice."""
    if op in BINARY and args.keys() == {"a", "b"}:
        return f"({args['a']} {BINARY[op]} {args['b']})"
    if op in UNARY and args.keys() == {"x"}:
        return f"({UNARY[op]}{args['x']})"
    if op == "slice" and args.keys() == {"x", "index"}:
        return f"{args['x']}[{', '.join(map(subscript, args['index']))}]"
    # The generator gives an operation's first argument first.
    (_, first), *others = args.items()
    return f"{op}({', '.join([first, *(f'{key}={text}' for key, text in others)])})"


def targets(out):
    return out if isinstance(out, str) else ", ".join(name or "_" for name in out.values())


def reads(step, name):
    arrays = [step[key] for key in ARRAY_KEYS & step.keys()]
    items = [item for arg in arrays for item in (arg if isinstance(arg, list) else [arg])]
    return sum(isinstance(item, str) and item == name for item in items)


def is_for_next_step(steps, at, returns):
    """Whether the next step reads this one's result, once, and nothing else ever does."""
    name = steps[at]["out"]
    if isinstance(name, dict):
        return False
    if not name.startswith("$") or at + 1 == len(steps) or reads(steps[at + 1], name) != 1:
        return False
    if "overwrite" in steps[at] or "overwrite" in steps[at + 1]:
        return False
    for step in steps[at + 1 :]:
        if step is not steps[at + 1] and reads(step, name):
            return False
        if step["out"] == name:
            return True
    return name not in returns


def as_formulas(steps, returns, most_nested=8):
    """Gives the formulas, and the binary arrays of the steps, which must be put under their names.

    A value that only the next step reads becomes a part of that step's formula.
    """
    formulas, arrays, inner, depth = [], {}, {}, 0

    def spell(arg):
        if isinstance(arg, np.ndarray):
            arrays[name := f"sent-{len(arrays)}"] = arg
            return f"array({name!r})"
        if isinstance(arg, list):
            return f"[{', '.join(map(spell, arg))}]"
        return inner.get(arg, arg) if isinstance(arg, str) else repr(arg)

    for at, step in enumerate(steps):
        args = {
            key: spell(arg) if key in {*ARRAY_KEYS, "index"} else repr(arg)
            for key, arg in step.items()
            if key not in ("op", "out")
        }
        if step["op"] == "slice" and len(args) == 2:
            args["index"] = step["index"]
        text = expression(step["op"], args)
        if depth < most_nested and is_for_next_step(steps, at, returns):
            inner, depth = {step["out"]: text}, depth + 1
        else:
            inner, depth = {}, 0
            formulas.append(f"{targets(step['out'])} = {text}")
    return formulas, arrays
