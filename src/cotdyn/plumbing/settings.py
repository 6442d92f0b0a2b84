"""The base class and the field types that all entries of an experiment file share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from cotdyn.plumbing.urls import checked_url

# Ids become file names and comma-separated options.
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
Count = Annotated[int, Field(gt=0, strict=True)]
Text = Annotated[str, Field(min_length=1)]
Url = Annotated[str, AfterValidator(checked_url)]
Seconds = Annotated[float, Field(gt=0)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
