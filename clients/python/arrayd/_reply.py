"""What a successful call gives back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict


class Info(TypedDict):
    """A resident array. `device` is an index into the pool, "host" or "sharded"."""

    name: str
    dtype: str
    shape: list[int]
    nbytes: int
    device: int | str
    version: int


@dataclass(frozen=True)
class Reply:
    """`stats` is empty unless the call computed; `kept` holds a program's named outputs.

    `tasks` is what a dry run with `explain` would launch.
    """

    result: Any
    stats: dict[str, Any]
    warnings: list[dict[str, str]]
    kept: dict[str, Info]
    tasks: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def from_json(cls, body: Mapping[str, Any]) -> Reply:
        return cls(
            result=body.get("result"),
            stats=body.get("stats") or {},
            warnings=body.get("warnings") or [],
            kept=body.get("kept") or {},
            tasks=body.get("tasks") or [],
        )
