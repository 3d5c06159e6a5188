"""What every section of a study file has in common."""

from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from shiftcal.errors import unknown

T = TypeVar("T")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _distinct(values: list) -> list:
    for index, value in enumerate(values):
        if value in values[:index]:
            name = getattr(value, "name", None) or getattr(value, "method", None) or value
            raise ValueError(f"{name} is listed twice. Remove one.")
    return values


# A list without repeats. A single value stands for a list of one.
Many = Annotated[list[T], BeforeValidator(_listed), AfterValidator(_distinct)]
Some = Annotated[Many[T], Field(min_length=1)]
FileName = Annotated[str, Field(pattern=r"^\w[\w .+-]*$", max_length=100)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)
    shorthand: ClassVar[str | None] = None  # The key that bare text stands for.

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if isinstance(value, str) and cls.shorthand:
            return {cls.shorthand: value}
        if not isinstance(value, dict):
            raise ValueError(f"expected keys such as {', '.join(list(cls.model_fields)[:3])}, but found {value!r}.")
        for key in value:
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return value
