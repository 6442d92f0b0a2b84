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

DESCRIPTION_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]
# Some repositories hold a second copy of their weights, in another layout.
COPIES = ["*/*", "consolidated*"]
TIMEOUT = 4
NO_ENGINE = 'Run `make setup`, or in a checkout `pip install ".[cpu]"` (".[gpu]" for a GPU).'


class Address(NamedTuple):
    repository: str
    revision: str | None
    config: str | None
    splits: tuple[str, ...]


def require(package: str) -> None:
    if version(package) is None:
        raise CotdynError(f"{package} is not installed. {NO_ENGINE}")


def _library() -> ModuleType:
    """Only the engines' extras bring it, and tables must build without them."""
    import huggingface_hub

    return huggingface_hub


def offline() -> bool:
    return _library().is_offline_mode()


def cache_folder() -> Path:
    return Path(_library().constants.HF_HUB_CACHE)


@contextmanager
def _reaching(repository: str, kind: str = "model") -> Iterator[ModuleType]:
    """Yields the hub's library, and turns its failures into advice."""
    if not (version("huggingface_hub") and version("httpx2")):
        raise CotdynError(f"Reading {repository} needs an engine's packages. {NO_ENGINE}")
    if offline():
        raise CotdynError(not_fetched(repository))
    import httpx2

    try:
        yield _library()
    except _library().errors.HfHubHTTPError as error:
        page = "https://huggingface.co/" + (
            f"datasets/{repository}" if kind == "dataset" else repository
        )
        cure = f"Check its name and revision. If it is gated, accept its terms at {page} and set HF_TOKEN."
        status = error.response.status_code
        raise CotdynError(
            f"The hub refused the {kind} {repository} (HTTP {status}). {cure}"
        ) from None
    except (OSError, httpx2.HTTPError) as error:
        cause = (
            getattr(error, "strerror", None) or type(error).__name__
        )  # the full text can hold a proxy's password
        cure = "Check the network and the disk, or run `make fetch` on a machine that is online"
        cure += ", or give the benchmarks' files with DATA=folder." if kind == "dataset" else "."
        raise CotdynError(f"Could not get the {kind} {repository} ({cause}). {cure}") from None


def not_fetched(what: str) -> str:
    return f"{what} has not been fetched. Run `make fetch` with the same settings on a machine that is online."


def check_access(repository: str, revision: str | None, kind: str, file: str) -> None:
    with _reaching(repository, kind) as hub:
        hub.get_hf_file_metadata(
            hub.hf_hub_url(repository, file, repo_type=kind, revision=revision), timeout=TIMEOUT
        )


def cached(source: str, revision: str | None, weights: bool = True) -> Path | None:
    """The model's folder, if its tokenizer and all its weights are on this machine."""
    if Path(source).is_absolute():
        return Path(source)
    if not version("huggingface_hub"):
        return None
    config = _library().try_to_load_from_cache(source, "config.json", revision=revision)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    index = folder / "model.safetensors.index.json"
    files = (
        set(json.loads(index.read_bytes())["weight_map"].values())
        if index.exists()
        else {"model.safetensors"}
    )
    vocabulary = any(
        (folder / name).exists() for name in ("tokenizer.json", "tokenizer.model", "vocab.json")
    )
    whole = vocabulary and all(
        (folder / name).exists() for name in [*(files if weights else ()), "tokenizer_config.json"]
    )
    return folder if whole else None


def model_folder(source: str, revision: str | None, weights: bool = True) -> Path:
    """Downloads what is not cached."""
    # Without the weights, nothing shows that the small files are all here, so the hub is asked if it can be.
    if folder := cached(
        source, revision, weights or not (version("huggingface_hub") and offline())
    ):
        return folder
    with _reaching(source) as hub:
        download = partial(hub.snapshot_download, source, revision=revision, ignore_patterns=COPIES)
        # The small files come first, so that whole weights imply a whole download.
        folder = Path(download(allow_patterns=DESCRIPTION_FILES))
        return Path(download(allow_patterns=["*.safetensors"])) if weights else folder


def parameter_count(source: str, revision: str) -> int:
    with _reaching(source) as hub:
        weights = hub.model_info(source, revision=revision, timeout=30).safetensors
    if weights is None:
        raise CotdynError(
            f"{source} has no safetensors weights. Save it with save_pretrained, and give that folder."
        )
    return weights.total


def dataset_file(at: Address, name: str) -> Path:
    with _reaching(at.repository, "dataset") as hub:
        return Path(
            hub.hf_hub_download(at.repository, name, repo_type="dataset", revision=at.revision)
        )


def dataset_rows(address: Address) -> list[dict[str, Any]]:
    repository, revision, config, splits = address
    with _reaching(repository, "dataset"):
        from datasets import load_dataset, load_dataset_builder

        try:
            # By default, a CSV cell that reads "None" or "N/A" becomes a null.
            is_csv = hasattr(
                load_dataset_builder(repository, config, revision=revision).config, "na_filter"
            )
            options = {"revision": revision} | ({"na_filter": False} if is_csv else {})
            return [
                row
                for split in splits
                for row in load_dataset(repository, config, split=split, **options)
            ]
        except ValueError as error:
            raise CotdynError(
                f"Cannot load {repository}: {error}. Check the split and the config."
            ) from None
