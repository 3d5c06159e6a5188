"""The study file: its keys, their defaults, and errors that say where a mistake is."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from ruamel.yaml import YAML, YAMLError

from shiftcal.datasets.named import Dataset, catalogue
from shiftcal.errors import InputError, unknown
from shiftcal.models.recipe import Recipe
from shiftcal.roles import Role
from shiftcal.study.layout import Figure, Published, Table
from shiftcal.study.sections import FileName, Many, Section, Some


def _tidy_path(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").rstrip("/")


ProtocolName = Literal["generalization", "adaptation"]
Evaluated = Literal["target", "source", "calibration"]


class Data(Section):
    folder: Path | None = None
    csv: Path | None = None
    features: Path | None = None
    trained_on: Some[str] | None = None  # With features: the domains that the user's model learned from.
    dataset: str | None = None
    most_images: dict[str, Annotated[int, Field(ge=2)]] = {}  # In each part of the domains that match a pattern.
    domains: Some[str] | None = None
    classes: Some[str] | None = None
    exclude: Many[Annotated[str, AfterValidator(_tidy_path)]] = []
    image_size: Annotated[int, Field(ge=8, le=1024)] = 224

    @model_validator(mode="after")
    def _one_source(self) -> "Data":
        if sum(map(bool, (self.folder or self.dataset, self.csv, self.features))) != 1:
            raise ValueError("give one of dataset, folder, csv and features.")
        if self.dataset and self.dataset not in catalogue():
            raise ValueError(unknown("dataset", self.dataset, catalogue()))
        arrays = self.dataset and hasattr(catalogue()[self.dataset].reader, "read")
        if bool(self.features) != bool(self.trained_on):
            raise ValueError("features and trained_on, the domains that their model learned from, go together.")
        if self.features and self.exclude:
            raise ValueError("exclude applies to images only. Choose among the files with domains.")
        if arrays and (self.classes or self.exclude):
            raise ValueError(f"classes and exclude do not apply to {self.dataset}. Remove them.")
        if self.most_images and not arrays:
            raise ValueError("most_images applies to digits, cifar10c, pip-digits and simulation only. Remove it.")
        return self

    @property
    def named(self) -> Dataset | None:
        return catalogue()[self.dataset] if self.dataset else None


class Split(Section):
    small: Annotated[float, Field(gt=0, lt=1)] = 0.2
    seed: NonNegativeInt = 0


class Combination(Section):
    source: Some[str]
    calibration: Many[str] = []
    target: Some[str]  # Each makes a combination of its own.


class Protocol(Section):
    shorthand = "name"

    name: ProtocolName
    sources: PositiveInt | None = None  # By default 1 in generalization, and all but the target in adaptation.
    targets: Some[str] | None = None
    combinations: Some[Combination] | None = None

    @model_validator(mode="after")
    def _listed_or_expanded(self) -> "Protocol":
        if self.combinations and (self.sources or self.targets):
            raise ValueError("sources and targets have no effect beside combinations. Remove them.")
        return self


class NamedMethod(Section):
    shorthand = "method"

    method: str
    settings: dict[str, Any] = {}


class Backbone(Section, Recipe):
    shorthand = "architecture"

    label: str | None = None
    pretrained: bool = False
    checkpoint: Path | None = None
    with_calibration: bool = False  # Train on half of each calibration domain's small part too.
    objective: NamedMethod = Field(default="cross_entropy", validate_default=True)

    @model_validator(mode="after")
    def _has_a_start(self) -> "Backbone":
        if self.pretrained and self.checkpoint:
            raise ValueError("pretrained and checkpoint both say where to start. Remove one.")
        if self.frozen and not (self.pretrained or self.checkpoint):
            raise ValueError("a frozen body needs weights. Set pretrained to true, or name a checkpoint.")
        if not self.epochs and not self.checkpoint:
            raise ValueError("0 epochs would leave the last layer random. Train it, or name a checkpoint.")
        return self

    @property
    def name(self) -> str:
        return self.label or self.architecture

    @property
    def recipe(self) -> dict[str, Any]:
        return self.model_dump(include=set(Recipe.model_fields))


class Entry(NamedMethod):
    label: str | None = None
    roles: dict[Role, Many[Role] | None] = {}  # What feeds each of the method's roles, where not the usual.
    protocol: Some[ProtocolName] | None = None  # By default, each that can meet the method's needs.
    own_job: bool | None = None  # By default, only for a costly method.

    @property
    def name(self) -> str:
        return self.label or self.method


class Evaluation(Section):
    metrics: Some[str] = ["ece", "error", "nll", "brier"]
    evaluated_on: Some[Evaluated] = ["target"]
    draws: Annotated[int, Field(ge=1, le=1000)] = 20
    draw_size: PositiveInt = 500
    seed: NonNegativeInt = 0
    bins: Annotated[int, Field(ge=1, le=1000)] = 15
    bandwidth: PositiveFloat = 0.02  # KDE-ECE's: one for all the methods compared.


class Study(Section):
    name: FileName
    notes: Many[str] = []  # Printed with every table: say here what is reduced, or a stand-in.
    data: Data
    split: Split = Split()
    protocol: Some[Protocol]
    backbones: Many[Backbone] = []
    seeds: Some[NonNegativeInt] = [0]
    methods: Some[Entry]
    evaluation: Evaluation = Evaluation()
    tables: Some[Table] | None = None  # By default, one for each metric, over the draws and over the whole split.
    target_groups: dict[str, Some[str]] = {}  # Targets that share a column.
    figures: Many[Figure] = []
    published: Published | None = None

    @model_validator(mode="after")
    def _names_differ(self) -> "Study":
        if bool(self.backbones) == bool(self.data.features):
            raise ValueError("images need backbones, such as `backbones: resnet18`, and cached features take none.")
        points = bool(self.data.named and self.data.named.points)
        if any((backbone.architecture == "mlp") != points for backbone in self.backbones):
            raise ValueError("the architecture mlp and the dataset simulation go with each other only.")
        if self.name.lower() in ("store", "logs", "set-aside"):
            raise ValueError(f"results/{self.name} is shiftcal's own folder. Give the study another name.")
        for key, remedy in (
            ("protocol", ""),
            ("backbones", "label"),
            ("methods", "label"),
            ("tables", "name"),
            ("figures", "name"),
        ):
            names = [item.name for item in getattr(self, key) or []]
            for name in (name for name in names if names.count(name) > 1):
                advice = f"Give each its own {remedy}." if remedy else "Merge them."
                raise ValueError(f'{key} has "{name}" twice. {advice}')
        return self

    @property
    def record(self) -> dict[str, Any]:
        """As plain data, less where the user keeps their files."""
        places: Any = {"data": {"folder", "csv", "features"}, "backbones": {"__all__": {"checkpoint"}}}
        return self.model_dump(mode="json", exclude=places)


class Misplaced(InputError):
    """A mistake in a study, at a place such as `methods[2]`. The planner adds the file's name."""

    def __init__(self, place: str, problem: object) -> None:
        super().__init__(f"{place}: {problem}")


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Misplaced(place, error) from None


def read_study(path: Path) -> Study:
    try:
        content = YAML(typ="safe", pure=True).load(path)  # YAML 1.2: 1e-3 is a number, and `no` is text.
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a study file, such as config/config.yaml.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML: {problem}.") from None
    try:
        return Study.model_validate({"name": path.stem, **content} if isinstance(content, dict) else content)
    except ValidationError as error:
        raise InputError("\n".join(_explain(path, problem) for problem in error.errors())) from None


def _explain(path: Path, problem: Any) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"] if step != "[key]")
    place = "".join(steps).removeprefix(".")
    if problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
    elif problem["type"] == "missing":
        message = "this key is required. Add it."
    elif problem["type"] == "string_pattern_mismatch":
        message = f"{problem['input']!r} names a file, so use only letters, digits, spaces and . _ + -"
    else:
        message = f"{problem['msg']}, but found {problem['input']!r}."
    return f"{path}{place and ', '}{place}: {message}"
