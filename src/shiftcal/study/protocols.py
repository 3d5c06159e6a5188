"""Which domains go together, and which split plays which role."""

import itertools
import math

from shiftcal.errors import InputError, unknown
from shiftcal.roles import Role
from shiftcal.study.config import Combination, Protocol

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


def expand(protocol: Protocol, domains: list[str]) -> list[Combination]:
    if protocol.combinations:
        _check_count(len(protocol.combinations))
        return [_checked(combination, protocol, domains) for combination in protocol.combinations]
    _check_names(protocol.targets or [], domains)
    targets = sorted(protocol.targets or domains)
    calibrates = protocol.name == "generalization"
    sources = protocol.sources or (1 if calibrates else len(domains) - 1)
    if sources >= len(domains):
        raise InputError(f"{sources} sources and a target need more than {len(domains)} domains. Lower sources.")
    _check_count(len(targets) * math.comb(len(domains) - 1, sources))
    return [
        Combination(
            source=list(source),
            calibration=[other for other in domains if calibrates and other not in (target, *source)],
            target=target,
        )
        for target in targets
        for source in itertools.combinations([other for other in domains if other != target], sources)
    ]


def groups(combination: Combination) -> dict[str, list[str]]:
    return {
        "source": combination.source,
        "calibration": combination.calibration,
        "target": [combination.target],
    }


def supply(protocol: str, combination: Combination, role: Role) -> list[tuple[str, str]]:
    """The (domain, part) pairs that play this role. None do, if the protocol withholds it."""
    group, part = SUPPLIES[role]
    return [] if role is WITHHELD[protocol] else [(domain, part) for domain in groups(combination)[group]]


def _checked(combination: Combination, protocol: Protocol, domains: list[str]) -> Combination:
    used = [domain for group in groups(combination).values() for domain in group]
    _check_names(used, domains)
    for domain in (domain for domain in used if used.count(domain) > 1):
        raise InputError(f'"{domain}" has two parts in one combination. Give each domain one.')
    if combination.calibration and protocol.name == "adaptation":
        raise InputError("adaptation has no calibration domains. Remove them, or use generalization.")
    return Combination(
        source=sorted(combination.source),
        calibration=sorted(combination.calibration),
        target=combination.target,
    )


def _check_names(names: list[str], domains: list[str]) -> None:
    for name in (name for name in names if name not in domains):
        raise InputError(unknown("domain", name, domains))


def _check_count(count: int) -> None:
    if count > MOST_COMBINATIONS:
        raise InputError(f"that makes {count:,} combinations, and the limit is {MOST_COMBINATIONS:,}. List fewer.")
