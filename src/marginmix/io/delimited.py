"""Delimited text: finding the table in a file, and reading its cells."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from marginmix.arrays import Floats
from marginmix.errors import DataFileError

LABEL_NAMES = ("class", "label", "target", "y")

_SEPARATORS = ("\t", ";", "|", ",", " ")  # in order of preference, since commas may be decimal
_HEAD_LINES = 200
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Row = list[str]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


class Table:
    """The rows of a file, below any title and header and without the blank ones."""

    def __init__(self, path: Path, text: str, target: object = None) -> None:
        self.path = path
        lines = io.StringIO(text, newline=None).readlines()
        self._separator = max(_SEPARATORS, key=lambda mark: _fitness(lines[:_HEAD_LINES], mark))
        if self._separator == " ":
            lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
        self.line_numbers, self._records = self._find_records(lines)
        if not self._records:
            raise DataFileError(f"{path}: no rows of data")
        head = list(_split(self._records[:_HEAD_LINES], self._separator))
        self._width = _usual_width(head)
        header, first = _find_header(head, self._width, target)
        del self.line_numbers[:first], self._records[:first]
        if not self._records:
            raise DataFileError(f"{path}: no rows of numbers below the header")
        # A header one name short leaves out the rows' own names, as R writes them.
        self.names = None if header is None else ["", *header][-self._width :]
        # Separators at the end of every line make columns that are not there.
        self.n_columns = max(_filled_width(row) for row in [self.names or [], *head[first:]])
        self.n_columns = min(self.n_columns, self._width)
        self.names = self.names and self.names[: self.n_columns]

    def describe(self, column: int) -> str:
        name = self.names[column] if self.names else ""
        return f"column {name!r}" if name else f"column {column + 1}"

    def sample(self, count: int) -> list[Row]:
        """About ``count`` rows from all through the file, which may well be sorted."""
        return list(self._rows(slice(None, None, max(len(self._records) // count, 1))))

    def read(
        self, numeric: Sequence[int], textual: Sequence[int]
    ) -> tuple[Floats, list[list[str]]]:
        """A matrix of the ``numeric`` columns, and the cells of each ``textual`` one."""
        texts: dict[int, list[str]] = {at: [] for at in set(range(self._width)) - set(numeric)}
        keepers: dict[int | str, Any] = {at: partial(_keep_text, texts[at]) for at in texts}
        separator = None if self._separator == " " else self._separator
        matrix: Floats | None = None
        with contextlib.suppress(ValueError):
            cells = np.loadtxt(
                self._records,
                delimiter=separator,
                comments=None,
                quotechar='"',
                converters=keepers,
                ndmin=2,
            )
            if cells.shape[1] == self._width:
                matrix = cells.take(numeric, axis=1)
        if matrix is None or not np.isfinite(matrix).all():
            matrix, texts = self._read_cell_by_cell(numeric, textual)
        for at in textual:
            if "" in texts[at]:
                raise self._fault(texts[at].index(""), at, "the cell is empty")
        return matrix, [texts[at] for at in textual]

    def _read_cell_by_cell(
        self, numeric: Sequence[int], textual: Sequence[int]
    ) -> tuple[Floats, dict[int, list[str]]]:
        """The slow way, which understands decimal commas and can say where a fault is."""
        matrix = np.empty((len(self._records), len(numeric)))
        texts: dict[int, list[str]] = {at: [] for at in textual}
        first_comma, has_point, has_decimal_comma = None, False, False
        for index, row in enumerate(self._rows(slice(None))):
            for at in textual:
                texts[at].append(row[at])
            for feature, at in enumerate(numeric):
                cell = row[at]
                value = float(cell.replace(",", ".")) if is_number(cell) else np.nan
                if not abs(value) < np.inf:
                    cause = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
                    raise self._fault(index, at, cause)
                matrix[index, feature] = value
                has_point |= "." in cell
                if "," in cell:
                    first_comma = first_comma or (index, at, cell)
                    has_decimal_comma = has_decimal_comma or not _COULD_BE_THOUSANDS.fullmatch(cell)
        if first_comma and (has_point or not has_decimal_comma):
            index, at, cell = first_comma
            cause = f"the comma in {cell!r} could mark decimals or thousands"
            raise self._fault(index, at, f"{cause}; write all numbers like 1234.5")
        return matrix, texts

    def _rows(self, which: slice) -> Iterator[Row]:
        rows = _split(self._records[which], self._separator)
        for number, row in zip(self.line_numbers[which], rows, strict=True):
            if len(row) < self.n_columns or any(row[self._width :]):
                raise DataFileError(
                    f"{self.path}, line {number}: {len(row)} cells, where other rows have "
                    f"{self.n_columns}"
                )
            yield row

    def _fault(self, index: int, column: int, cause: str) -> DataFileError:
        place = f"line {self.line_numbers[index]}, {self.describe(column)}"
        return DataFileError(f"{self.path}, {place}: {cause}")

    def _find_records(self, lines: list[str]) -> tuple[list[int], list[str]]:
        """The text of each row that is not blank, and the line it starts on."""
        numbers, records, at = [], [], 0
        blank = f'{self._separator} \t\n"\x1a'
        while at < len(lines):
            start, at = at, at + 1
            if '"' in lines[start]:  # a quoted cell may run over several lines
                reader = _reader((lines[k] for k in range(start, len(lines))), self._separator)
                try:
                    next(reader)
                except csv.Error as error:
                    raise DataFileError(f"{self.path}, line {at}: {error}") from None
                at = start + reader.line_num
                if at == len(lines) and "".join(lines[start:]).count('"') % 2 and at > start + 1:
                    raise DataFileError(f"{self.path}, line {start + 1}: a quote is never closed")
            record = lines[start] if at == start + 1 else "".join(lines[start:at])
            if record.strip(blank):
                numbers.append(start + 1)
                records.append(record)
        return numbers, records


def _keep_text(cells: list[str], cell: str) -> float:
    cells.append(cell.strip())
    return 0.0


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    return ([cell.strip() for cell in row] for row in _reader(lines, separator))


def _filled_width(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _usual_width(rows: list[Row]) -> int:
    """The commonest length among the rows that hold numbers; the greatest, if there is a tie."""
    counts = Counter(len(row) for row in [row for row in rows if any(map(is_number, row))] or rows)
    return max(counts, key=lambda width: (counts[width], width))


def _fitness(lines: list[str], separator: str) -> float:
    """The share of cells that the separator makes numbers of; 0 if it does not split the rows."""
    try:
        rows = [row for row in _split(map(str.strip, lines), separator) if any(row)][-20:]
    except csv.Error:
        return 0
    cells = [cell for row in rows for cell in row if cell]
    if not rows or _usual_width(rows) < 2:
        return 0
    return (1 + sum(map(is_number, cells))) / (1 + len(cells))


def _find_header(head: list[Row], width: int, target: object) -> tuple[Row | None, int]:
    """The column names, if there are any, and the index of the first row of data."""
    body = [row for row in head[len(head) // 2 :] if len(row) == width]
    numeric = [
        at for at in range(width) if 2 * sum(is_number(row[at]) for row in body) >= len(body)
    ]

    def is_data(row: Row) -> bool:
        filled = [cell for cell in row if cell]
        if len(row) == width and (len(filled) > 1 or width == 1):
            return 2 * sum(is_number(row[at]) for at in numeric) >= max(len(numeric), 1)
        return len(filled) > 1 and 2 * sum(map(is_number, filled)) > len(filled)  # a broken row

    first = next((index for index, row in enumerate(head) if is_data(row)), len(head))
    # Titles come before the header, and are narrower.
    n_filled = max(map(_filled_width, body or head))
    fullness = [
        sum(map(bool, row)) if width - 1 <= len(row) <= width else 0 for row in head[:first]
    ]
    if max(fullness, default=0) >= max(n_filled - 1, min(n_filled, 2)):
        header = fullness.index(max(fullness))
        return head[header], header + 1
    if first + 1 < len(head) and _numbers_name_columns(head[first], head[first + 1 :], target):
        return head[first], first + 1
    return None, first


def _numbers_name_columns(row: Row, below: list[Row], target: object) -> bool:
    """Whether a row of numbers is a header: 0, 1, 2 ..., or wavelengths beside "class"."""
    numbers = [cell for cell in row if is_number(cell)]
    words = [cell for cell in row if cell and not is_number(cell)]
    if any(word in other for word in words for other in below):
        return False
    counts_up = any(numbers == [str(k + start) for k in range(len(numbers))] for start in (0, 1))
    names = {*LABEL_NAMES[:-1], str(target).casefold()}  # "y" could be a label itself
    return (counts_up and len(numbers) > 3) or any(word.casefold() in names for word in words)
