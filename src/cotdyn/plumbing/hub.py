"""Everything that touches the Hugging Face hub or its cache."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.plumbing.machine import version

NO_ENGINE = 'Run `make setup`, or in a checkout `pip install ".[cpu]"` (".[gpu]" for a GPU).'
ACCESS_CHECK_SECONDS = 4
MODEL_INFO_SECONDS = 30

_CONFIG_AND_TOKENIZER_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]
_VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json")
# Some repositories hold a second copy of their weights, in another layout.
_DUPLICATE_WEIGHTS = ["*/*", "consolidated*"]


class Address(NamedTuple):
    """Where a dataset lies on the hub."""

    repository: str
    revision: str | None
    config: str | None
    splits: tuple[str, ...]


def require(package: str) -> None:
    if version(package) is None:
        raise CotdynError(f"{package} is not installed. {NO_ENGINE}")


def _library() -> ModuleType:
    """Import huggingface_hub late: it comes with the engines, and tables build without them."""
    import huggingface_hub

    return huggingface_hub


def offline() -> bool:
    return _library().is_offline_mode()


def cache_folder() -> Path:
    return Path(_library().constants.HF_HUB_CACHE)


@contextmanager
def _online(repository: str, kind: str = "model") -> Iterator[ModuleType]:
    """Yield the hub's library for a request, and turn its failures into advice."""
    if not (version("huggingface_hub") and version("httpx2")):
        raise CotdynError(f"Reading {repository} needs an engine's packages. {NO_ENGINE}")
    if offline():
        raise CotdynError(not_fetched(repository))
    import httpx2

    hub = _library()
    try:
        yield hub
    except hub.errors.HfHubHTTPError as error:
        raise _refused(repository, kind, error.response.status_code) from None
    except (OSError, httpx2.HTTPError) as error:
        raise _download_failed(repository, kind, error) from None


def _refused(repository: str, kind: str, status: int) -> CotdynError:
    page = f"datasets/{repository}" if kind == "dataset" else repository
    return CotdynError(
        f"The hub refused the {kind} {repository} (HTTP {status}). Check its name and revision. "
        f"If it is gated, accept its terms at https://huggingface.co/{page} and set HF_TOKEN."
    )


def _download_failed(repository: str, kind: str, error: Exception) -> CotdynError:
    # The error's full text can hold a proxy's password.
    cause = getattr(error, "strerror", None) or type(error).__name__
    cure = "Check the network and the disk, or run `make fetch` on a machine that is online"
    if kind == "dataset":
        cure += ", or give the benchmarks' files with DATA=folder"
    return CotdynError(f"Could not get the {kind} {repository} ({cause}). {cure}.")


def not_fetched(what: str) -> str:
    return (
        f"{what} has not been fetched. "
        "Run `make fetch` with the same settings on a machine that is online."
    )


def check_access(repository: str, revision: str | None, kind: str, file: str) -> None:
    """Raise CotdynError unless the file could be downloaded."""
    with _online(repository, kind) as hub:
        url = hub.hf_hub_url(repository, file, repo_type=kind, revision=revision)
        hub.get_hf_file_metadata(url, timeout=ACCESS_CHECK_SECONDS)


def cached(source: str, revision: str | None, weights: bool = True) -> Path | None:
    """Return the model's folder, if its tokenizer and (if asked for) all its weights are here."""
    if Path(source).is_absolute():
        return Path(source)
    if not version("huggingface_hub"):
        return None
    config = _library().try_to_load_from_cache(source, "config.json", revision=revision)
    if not isinstance(config, str):
        return None

    folder = Path(config).parent
    needed = ["tokenizer_config.json"]
    if weights:
        needed += _weight_files(folder)
    has_vocabulary = any((folder / name).exists() for name in _VOCABULARY_FILES)
    has_the_rest = all((folder / name).exists() for name in needed)
    return folder if has_vocabulary and has_the_rest else None


def _weight_files(folder: Path) -> set[str]:
    index = folder / "model.safetensors.index.json"
    if not index.exists():
        return {"model.safetensors"}
    return set(json.loads(index.read_bytes())["weight_map"].values())


def model_folder(source: str, revision: str | None, weights: bool = True) -> Path:
    """Return the model's folder, after downloading what is not cached."""
    # Without the weights, nothing shows that the small files are all here. So such a folder is
    # trusted only where the hub cannot be asked.
    trusts_small_files = not weights and version("huggingface_hub") and offline()
    folder = cached(source, revision, weights=not trusts_small_files)
    if folder:
        return folder

    with _online(source) as hub:
        download = partial(
            hub.snapshot_download, source, revision=revision, ignore_patterns=_DUPLICATE_WEIGHTS
        )
        # The small files come first, so that whole weights imply a whole download.
        downloaded = download(allow_patterns=_CONFIG_AND_TOKENIZER_FILES)
        if weights:
            downloaded = download(allow_patterns=["*.safetensors"])
        return Path(downloaded)


def parameter_count(source: str, revision: str) -> int:
    with _online(source) as hub:
        weights = hub.model_info(source, revision=revision, timeout=MODEL_INFO_SECONDS).safetensors
    if weights is None:
        raise CotdynError(
            f"{source} has no safetensors weights. "
            "Save it with save_pretrained, and give that folder."
        )
    return weights.total


def dataset_file(at: Address, name: str) -> Path:
    with _online(at.repository, "dataset") as hub:
        path = hub.hf_hub_download(at.repository, name, repo_type="dataset", revision=at.revision)
    return Path(path)


def dataset_rows(address: Address) -> list[dict[str, Any]]:
    with _online(address.repository, "dataset"):
        try:
            return _load_rows(address)
        except ValueError as error:
            raise CotdynError(
                f"Cannot load {address.repository}: {error}. Check the split and the config."
            ) from None


def _load_rows(address: Address) -> list[dict[str, Any]]:
    from datasets import load_dataset, load_dataset_builder

    options: dict[str, Any] = {"revision": address.revision}
    builder = load_dataset_builder(address.repository, address.config, **options)
    is_csv = hasattr(builder.config, "na_filter")
    if is_csv:
        options["na_filter"] = False  # By default, a cell that reads "None" or "N/A" becomes null.

    rows: list[dict[str, Any]] = []
    for split in address.splits:
        rows.extend(load_dataset(address.repository, address.config, split=split, **options))
    return rows
