"""How a text table is laid out: its delimiter, decimal mark, header and first data line."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tomobin.errors import InputError

_SPREADSHEET_ERROR = r"#(N/A|(DIV/0|VALUE|REF|NUM|NULL)!|NAME\?)"
NULL_WORDS = rf"(?i)^(|na|n/a|{_SPREADSHEET_ERROR}|<na>|null|none|masked|\\n|-+|—|–|\?|\.)$"  # noqa: RUF001
_NUMBER = re.compile(r"(?i)[-+−]?((\d+|\d*[.,]\d+|\d+\.)([ed][-+]?\d+)?|nan|inf(inity)?)")  # noqa: RUF001
COMMENT = r"^\s*#"
ERROR_ROW = rf"^\s*{_SPREADSHEET_ERROR}"
"""A row that starts like a comment. Arrow's patterns have no look-ahead to join the two."""
_DELIMITERS = ("\t", ";", "|", ",", None)
_SAMPLE_LINES = 200


@dataclass(frozen=True)
class TextLayout:
    names: tuple[str, ...]
    delimiter: str | None
    """None for runs of white space."""
    decimal_comma: bool
    skip_lines: int
    """The lines before the first row."""
    sample: list[list[str]]
    """The cells of the first rows."""


def quoted_rows(lines: Iterable[str], delimiter: str | None) -> Any:
    """A csv.reader over lines that may hold quoted cells."""
    if delimiter is None:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter or " ", skipinitialspace=True)


def _split_line(line: str, delimiter: str | None) -> list[str]:
    cells = next(quoted_rows([line], delimiter)) if '"' in line else line.split(delimiter)
    return [cell.strip() for cell in cells]


def _is_comment(line: str) -> bool:
    return bool(re.match(COMMENT, line)) and not re.match(ERROR_ROW, line)


def detect_text_layout(lines: Sequence[str], *, name: str) -> TextLayout:
    """The layout, from the first lines of the file called `name`."""
    if any("\0" in line for line in lines):
        raise InputError(
            f"{name} is not Parquet, HDF5, FITS or UTF-8 text. If it is UTF-16 text or a "
            "spreadsheet, save it as CSV in UTF-8."
        )
    body = [k for k, line in enumerate(lines) if line.strip() and not _is_comment(line)]
    body = body[:_SAMPLE_LINES]
    numbers = {
        mark: sum(_numbers(_split_line(lines[k], mark)) for k in body) for mark in _DELIMITERS
    }
    delimiter = max(numbers, key=numbers.__getitem__)
    if delimiter is None and numbers["\t"]:
        # Spaces beside tabs are within cells ("NGC 300"), unless the header is spaced too.
        with suppress(InputError):
            tabbed = _layout(lines, body, "\t", name)
            if not any(" " in column for column in tabbed.names):
                return tabbed
        with suppress(InputError):
            return _layout(lines, body, None, name)
        delimiter = "\t"
    return _layout(lines, body, delimiter, name)


def _layout(
    lines: Sequence[str], body: Sequence[int], delimiter: str | None, name: str
) -> TextLayout:
    """`body` indexes the lines that are neither blank nor comments."""
    cells = {k: _split_line(lines[k], delimiter) for k in body}
    numeric = {k: _numbers(row) for k, row in cells.items() if _numbers(row)}
    if not numeric:
        raise InputError(f"{name} is empty: it has no rows of numbers. Give a table of galaxies.")
    usual = Counter(numeric.values()).most_common(1)[0][0]
    first = min(k for k, count in numeric.items() if count > usual / 2)
    sample = [cells[k] for k in numeric if k >= first]
    width = Counter(len(row) for row in sample).most_common(1)[0][0]
    sample = [row for row in sample if len(row) == width]

    header_line, names = _header(lines[:first], delimiter, width, name)
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) < width and not any(any(row[len(names) :]) for row in sample):
        names += [""] * (width - len(names))  # each row ends in a delimiter
    if len(names) != width:
        gap = abs(width - len(names))
        raise InputError(
            f"The header of {name} (line {header_line + 1}) has {len(names)} names for {width} "
            f"columns: it is {'one name' if gap == 1 else f'{gap} names'} "
            f"{'short' if len(names) < width else 'too long'}, so the columns cannot be told "
            "apart. Give each column one name."
            + (" Decimal commas need another delimiter." if delimiter == "," and gap > 2 else "")
        )
    # Units or a rule may follow the header. A row of missing values is a row.
    start = min(k for k in cells if k > header_line and (k in numeric or _all_missing(cells[k])))
    numbers = [cell for row in sample for cell in row if _NUMBER.fullmatch(cell)]
    decimal_comma = sum("," in cell for cell in numbers) > sum("." in cell for cell in numbers)
    return TextLayout(tuple(names), delimiter, decimal_comma, start, sample)


def _numbers(cells: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _all_missing(cells: Sequence[str]) -> bool:
    return all(re.match(NULL_WORDS, cell) and not cell.startswith("-") for cell in cells)


def _header(
    lines: Sequence[str], delimiter: str | None, width: int, name: str
) -> tuple[int, list[str]]:
    """The line above the rows that best reads as column names, and the names."""
    numbered = [
        (k, match)
        for k, line in enumerate(lines)
        if (match := re.match(r"#\s*(\d+)\s+(\S+)", line))
    ]
    if [int(match[1]) for _, match in numbered] == list(range(1, width + 1)):
        return numbered[-1][0], [match[2] for _, match in numbered]  # Source Extractor's style

    candidates = []
    for k, line in enumerate(lines):
        text = line.lstrip(" ").lstrip("#")
        names = _split_line(text, delimiter)
        if len(names) == 1 and delimiter == "\t":
            names = text.split()
        words = {
            cell for cell in names if re.search(r"[^\W\d]", cell) and not _NUMBER.fullmatch(cell)
        }
        if len(words) >= 2 and len(words) > len(names) / 2:
            candidates.append((-abs(len(names) - width), line[0] != "#", len(words), k, names))
    if not candidates:
        raise InputError(
            f"{name} has no header above its first row (line {len(lines) + 1}). "
            "Add a line of column names, with the same delimiter as the rows."
        )
    *_, line_number, names = max(candidates)
    return line_number, names
