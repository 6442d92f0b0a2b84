"""What is known of a model: its entry, revision, tokenizer, template and size."""

from cotdyn.models.entry import Model, Size, catalogue, model_entry
from cotdyn.models.inspection import has_experts, has_recurrent_layers, inspect
from cotdyn.models.resolved import Resolved, remarks_on, with_remarks, without_files
from cotdyn.models.resolving import open_tokenizer, resolve
