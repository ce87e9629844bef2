"""Results as CSV or Parquet. A file appears whole or not at all, and only its owner can read it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from participant.tables.reading import alike
from participant.tables.source import Source
from shared.errors import DataError, SettingsError

_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"  # noqa: RUF001
_NUMBER = r"^[-+]?[0-9.,]+([eE][-+]?[0-9]+)?$"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".fedvigil-", dir=path.parent) as folder:
        scratch = Path(folder) / "whole"
        scratch.touch(mode=0o600)
        yield scratch
        scratch.replace(path)


def check_destination(out: Path, source: Source) -> None:
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise SettingsError(f"{out} is not the name of a .csv or .parquet file. Change --out.")
    if source.path and (source.path.resolve() in out.resolve().parents or source.path.resolve() == out.resolve()):
        raise SettingsError(f"Writing {out} would change the input {source.path}. Change --out.")
    if source.log and source.log.accounts:
        check_destination(out, source.log.accounts)


def write_batches(batches: Iterable[pl.DataFrame], out: Path) -> int:
    """Returns the number of rows."""
    rows, parts = 0, []
    with replacing(out) as scratch, scratch.open("wb") as file:
        for number, batch in enumerate(batches):
            rows += batch.height
            if out.suffix.lower() == ".csv":
                _inert(batch).write_csv(file, include_header=number == 0)
            else:  # a Parquet file has one type for each column, which only the last batch settles
                parts.append(scratch.with_name(f"part-{number}"))
                batch.write_ipc(parts[-1], compression="lz4")
        if parts:
            frames = alike([pl.scan_ipc(part, glob=False) for part in parts])
            pl.concat(frames).sink_parquet(file, compression="snappy")
    return rows


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet would run text that starts like a formula. After an apostrophe it shows it."""

    def quoted(text: pl.Series) -> pl.Series:
        if not ((text < "A") | (text >= "{")).any():  # none starts with a sign or a space, which is quick to tell
            return text
        risky = text.str.contains(_FORMULA)
        return (
            ("'" + text).zip_with(risky & ~text.str.contains(_NUMBER), text).alias(text.name) if risky.any() else text
        )

    for name, kind in frame.schema.items():
        if kind.is_nested() or kind in (pl.Binary, pl.Object, pl.Duration):
            raise DataError(f"Column {name!r} is of type {kind}, which CSV cannot hold. Write a .parquet file.")
    texts = (pl.String, pl.Categorical, pl.Enum)
    columns = [quoted(cells.cast(pl.String)) if cells.dtype in texts else cells for cells in frame]
    return pl.DataFrame(dict(zip(quoted(pl.Series(frame.columns)), columns, strict=True)))
