"""The precisions in which a model can run. `cotdyn --help` lists them, so this imports little."""

from typing import Literal, get_args

Dtype = Literal["float32", "bfloat16", "float16", "int8"]
DTYPES: tuple[str, ...] = get_args(Dtype)
INT8 = "int8"
