"""Remember what was last built from a run.

A finished run can then end at once, and outputs that no longer match the run do not linger.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cotdyn.config.options import Options
from cotdyn.layout.text_table import Row, TextTable
from cotdyn.pipeline import ledger
from cotdyn.pipeline.places import BESIDE, Places, mark_of, marked_by_size
from cotdyn.plumbing import PACKAGE, SHIPPED, digest, file_digest, warn, write_atomic
from cotdyn.records import Manifest
from cotdyn.report.looks import Looks
from cotdyn.store import Store, intact, migrations
from cotdyn.text.readout import Readout

NAME = "built.json"
PRODUCTS = ("tables", "figures", "report")
DEFAULT_LOOKS = Looks()

# The name and the content of each file.
Files = Iterable[tuple[str, bytes]]
# What `built.json` holds of one product. `Stamp.write` shows its keys.
Entry = dict[str, Any]


def own_code() -> list[str]:
    """Return digests of all in cotdyn that could change an output."""
    paths = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".html", ".js", ".css")]
    paths.extend(SHIPPED.glob("published/*"))
    paths.extend(SHIPPED.glob("prompts/*"))
    return [file_digest(path) for path in sorted(paths)]


def built_runs(out: Path) -> list[str]:
    """Return the names of the runs for which anything has been built."""
    paths = [*out.glob(f"*/{NAME}"), *out.glob(f"*/{ledger.NAME}")]
    return sorted({path.parent.name for path in paths})


class Stamp:
    """Knows each product's files, and what they came from. Losing it costs only a rebuild."""

    def __init__(
        self,
        out: Path,
        figures: Path,
        name: str,
        readout: Readout = Readout.TEXT,
        looks: Looks = DEFAULT_LOOKS,
    ) -> None:
        self.folder = out / name
        self.readout = readout
        self.looks = looks
        self._places = Places(self.folder, figures / name, readout)
        self._path = self.folder / NAME
        # The entries go by the keys that `Places` gives the products.
        self._entries: dict[str, Entry]
        try:
            self._entries = json.loads(self._path.read_bytes())
        except (OSError, ValueError):
            self._entries = {}

    @classmethod
    def of(cls, options: Options, name: str) -> Self:
        looks = Looks(options.bare, options.style, options.one_column)
        return cls(options.out, options.figures, name, options.readout, looks)

    def place(self, product: str) -> Path:
        return self._places.folder(self._places.key(product))

    def tables(self) -> list[TextTable]:
        """Return the tables as they were last laid out."""
        stored = self._entries[self._places.key("tables")]["tables"]
        return [
            TextTable(**table | {"rows": [Row(*row) for row in table["rows"]]}) for table in stored
        ]

    def is_fresh(self, request: str, manifest: Manifest, products: Collection[str]) -> bool:
        """Return whether building these products again would change nothing."""
        expected = {
            "request": request,
            "selection": manifest.selection(),
            "shards": self._record_sizes(manifest),
        }
        for product in products:
            key = self._places.key(product)
            entry = self._entries.get(key, {})
            if any(name not in entry or entry[name] != value for name, value in expected.items()):
                return False
            if product != "tables" and entry.get("looks") != self._looks_key:
                return False
            for name, mark in entry["files"].items():
                path = self._places.folder(key) / name
                if not path.is_file() or mark_of(path) != mark:
                    return False

        # Names and sizes decide. A file that was touched since may have been altered in place.
        built_at = self._path.stat().st_mtime
        touched = [path for path in self._record_files(manifest) if path.stat().st_mtime > built_at]
        return all(intact(path) for path in touched)

    def write(
        self,
        request: str | None,
        manifest: Manifest,
        content: str,
        made: Mapping[str, Files],
        tables: list[TextTable],
    ) -> None:
        """Write each product's files, and remove the earlier ones that no longer match.

        `request` is None while there is more to compute. `content` is a digest of the records used.
        """
        earlier = dict(self._entries)
        record_sizes = self._record_sizes(manifest)
        for product, files in made.items():
            marks = self._write_files(product, files)
            self._entries[self._places.key(product)] = {
                "request": request,
                "selection": manifest.selection(),
                "shards": record_sizes,
                "settings": _settings_in_words(manifest),
                "content": content,
                "looks": self._looks_key,
                "files": marks,
                "tables": [asdict(table) for table in tables] if product == "tables" else [],
            }
        removed = self._remove_outdated(earlier, manifest, content)
        write_atomic(self._path, json.dumps(self._entries))
        if removed:
            self._warn_of_removal(removed, manifest)

    def write_beside(self, made: Mapping[str, Files]) -> None:
        """Write the files of a screen or a comparison. Only `clean` removes these."""
        for product, files in made.items():
            entry = self._entries.setdefault(BESIDE + product, {"files": []})
            entry["files"] = sorted({*entry["files"], *self._write_files(product, files)})
        write_atomic(self._path, json.dumps(self._entries))

    def clean(self) -> tuple[int, list[Path]]:
        """Remove the files that cotdyn built.

        Return their number, and the files that were kept because they have been changed since.
        """
        names_by_key = defaultdict(list)
        for key, name in self._ledger.digests:
            names_by_key[key].append(name)
        removed = 0
        paths: list[Path] = []
        for key, names in names_by_key.items():
            ledger.remove_half_written(self._places.folders(key))
            removed += self._remove(key, names)
            paths.extend(self._places.file(key, name) for name in names)
        self._path.unlink(missing_ok=True)
        return removed, sorted(path for path in paths if path.exists())

    @cached_property
    def _ledger(self) -> ledger.Ledger:
        written = ledger.Ledger(self.folder)
        for key, entry in self._entries.items():
            if key.startswith(BESIDE):
                continue
            for name, mark in entry["files"].items():
                if not written.digests[key, name]:
                    path = self._places.file(key, name)
                    known = migrations.digest_without_ledger(path, mark, marked_by_size(path))
                    written.digests[key, name].add(known)
        return written

    @cached_property
    def _looks_key(self) -> str:
        return digest(self.looks.key())

    def _write_files(self, product: str, files: Files) -> dict[str, str]:
        """Write the files, and return the mark of each."""
        marks = {}
        for name, data in files:
            path = self.place(product) / name
            self._ledger.write(self._places.key(product), name, path, data)
            marks[name] = mark_of(path)
        return marks

    def _remove_outdated(
        self, earlier: dict[str, Entry], manifest: Manifest, content: str
    ) -> dict[str, Entry]:
        """Remove files that were not written again, and whole products that show another run.

        Return the entries of those products.
        """
        beside = set()
        for key in earlier:
            if key.startswith(BESIDE):
                beside.update(earlier[key]["files"])
        removed = {}
        for key, entry in earlier.items():
            if key.startswith(BESIDE):
                continue
            files = set(entry["files"]) - beside
            other_records = self._places.is_of_this_readout(key) and entry["content"] != content
            was_just_written = self._entries[key] is not entry
            if was_just_written:
                self._remove(key, files - set(self._entries[key]["files"]))
            elif entry["selection"] != manifest.selection() or other_records:
                self._remove(key, files)
                removed[key] = self._entries.pop(key)
        return removed

    def _warn_of_removal(self, removed: dict[str, Entry], manifest: Manifest) -> None:
        now = _settings_in_words(manifest)
        others = sorted({entry.get("settings") or now for entry in removed.values()} - {now})
        shown = "; ".join(others) or "earlier records, or the work of an earlier cotdyn"
        places = [f"{self._places.product(key)} in {self._places.folder(key)}" for key in removed]
        warn(
            f"Removed what no longer matches this run: {', '.join(places)}. "
            f"That showed {shown}; the run now has {now}. No record is lost: "
            "`cotdyn report` (or `audit`), with either's options, builds them again."
        )

    def _remove(self, key: str, names: Collection[str]) -> int:
        removed = sum(
            self._ledger.remove(key, name, self._places.file(key, name)) for name in names
        )
        self._places.remove_if_empty(key)
        return removed

    def _record_files(self, manifest: Manifest) -> list[Path]:
        store = Store(self.folder.parent / manifest.records)
        return [path for scope in manifest.scopes(self.readout) for path in store.files(scope)]

    def _record_sizes(self, manifest: Manifest) -> str | None:
        try:
            return digest(
                [[path.name, path.stat().st_size] for path in self._record_files(manifest)]
            )
        except FileNotFoundError:
            return None  # Another process is merging files.


def _settings_in_words(manifest: Manifest) -> str:
    settings = [f"seed {manifest.seed}", *manifest.narrowed, *manifest.additions]
    if any(model.int8 for model in manifest.models):
        settings.append("int8")
    return ", ".join([*settings, f"judge {manifest.judge.name}"])
