"""What all entries of an experiment file share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

# Ids become file names and comma-separated options.
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
Count = Annotated[int, Field(gt=0, strict=True)]
Text = Annotated[str, Field(min_length=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
