"""Benchmarks and users' files, read into one Question type."""

from cotdyn.questions.benchmarks import BENCHMARKS
from cotdyn.questions.dataset import Dataset, dataset_entry, names_gpqa
from cotdyn.questions.question import (
    MAX_OPTIONS,
    YES_NO,
    Question,
    is_open,
    is_yes_no,
    kind_of,
    letters,
    open_labels,
)
