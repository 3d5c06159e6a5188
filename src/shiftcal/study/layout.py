"""The sections of a study file that say how its results are shown."""

from typing import Literal

from pydantic import model_validator

from shiftcal.study.sections import FileName, Section, Some

Column = Literal["protocol", "backbone", "seed", "source", "calibration", "target", "evaluated_on", "label"]


class Table(Section):
    name: FileName
    metric: str
    over: Literal["draws", "full"] = "draws"
    rows: Some[Column] = ["label"]
    columns: Column = "target"
    where: dict[Column, Some[str]] = {}
    accuracy_change_of: str | None = None  # A label, for a last column as in the ECL paper.

    @model_validator(mode="after")
    def _two_axes(self) -> "Table":
        if self.columns in self.rows:
            raise ValueError(f"rows and columns are both {self.columns}. Change one.")
        if self.accuracy_change_of and self.columns != "label":
            raise ValueError("accuracy_change_of adds a column beside the methods'. Set columns to label.")
        return self


class Figure(Section):
    name: FileName
    kind: Literal["sweep", "reliability", "class_wise", "simplex"]
    setting: str | None = None
    where: dict[Column, Some[str]] = {}

    @model_validator(mode="after")
    def _sweeps_a_setting(self) -> "Figure":
        if (self.kind == "sweep") != bool(self.setting):
            raise ValueError("a sweep needs a setting, such as rho, and the other kinds take none.")
        return self


class Published(Section):
    """Which of the papers' printed figures stand beside the study's."""

    paper: Literal["caligen", "ecl"]
    dataset: Literal["Office-Home", "DomainNet", "CIFAR-10-C", "Digit", "PACS", "ImageNet-Sketch"]
    same_settings: bool = False
    networks: dict[str, str] = {}  # The paper's name for a backbone or a target, where it is not the study's.
    targets: dict[str, str] = {}
