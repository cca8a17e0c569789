"""Splitting lines into cells, and finding the separator that does it best."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

_SEPARATORS = ("\t", ";", "|", ",", " ")  # in order of preference, since commas may be decimal
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")

Row = list[str]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def as_number(cell: str) -> float:
    return float(cell.replace(",", "."))


def csv_reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    return ([cell.strip() for cell in row] for row in csv_reader(lines, separator))


def filled_width(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def usual_width(rows: list[Row]) -> int:
    """The commonest length among the rows that hold numbers; the greatest, if there is a tie."""
    counts = Counter(len(row) for row in [row for row in rows if any(map(is_number, row))] or rows)
    return max(counts, key=lambda width: (counts[width], width))


def find_separator(lines: list[str]) -> str:
    return max(_SEPARATORS, key=lambda separator: _fitness(lines, separator))


def _fitness(lines: list[str], separator: str) -> float:
    """The share of cells that the separator makes numbers of; 0 if it does not split the rows."""
    try:
        rows = [row for row in split(map(str.strip, lines), separator) if any(row)][-20:]
    except csv.Error:
        return 0
    cells = [cell for row in rows for cell in row if cell]
    if not rows or usual_width(rows) < 2:
        return 0
    if separator == " " and all(";" in row[0] or "|" in row[0] for row in rows):
        return 0  # the spaces are inside cells, such as addresses
    return (1 + sum(map(is_number, cells))) / (1 + len(cells))
