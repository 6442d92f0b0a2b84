"""The folder from which a local engine loads a model's weights."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.models.folders import ADAPTER_CONFIG
from cotdyn.plumbing import hub, machine, say


@contextmanager
def weights_folder(model: Model) -> Iterator[Path]:
    """Yield a folder of whole weights.

    An adapter is merged into a temporary copy of its base. So no engine needs to know of adapters,
    and none can leave out a part of one.
    """
    whole = model.whole.folder()
    if (whole / ADAPTER_CONFIG).exists():
        # transformers would add the adapter to the weights, and vLLM would not.
        raise CotdynError(
            f"{whole} holds both whole weights and an adapter, and does not say whether that is "
            "merged into them. Put each in a folder of its own, and name the one to run."
        )
    if not model.is_adapter:
        yield whole
        return

    hub.require("peft")
    from cotdyn.engines.merging import save_merged

    # An engine may keep the files mapped. Some file systems then refuse to delete them.
    with tempfile.TemporaryDirectory(prefix="cotdyn-merged-", ignore_cleanup_errors=True) as merged:
        say(f"Merging {model.id} into its base, {model.base_model}")
        save_merged(model, Path(merged))
        machine.release_memory()
        yield Path(merged)
