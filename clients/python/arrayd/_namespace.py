"""Keeps a name from being read on a server where it means another array."""

from __future__ import annotations

from typing import Any

from ._wire import Resident


class Endpoint:
    """A way to one namespace of one server. Several may lead to the same one."""

    _namespace_id: int | None = None

    def call(self, op: str, /, **args: Any) -> Any:
        raise NotImplementedError

    def _name_of(self, array: Resident) -> str:
        if (home := array._home()) is not None and home is not self:
            self._require_same_names(home)
        return array._resident_name()

    def _require_same_names(self, home: object) -> None:
        if isinstance(home, Endpoint) and not self._shares_names(home):
            raise ValueError(
                "an array or a function belongs to another client, whose server or namespace is "
                "not this one's; asarray copies an array"
            )

    def _shares_names(self, other: Endpoint) -> bool:
        # Ids change when a server restarts, so only a match is taken from memory.
        if self._namespace_id is None or self._namespace_id != other._namespace_id:
            for endpoint in (self, other):
                endpoint._namespace_id = endpoint.call("devices")["namespace_id"]
        return self._namespace_id == other._namespace_id
