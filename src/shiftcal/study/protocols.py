"""Which domains go together, and which split plays which role."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from shiftcal.datasets.splits import HALVES
from shiftcal.errors import InputError, unknown
from shiftcal.roles import Role
from shiftcal.study.config import Protocol

MOST_COMBINATIONS = 1000  # DomainNet has 60.

# For each role, the domains of a combination and the part of them. The target is scored on its large part,
# so the inputs that adaptation sees are never the ones evaluated.
SUPPLIES = {
    Role.TRAIN: ("source", "large"),
    Role.SOURCE: ("source", "small"),
    Role.CALIBRATION: ("calibration", "small"),
    Role.TARGET: ("target", "small"),
    Role.ORACLE: ("target", "large"),
}
WITHHELD = {"generalization": Role.TARGET, "adaptation": Role.CALIBRATION}


@dataclass(frozen=True)
class Case:
    """One combination of domains under one protocol."""

    protocol: str
    source: list[str]
    calibration: list[str]
    target: str
    scored: bool  # Whether the target has labels.
    retrained: bool = False  # Whether the backbone takes half of the calibration data.

    @property
    def groups(self) -> dict[str, list[str]]:
        return {"source": self.source, "calibration": self.calibration, "target": [self.target]}

    def supply(self, role: Role) -> list[tuple[str, str]]:
        """The (domain, part) pairs that play this role. None do, if the protocol withholds it."""
        if role is WITHHELD[self.protocol] or (role is Role.ORACLE and not self.scored):
            return []
        if role is Role.TARGET and not self.scored:  # Nothing has to be kept back for scoring.
            return [(self.target, "small"), (self.target, "large")]
        group, part = SUPPLIES[role]
        if self.retrained and role is Role.CALIBRATION:
            part = HALVES[1]
        shared = self.calibration if self.retrained and role is Role.TRAIN else []
        return [(domain, part) for domain in self.groups[group]] + [(domain, HALVES[0]) for domain in shared]


def matching(patterns: list[str], names: Collection[str], kind: str) -> list[str]:
    """The names, in the order of the patterns. A pattern that is itself a name stands for that name alone."""
    found = []
    for pattern in patterns:
        if not (matches := [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]):
            raise InputError(unknown(kind, pattern, names))
        found += matches
    return list(dict.fromkeys(found))


def expand(protocol: Protocol, labelled: dict[str, bool], trained_on: list[str] | None) -> list[Case]:
    """If any domain has no labels, those domains are the targets. `trained_on` fixes the source."""
    scored = all(labelled.values())
    if protocol.combinations:
        cases = [
            Case(protocol.name, sorted(c.source), sorted(c.calibration), target, scored)
            for c in protocol.combinations
            for target in matching(c.target, labelled, "domain")
        ]
        _check_count(len(cases))
        if len(set(map(str, cases))) < len(cases):
            raise InputError("a combination is listed twice. Remove one.")
    else:
        possible = [d for d in labelled if (scored or not labelled[d]) and d not in (trained_on or [])]
        targets = sorted(matching(protocol.targets, labelled, "domain") if protocol.targets else possible)
        others = sum(labelled.values()) - scored
        calibrates = protocol.name == "generalization"
        count = protocol.sources or (1 if calibrates else others)
        if count > others or not targets:
            raise InputError(f"{len(labelled)} domains are too few for these sources and a target. Use fewer sources.")
        _check_count(len(targets) * (1 if trained_on else math.comb(others, count)))
        cases = []
        for target in targets:
            rest = [domain for domain in labelled if labelled[domain] and domain != target]
            for source in [sorted(trained_on)] if trained_on else itertools.combinations(rest, count):
                calibration = [domain for domain in rest if calibrates and domain not in source]
                cases.append(Case(protocol.name, list(source), calibration, target, scored))
    for case in cases:
        _check(case, labelled, trained_on)
    return cases


def _check(case: Case, labelled: dict[str, bool], trained_on: list[str] | None) -> None:
    used = [domain for group in case.groups.values() for domain in group]
    for domain in used:
        if domain not in labelled:
            raise InputError(unknown("domain", domain, labelled))
        if used.count(domain) > 1:
            raise InputError(f'"{domain}" has two parts in one combination. Give each domain one.')
        if not labelled[domain] and domain != case.target:
            raise InputError(f'"{domain}" has no labels, so it can only be a target.')
    if labelled[case.target] and not case.scored:
        raise InputError("targets with labels and targets without need a study each. Choose with data.domains.")
    if case.calibration and case.protocol == "adaptation":
        raise InputError("adaptation has no calibration domains. Remove them, or use generalization.")
    if trained_on and case.source != sorted(trained_on):
        raise InputError(f"the source must be data.trained_on, which is {trained_on}.")


def _check_count(count: int) -> None:
    if count > MOST_COMBINATIONS:
        raise InputError(f"that makes {count:,} combinations, and the limit is {MOST_COMBINATIONS:,}. List fewer.")
