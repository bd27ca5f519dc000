"""CSV, TSV and white-space tables, streamed in blocks and parsed by Arrow's string kernels."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tomobin.catalogs.containers import open_bytes, reading
from tomobin.catalogs.table import Batch, Table, from_arrow
from tomobin.catalogs.text_header import (
    COMMENT,
    ERROR_ROW,
    NULL_WORDS,
    TextLayout,
    detect_text_layout,
    quoted_rows,
)
from tomobin.errors import InputError

_BLOCK_CHARS = 1 << 22
_HEAD_CHARS = 1 << 19
_MOST_LINES_IN_CELL = 20
_TOLERATED = 0.001
"""The share of a block's rows that may be unreadable. More is a fault of the format."""
_TOTAL = r'(?i)^[\s,;|"]*((grand |sub)?totals?|sum|mean|average):?[\s,;|"]'
_GROUPED = r"^[-+]?\d{1,3}([,.'\pZ]\d{3})+([.,]\d+)?$"
_FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"


def open_text(path: Path) -> Table:
    with _opened(path) as stream:
        head = _next_block(stream, _HEAD_CHARS)
        layout = detect_text_layout(head.split("\n"), name=path.name)

    def batches(columns: Sequence[str], batch_rows: int, id_column: str | None) -> Iterator[Batch]:
        with _opened(path) as stream:
            for _ in range(layout.skip_lines):
                stream.readline()
            first_line = layout.skip_lines + 1
            # A small first block keeps a look at the first rows cheap.
            text = _next_block(stream, _HEAD_CHARS)
            while text:
                cells, starts, lines = _rows(text, first_line, layout, path.name)
                block = _parse(cells, starts, lines, layout, columns, id_column, path.name)
                for start in range(0, len(starts), batch_rows):
                    yield {name: block[name][start : start + batch_rows] for name in columns}
                first_line += text.count("\n")
                text = _next_block(stream, _BLOCK_CHARS)

    return Table(path.name, layout.names, None, batches)


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    with (
        reading(path, "text"),
        io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", errors="replace") as stream,
    ):
        yield stream


def _next_block(stream: TextIO, chars: int) -> str:
    """Whole lines, which do not end within a quoted cell."""
    text = stream.read(chars) + stream.readline(_BLOCK_CHARS)
    for _ in range(_MOST_LINES_IN_CELL):
        if '"' not in text or text.count('"') % 2 == 0:
            break
        text += stream.readline(_BLOCK_CHARS)
    return text


def _parse(
    cells: pa.Array,
    starts: NDArray[np.int64],
    lines: NDArray[np.int64],
    layout: TextLayout,
    columns: Sequence[str],
    id_column: str | None,
    name: str,
) -> Batch:
    strings = {
        column: pc.utf8_trim_whitespace(cells.take(_indices(starts, layout.names.index(column))))
        for column in columns
    }
    block = {
        column: _floats(strings[column], lines, layout, f"{column!r} of {name}")
        for column in columns
        if column != id_column
    }
    if id_column:
        sample = [row[layout.names.index(id_column)] for row in layout.sample]
        garbled = reduce(pc.and_, (values.is_null() for values in block.values()))
        block[id_column] = _identifiers(strings[id_column], sample, garbled)
    return block


def _rows(
    text: str, first_line: int, layout: TextLayout, name: str
) -> tuple[pa.Array, NDArray[np.int64], NDArray[np.int64]]:
    """All cells; each row's first cell, or -1 if it has the wrong number; and its line number."""
    data = text.encode()
    bounds = pa.py_buffer(np.array([0, len(data)], dtype=np.int32))
    whole = pa.Array.from_buffers(pa.string(), 1, [None, bounds, pa.py_buffer(data)])
    lines = pc.split_pattern(whole, "\n").values
    skipped = pc.and_not(
        pc.match_substring_regex(lines, rf'{COMMENT}|^[\s,;|"`\x1a]*$'),
        pc.match_substring_regex(lines, ERROR_ROW),
    )
    numbers = first_line + np.flatnonzero(from_arrow(skipped) == 0)
    lines = lines.filter(pc.invert(skipped))
    if (totals := np.flatnonzero(from_arrow(pc.match_substring_regex(lines, _TOTAL)))).size:
        raise InputError(
            f"Line {numbers[totals[0]]:,} of {name} is a total, not a galaxy. Delete it."
        )
    if '"' in text:
        rows, firsts = _split_quoted(lines.to_pylist(), numbers, layout.delimiter, name)
        numbers = numbers[firsts]
    elif layout.delimiter:
        rows = pc.split_pattern(lines, layout.delimiter)
    else:
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    offsets = from_arrow(rows.offsets).astype(np.int64)
    widths = np.diff(offsets)
    ragged = widths != len(layout.names)
    cut_short = ragged.size and ragged[-1] and not text.endswith("\n")
    if cut_short or _too_many(ragged):
        row = -1 if cut_short else int(np.argmax(ragged))
        raise InputError(
            f"Line {numbers[row]:,} of {name} has {widths[row]} values for {len(layout.names)} "
            f"columns: {' '.join(rows[row].as_py())[:60]!r}. "
            + ("The file may be truncated. " if cut_short else "")
            + "Correct or delete the line, or start it with #."
        )
    return rows.values, np.where(ragged, -1, offsets[:-1]), numbers


def _split_quoted(
    lines: list[str], numbers: NDArray[np.int64], delimiter: str | None, name: str
) -> tuple[pa.Array, list[int]]:
    """Each row's cells, and the index of its first line: a quoted cell may span lines."""
    reader = quoted_rows([*lines, ""], delimiter)
    rows: list[list[str]] = []
    firsts = [0]
    with suppress(csv.Error):
        for row in reader:
            if not row:
                return pa.array(rows, pa.list_(pa.string())), firsts[:-1]
            if reader.line_num > min(len(lines), firsts[-1] + _MOST_LINES_IN_CELL):
                break
            rows.append(row)
            firsts.append(reader.line_num)
    raise InputError(
        f"Line {numbers[firsts[-1]]:,} of {name} opens a quote that is not closed. "
        "Close or delete it."
    )


def _too_many(bad: NDArray[np.bool_]) -> bool:
    return bool(np.count_nonzero(bad) > _TOLERATED * len(bad) + (len(bad) >= 100))


def _indices(starts: NDArray[np.int64], column: int) -> pa.Array:
    """Where a column's cells are; null for ragged rows. Unlike pa.array, this spares pandas."""
    valid = pa.py_buffer(np.packbits(starts >= 0, bitorder="little"))
    return pa.Array.from_buffers(pa.int64(), len(starts), [valid, pa.py_buffer(starts + column)])


def _floats(strings: pa.Array, lines: NDArray[np.int64], layout: TextLayout, where: str) -> Any:
    """A column as floats. Missing values, and a rare unreadable one, become NaN."""
    spelled = strings
    if layout.decimal_comma:
        # Beside decimal commas a point groups thousands. Such a cell is made unreadable.
        spelled = pc.replace_substring(pc.replace_substring(spelled, ".", "'"), ",", ".")
    try:
        return spelled.cast(pa.float64())
    except pa.ArrowInvalid:
        pass
    for pattern, plain in (
        ("\N{MINUS SIGN}", "-"),
        (r"(\d)[dD]([-+]?\d)", r"\1e\2"),
        ("(?i)^true$", "1"),
        ("(?i)^false$", "0"),
    ):
        spelled = pc.replace_substring_regex(spelled, pattern, plain)
    readable = pc.match_substring_regex(spelled, _FLOAT)
    known = pc.or_(readable, pc.match_substring_regex(strings, NULL_WORDS))
    unreadable = np.ma.filled(from_arrow(known), 1) == 0
    # Grouped thousands strike only the brightest rows, so even one is a fault of the format.
    grouped = unreadable & (
        np.ma.filled(from_arrow(pc.match_substring_regex(strings, _GROUPED)), 0) == 1
    )
    if grouped.any() or _too_many(unreadable):
        row = int(np.argmax(grouped if grouped.any() else unreadable))
        example = "1234,5" if layout.decimal_comma else "1234.5"
        raise InputError(
            f"Column {where} holds {strings[row].as_py()[:40]!r} on line {lines[row]:,}, which is "
            f"not a number. Write numbers as in {example}, and leave missing ones empty or NaN."
        )
    return pc.if_else(readable, spelled, pa.nulls(len(spelled), pa.string())).cast(pa.float64())


def _identifiers(strings: pa.Array, sample: Sequence[str], garbled: pa.Array) -> pa.Array:
    """Integers if the first rows hold plain ones that fit 64 bits, and otherwise text.

    A `garbled` row has no numbers at all, and is not expected to have an identifier.
    """
    given = [cell for cell in sample if not re.match(NULL_WORDS, cell)]
    plain = [re.fullmatch(r"(0|-?[1-9]\d{0,18})([.,]0+)?", cell) for cell in given]
    if not all(match and abs(int(match[1])) < 2**63 for match in plain):
        return strings
    with suppress(pa.ArrowInvalid):
        return strings.cast(pa.int64())
    strings = pc.replace_substring_regex(strings, r"[.,]0+$", "")
    junk = pc.and_not(garbled, pc.ascii_is_decimal(strings))
    missing = pc.or_(pc.match_substring_regex(strings, NULL_WORDS), junk)
    try:
        return pc.if_else(missing, pa.nulls(len(strings), pa.string()), strings).cast(pa.int64())
    except pa.ArrowInvalid as error:
        raise InputError(
            f"The identifiers start as 64-bit integers but do not go on so ({error}). "
            'Correct that one, or set columns.id = "".'
        ) from error
