"""Takes nested tuples, lists and dictionaries apart, and puts them together around other leaves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ._ragged import Ragged

# None for a leaf; otherwise a container's type, its keys if it has any, and its items' structures.
Structure = tuple[type, tuple[Any, ...], tuple["Structure", ...]] | None


def flatten(tree: Any, leaves: list[Any]) -> Structure:
    """Appends to `leaves`."""
    kind = type(tree)
    keys: tuple[Any, ...] = ()
    if kind is dict:
        keys, tree = tuple(tree), tree.values()
    elif kind is Ragged:
        keys, tree = ("values", "offsets"), (tree.values, tree.offsets)
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        keys = tree._fields
    elif kind is not tuple and kind is not list:
        leaves.append(tree)
        return None
    return kind, keys, tuple([flatten(item, leaves) for item in tree])


def unflatten(structure: Structure, leaves: Sequence[Any]) -> Any:
    return leaves[0] if structure is None else _build(structure, iter(leaves))


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [_build(child, leaves) for child in children]
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    return kind(items) if kind is tuple or kind is list else kind(*items)


def labels(structure: Structure, stem: str = "") -> list[str]:
    """A name for each leaf, such as `state_0` or `weights_bias`."""
    if structure is None:
        return [stem]
    _, keys, children = structure
    return [
        label
        for key, child in zip(keys or range(len(children)), children, strict=True)
        for label in labels(child, f"{stem}_{key}" if stem else str(key))
    ]


def outline(structure: Structure) -> str:
    """Such as `(*, (*, *))`. Lists and tuples look alike, and the order of keys shows."""
    if structure is None:
        return "*"
    kind, keys, children = structure
    items = [outline(child) for child in children]
    if kind is dict:
        return "{" + ", ".join(f"{k!r}: {item}" for k, item in zip(keys, items, strict=True)) + "}"
    return f"({', '.join(items)})"
