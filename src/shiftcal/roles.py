"""The parts that data can play in fitting a method."""

from enum import StrEnum


class Role(StrEnum):
    TRAIN = "train"  # Labelled; the backbone learned from it.
    SOURCE = "source"  # Labelled; held out from the source domains.
    CALIBRATION = "calibration"  # Further labelled domains.
    TARGET = "target"  # Never labelled.
    MIXED_TARGET = "mixed_target"  # Blends of two target images, with the model's own guess as the label.
    ORACLE = "oracle"  # The evaluated target with its labels.
