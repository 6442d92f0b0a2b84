"""What is known of a model: its entry, revision, tokenizer, template and size."""

from cotdyn.models.entry import Dtype, Model, Size, catalogue, model_entry
from cotdyn.models.resolving import (
    Resolved,
    has_recurrent_layers,
    inspect,
    open_tokenizer,
    resolve,
    without_files,
)
