"""Read a Parquet file in batches, so that one which unpacks to too much is refused early."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet

from cotdyn.errors import CotdynError
from cotdyn.questions.formats import limits
from cotdyn.questions.formats.table import FileKind, Row
from cotdyn.questions.names import first_repeated

_BATCH_ROWS = 256


def rows(path: Path, kind: FileKind) -> Iterator[Row]:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            repeated = first_repeated(file.schema_arrow.names)
            if repeated:
                raise CotdynError(f"{path}: two columns are named '{repeated}'. Rename one.")
            max_unpacked = limits.UNPACK_FACTOR * kind.max_bytes
            for number, cells in enumerate(_unpack(file, path, max_unpacked), 1):
                yield Row(f"row {number}", cells)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise CotdynError(f"{path} is not a readable Parquet file: {error}") from error


def _unpack(
    file: pyarrow.parquet.ParquetFile, path: Path, max_bytes: int
) -> Iterator[dict[str, object]]:
    unpacked_bytes = 0
    for batch in file.iter_batches(_BATCH_ROWS):
        unpacked_bytes += batch.nbytes
        if unpacked_bytes > max_bytes or file.metadata.num_rows > limits.MAX_ROWS:
            raise CotdynError(
                f"{path} unpacks to more than the limit of {max_bytes // limits.MEGABYTE:,} MB "
                f"or {limits.MAX_ROWS:,} rows. Split it."
            )
        yield from batch.to_pylist()
