"""``read``: one way in for every format."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path

from marginmix.errors import DataFileError
from marginmix.io.dataset import Columns, Dataset
from marginmix.io.delimited import Table
from marginmix.io.libsvm_data import is_libsvm, read_libsvm
from marginmix.io.roles import Column, read_for_training, read_like
from marginmix.io.text import read_text


def read(
    path: str | os.PathLike[str],
    target: Column | None = None,
    *,
    groups: Column | None = None,
    ignore: Column | Sequence[Column] = (),
    like: Columns | None = None,
    labels: bool = True,
) -> Dataset:
    """Read a delimited or LIBSVM file, gzipped or not.

    Parameters
    ----------
    path : path-like
    target : str or int, optional
        The label's column: a name, "first", "last", or a position from 0. By default, the column
        named "class", "label", "target" or "y", or else the first or last if only one could be.
    groups : str or int, optional
        The column of groups, such as writers.
    ignore : list of str or int
        Columns to leave out.
    like : Columns, optional
        The ``columns`` of the training data, to read a test file in the same way.
    labels : bool, default=True
        With ``like``, whether to read the labels. If not, the file need not have them.

    Raises
    ------
    DataFileError
        If the file is malformed or ambiguous. The message names the line and column.
    """
    path = Path(path)
    ignore = [ignore] if isinstance(ignore, str | int) else ignore
    text = read_text(path)
    if is_libsvm(text):
        if target not in (None, 0, "1", "first") or groups is not None or ignore:
            raise DataFileError(f"{path}: a LIBSVM file has no columns to choose among")
        data = read_libsvm(path, text, like)
        if labels and data.y is None:
            raise DataFileError(f"{path}: the lines have no labels")
        return data
    try:
        table = Table(path, text, target)
        if like is None:
            return read_for_training(table, target, groups, ignore)
        return read_like(table, like, target, labels)
    except csv.Error as error:
        raise DataFileError(f"{path}: not a table ({error})") from None
