"""Python's protocols that read an array's values."""

from __future__ import annotations

import math
import operator
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import DTypeLike

from ._convert import Array


class Values:
    """A 0-d array also does what NumPy's scalars do, since it stands where they would."""

    @property
    def dtype(self) -> np.dtype[Any]:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Values:
        raise NotImplementedError

    def _download(self) -> Array:
        raise NotImplementedError

    def _download_some(self, positions: dict[int, list[int]]) -> Array:
        """Only these positions of these axes."""
        raise NotImplementedError

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a remote array cannot be read without a copy")
        return self.to_numpy(dtype)

    def to_numpy(self, dtype: DTypeLike | None = None) -> Array:
        """Downloads it. Matplotlib looks for this method, and otherwise goes item by item."""
        return np.asarray(self._download(), dtype)

    def tolist(self) -> Any:
        return self._download().tolist()

    def tobytes(self, order: Literal["C", "F", "A"] = "C") -> bytes:
        return self._download().tobytes(order)

    def item(self, *index: Any) -> Any:
        """The only value, or that at a flat position, or at one position for each axis."""
        shape = self.shape
        if not index:
            if math.prod(shape) != 1:
                raise ValueError(f"an array of shape {shape} is not one number")
            return self._download().item()
        if len(index) == 1 and isinstance(index[0], tuple):
            index = index[0]
        elif len(index) == 1:
            index = np.unravel_index(range(math.prod(shape))[index[0]], shape)
        if len(index) != len(shape):
            raise ValueError(f"an array of shape {shape} needs {len(shape)} indices")
        return self[index].item()

    def _scalar(self, use: str) -> Any:
        if shape := self.shape:
            raise TypeError(f"only a 0-d array can be {use}, and this one has shape {shape}")
        return self._download()[()]

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError(f"only an integer can be an index, and this array is {self.dtype}")
        return operator.index(self._scalar("an index"))

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._scalar("given to round"), ndigits)

    def __trunc__(self) -> int:
        return int(self)

    def _real(self) -> float:
        """Unlike `float`, this keeps every digit of an integer."""
        return cast(float, self.item())

    def __floor__(self) -> int:
        return math.floor(self._real())

    def __ceil__(self) -> int:
        return math.ceil(self._real())

    def __bytes__(self) -> bytes:
        return self.tobytes()

    def __format__(self, spec: str) -> str:
        if not spec and self.shape:
            return str(self)
        return format(self._scalar("formatted as a number"), spec)

    def __str__(self) -> str:
        """As NumPy prints it. Of a large array, only the edges that are shown are downloaded."""
        options, shape = np.get_printoptions(), self.shape
        edge = options["edgeitems"]
        # One item more than is shown makes NumPy put its dots there.
        ends = [*range(edge + 1), *range(-edge, 0)]
        long_axes = {axis: ends for axis, length in enumerate(shape) if length > 2 * edge}
        if math.prod(shape) <= options["threshold"] or not long_axes:
            return str(self._download())
        return np.array2string(self._download_some(long_axes), threshold=0)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the values, since the name may not outlive this process."""
        return np.asarray, (self._download(),)
