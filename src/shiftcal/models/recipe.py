"""How a backbone is trained. Planning reads this, so it imports no torch."""

from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    architecture: str
    normalise: bool = True  # By the statistics that the architecture was published with.
    frozen: bool = False  # Train the last layer alone.
    epochs: NonNegativeInt = 10
    patience: PositiveInt | None = None  # If set, stop early on the held-out source and keep the best epoch.
    batch_size: Annotated[int, Field(ge=4)] = 128
    learning_rate: PositiveFloat = 1e-3
    schedule: Literal["constant", "cosine"] = "constant"
    head_l2: NonNegativeFloat = 0.0
    flip: bool = False
    shift: NonNegativeInt = 0  # Pixels.
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
