"""Convert between records and Arrow tables. A record's fields are its columns."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any, get_args, get_origin

import numpy as np
import pyarrow as pa

from cotdyn.answers import Labels
from cotdyn.records import R, Record, labels_text

TEXT = pa.large_string()
COLUMN_TYPES = {
    str: TEXT,
    str | None: TEXT,
    Labels: TEXT,
    bool: pa.bool_(),
    bool | None: pa.bool_(),
    int: pa.int32(),
    int | None: pa.int32(),
    float: pa.float32(),
    list[int] | None: pa.list_(pa.int32()),
}
MATRIX = pa.list_(pa.list_(pa.float32()))
# Records are turned into Python objects this many at a time, to keep memory low.
BATCH = 2000


def schema(kind: type[Record]) -> pa.Schema:
    return pa.schema({field.name: _column_type(field.type) for field in fields(kind)})


def to_table(kind: type[R], records: Iterable[R]) -> pa.Table:
    label_columns = _label_columns(kind)
    rows = []
    for record in records:
        row = dict(vars(record))
        for name in label_columns:
            row[name] = labels_text(row[name])
        rows.append(row)
    return pa.Table.from_pylist(rows, schema(kind))


def to_records(kind: type[R], table: pa.Table) -> Iterator[R]:
    label_columns = _label_columns(kind)
    for batch in table.to_batches(BATCH):
        for row in batch.to_pylist():
            for name in label_columns:
                row[name] = tuple(row[name].split())
            yield kind(**row)


def to_values(column: pa.ChunkedArray) -> list[Any]:
    """Return a column as Python values, with each matrix as a NumPy array."""
    if column.type == MATRIX:
        return _matrices(column)
    return column.to_pylist()


def _column_type(annotation: Any) -> pa.DataType:
    if get_origin(annotation) is list:
        (item,) = get_args(annotation)
        return pa.list_(_column_type(item))
    return COLUMN_TYPES[annotation]


def _label_columns(kind: type[Record]) -> list[str]:
    return [field.name for field in fields(kind) if field.type == Labels]


def _matrices(column: pa.ChunkedArray) -> list[np.ndarray]:
    """Return views into one flat array. Lists of the paper's 15 million numbers would take 1 GB."""
    matrices = []
    for chunk in column.chunks:
        rows = chunk.flatten()
        values = rows.flatten().to_numpy(zero_copy_only=False)
        heights = chunk.value_lengths().to_numpy()
        row_ends = np.cumsum(rows.value_lengths().to_numpy())
        matrix_ends = row_ends[np.cumsum(heights) - 1]
        for flat, height in zip(np.split(values, matrix_ends), heights, strict=False):
            matrices.append(flat.reshape(height, -1))
    return matrices
