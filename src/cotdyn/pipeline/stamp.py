"""What was last built from a run, so that a finished run ends at once and stale outputs do not linger."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cotdyn.config.options import Options
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.pipeline.ledger import Ledger, remove_half_written
from cotdyn.plumbing import PACKAGE, SHIPPED, digest, file_digest, warn, write_atomic
from cotdyn.records import Manifest
from cotdyn.report import BESIDE_THE_PAGE
from cotdyn.report.looks import Looks
from cotdyn.store import Store, intact

PRODUCTS = ("tables", "figures", "report")
BESIDE, USUAL = "beside ", Looks()
Files = Iterable[tuple[str, bytes]]  # each one's name and content
Made = Mapping[str, Files]  # by product


def own_code() -> list[str]:
    """Digests of all in cotdyn that could change an output."""
    code = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".html", ".js", ".css")]
    return list(
        map(file_digest, sorted([*code, *SHIPPED.glob("published/*"), *SHIPPED.glob("prompts/*")]))
    )


def _mark(path: Path) -> str:
    """What shows that a built file is still as it was. A large report's traces would take too long to read."""
    return str(path.stat().st_size) if path.parent.name == BESIDE_THE_PAGE else file_digest(path)


def _settings(manifest: Manifest) -> str:
    return ", ".join(
        [
            f"seed {manifest.seed}",
            *manifest.narrowed,
            *manifest.additions,
            f"judge {manifest.judge.name}",
        ]
    )


class Stamp:
    """Per product: the request and records that it came from, and its files. Deleting it costs only a rebuild."""

    def __init__(
        self, out: Path, figures: Path, name: str, released: bool = False, looks: Looks = USUAL
    ) -> None:
        self.folder, self._figures, self.released, self.looks = (
            out / name,
            figures / name,
            released,
            looks,
        )
        self._path = self.folder / "built.json"
        self._built: dict[str, dict[str, Any]] = {}
        with suppress(OSError, ValueError):
            self._built = json.loads(self._path.read_bytes())

    @classmethod
    def of(cls, options: Options, name: str) -> Self:
        return cls(
            options.out, options.figures, name, options.released, Looks(options.bare, options.style)
        )

    def place(self, product: str) -> Path:
        return self._place(self._key(product))

    def fresh(self, request: str, manifest: Manifest, products: Collection[str]) -> bool:
        entries = {key: self._built.get(key, {}) for key in map(self._key, products)}
        expected = {
            "request": request,
            "selection": manifest.selection(),
            "shards": self._sizes(manifest),
        }
        return (
            all(expected.items() <= entry.items() for entry in entries.values())
            and all(
                entries[self._key(name)].get("looks") == self._looks
                for name in products
                if name != "tables"
            )
            and all(
                (path := self._place(key) / name).is_file() and _mark(path) == content
                for key, entry in entries.items()
                for name, content in entry["files"].items()
            )
            # Names and sizes decide. A file that was touched since is also read, in case it was altered in place.
            and all(
                intact(path)
                for path in self._paths(manifest)
                if path.stat().st_mtime > self._path.stat().st_mtime
            )
        )

    def tables(self) -> list[TextTable]:
        stored = self._built[self._key("tables")]["tables"]
        return [
            TextTable(**table | {"rows": [Row(*row) for row in table["rows"]]}) for table in stored
        ]

    def has_table(self, name: str) -> bool:
        return f"{name}.csv" in self._built.get(self._key("tables"), {}).get("files", ())

    def write(
        self,
        request: str | None,
        manifest: Manifest,
        content: str,
        made: Made,
        tables: list[TextTable],
    ) -> None:
        """`request` is None while there is more to compute. `content` is a digest of the records that were used."""
        earlier = dict(self._built)
        sizes = self._sizes(manifest)
        for product, files in made.items():
            marks = self._write(product, files)
            self._built[self._key(product)] = {
                "request": request,
                "selection": manifest.selection(),
                "shards": sizes,
                "settings": _settings(manifest),
                "content": content,
                "looks": self._looks,
                "files": marks,
                "tables": [asdict(table) for table in tables if product == "tables"],
            }
        removed = {}
        beside = {
            name
            for key, entry in earlier.items()
            if key.startswith(BESIDE)
            for name in entry["files"]
        }
        for key, entry in earlier.items():
            if key.startswith(BESIDE):
                continue
            same_readout = key.startswith("released/") == self.released
            if self._built[key] is not entry:
                self._remove(key, set(entry["files"]) - set(self._built[key]["files"]) - beside)
            elif entry["selection"] != manifest.selection() or (
                same_readout and entry["content"] != content
            ):
                self._remove(key, set(self._built.pop(key)["files"]) - beside)
                removed[key] = entry.get("settings")
        write_atomic(self._path, json.dumps(self._built))
        if removed:
            self._tell(removed, _settings(manifest))

    def write_beside(self, made: Made) -> None:
        """For a screen or a comparison, whose own captions say what they are of. Only `clean` removes these."""
        for product, files in made.items():
            entry = self._built.setdefault(BESIDE + product, {"files": []})
            entry["files"] = sorted({*entry["files"], *self._write(product, files)})
        write_atomic(self._path, json.dumps(self._built))

    def clean(self) -> tuple[int, list[Path]]:
        """Removes the files that cotdyn built. Returns how many, and the others that stand under their names."""
        files = defaultdict(list)
        for key, name in self._ledger.digests:
            files[key].append(name)
        remove_half_written(
            [
                place
                for key in files
                for place in (self._place(key), self._place(key) / BESIDE_THE_PAGE)
            ]
        )
        removed = sum(self._remove(key, names) for key, names in files.items())
        self._path.unlink(missing_ok=True)
        paths = (self._file(key, name) for key, names in files.items() for name in names)
        return removed, sorted(path for path in paths if path.exists())

    @cached_property
    def _ledger(self) -> Ledger:
        """A folder of format 1 may have no ledger. Then what was last built is all that is known."""
        ledger = Ledger(self.folder)
        for key, entry in self._built.items():
            for name, mark in entry["files"].items() if isinstance(entry["files"], dict) else ():
                path = self._file(key, name)
                is_chunk = (
                    path.parent.name == BESIDE_THE_PAGE
                )  # its mark is its size, and its name its digest
                if not ledger.digests[key, name]:
                    ledger.digests[key, name].add(
                        file_digest(path) if is_chunk and path.is_file() else mark
                    )
        return ledger

    @cached_property
    def _looks(self) -> str:
        return digest(self.looks.key())

    def _tell(self, removed: dict[str, str | None], now: str) -> None:
        others = sorted({settings for settings in removed.values() if settings not in (None, now)})
        shown = "; ".join(others) if others else "earlier records, or the work of an earlier cotdyn"
        places = ", ".join(f"{key.rpartition('/')[2]} in {self._place(key)}" for key in removed)
        cure = "No record is lost: `cotdyn report` (or `audit`), with either's options, builds them again."
        warn(
            f"Removed what no longer matches this run: {places}. That showed {shown}; the run now has {now}. {cure}"
        )

    def _write(self, product: str, files: Files) -> dict[str, str]:
        marks = {}
        for name, data in files:
            path = self.place(product) / name
            self._ledger.write(self._key(product), name, path, data)
            marks[name] = _mark(path)
        return marks

    def _key(self, product: str) -> str:
        return f"released/{product}" if self.released else product

    def _place(self, key: str) -> Path:
        readout, _, product = key.removeprefix(BESIDE).rpartition("/")
        places = {"tables": self.folder / readout / "tables", "figures": self._figures / readout}
        return places.get(product, self.folder / readout)

    def _file(self, key: str, name: str) -> Path:
        """A stored name leads to no other folder."""
        inner = BESIDE_THE_PAGE if Path(name).parent.name == BESIDE_THE_PAGE else ""
        return self._place(key) / inner / Path(name).name

    def _remove(self, key: str, names: Collection[str]) -> int:
        removed = sum(self._ledger.remove(key, name, self._file(key, name)) for name in names)
        for folder in (self._place(key) / BESIDE_THE_PAGE, self._place(key)):
            with suppress(OSError):  # not empty
                folder.rmdir()
        return removed

    def _paths(self, manifest: Manifest) -> list[Path]:
        store = Store(self.folder.parent / manifest.records)
        return [path for scope in manifest.scopes(self.released) for path in store.files(scope)]

    def _sizes(self, manifest: Manifest) -> str | None:
        with suppress(FileNotFoundError):  # another process is merging
            return digest([[path.name, path.stat().st_size] for path in self._paths(manifest)])
        return None
