"""The Table record: named columns, read in batches, whatever holds them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobin.errors import InputError, suggest

MISSING_ID = -1
"""The identifier of a row whose integer identifier is null."""

PEEK_ROWS = 2000

Batch = dict[str, Any]
"""Column name to a NumPy array, a masked array or an Arrow array."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    rows: int | None
    """None where only reading it all would tell."""
    batches: Callable[[Sequence[str], int, str | None], Iterator[Batch]]
    """(columns, most rows in a batch, the column that holds identifiers) to the batches."""
    units: Mapping[str, str] = field(default_factory=dict)

    def find(self, wanted: str, *, role: str) -> str:
        """The column called `wanted`, in any letter case if none is spelled exactly so."""
        matches = [column for column in self.columns if column == wanted] or [
            column for column in self.columns if column.lower() == wanted.lower()
        ]
        if not matches:
            raise InputError(
                f"{self.name} has no column {wanted!r} for {role}. {suggest(wanted, self.columns)}"
            )
        if len(matches) > 1:
            raise InputError(
                f"{self.name} has {len(matches)} columns called {wanted!r} "
                f"({', '.join(matches)}), so {role} is ambiguous. Rename all but one."
            )
        return matches[0]

    def numbers(self, batch: Batch, column: str, dtype: type[np.floating]) -> NDArray[Any]:
        """A column of `batch` as native floats, with NaN for null and masked entries."""
        values = batch[column]
        try:
            if not isinstance(values, np.ndarray):
                values = from_arrow(values)
            if values.dtype.kind in "mMcV":
                raise TypeError(f"its type is {values.dtype}")
            with np.errstate(over="ignore"):
                return np.ma.filled(values.astype(dtype, copy=False), np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {column!r} of {self.name} must hold numbers ({error}). "
                "Convert it, or map another column."
            ) from error

    def peek(self, columns: Sequence[str]) -> list[NDArray[np.float64]]:
        """The first rows of each column, for telling what it holds. Empty if not numbers."""
        try:
            batch = next(self.batches(columns, PEEK_ROWS, None), None)
            if batch is not None:
                return [self.numbers(batch, column, np.float64) for column in columns]
        except InputError:
            if len(columns) > 1:
                return [self.peek([column])[0] for column in columns]
        return [np.empty(0) for _ in columns]


def identifiers(values: Any) -> NDArray[Any]:
    """A column as 64-bit integers or text. Nulls become `MISSING_ID` or ""."""
    if not isinstance(values, np.ndarray):
        values = from_arrow(values)
    kind = values.dtype.kind
    if kind in "iu":
        if kind == "u" and values.dtype.itemsize == 8:
            return np.ma.filled(values.astype(np.uint64), np.iinfo(np.uint64).max)
        return np.ma.filled(values.astype(np.int64), MISSING_ID)
    if kind == "f":
        return np.nan_to_num(np.ma.filled(values.astype(np.float64), np.nan), nan=MISSING_ID)
    if kind == "O" and all(type(value) is int and abs(value) < 2**63 for value in values):
        return values.astype(np.int64)
    if kind == "O":
        values = np.array([_text(value) for value in values.tolist()], dtype=str)
    elif kind == "S":
        values = np.strings.decode(np.ma.filled(values, b""), errors="replace")
    return np.strings.strip(np.ma.filled(values.astype(str), ""))


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def from_arrow(values: Any) -> NDArray[Any]:
    """Numbers are viewed in place: Arrow's own conversion imports pandas, and makes floats."""
    import pyarrow as pa

    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_boolean(values.type) or pa.types.is_null(values.type):
        values = values.cast(pa.int8())
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return values.to_numpy(zero_copy_only=False)
    kind = "f" if pa.types.is_floating(values.type) else str(values.type)[0]
    validity, data = values.buffers()
    stop = values.offset + len(values)
    array = np.frombuffer(data or b"", f"{kind}{values.type.byte_width}", stop)[values.offset :]
    if not values.null_count:
        return array
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=stop, bitorder="little")
    return np.ma.masked_array(array, mask=valid[values.offset :] == 0)
