"""Matching each entry of a study's methods to the data that its protocols can supply."""

from typing import Any

from shiftcal.errors import InputError
from shiftcal.roles import Role
from shiftcal.study.config import Entry
from shiftcal.study.protocols import SUPPLIES, Case

Supplied = dict[Role, list[tuple[str, str]]]

_LACKS = {
    Role.ORACLE: ("the target's labels", "Label the target"),
    Role.CALIBRATION: (
        "at least one calibration domain",
        'Set protocol to "generalization" with 3 or more domains',
    ),
    Role.TARGET: (
        "unlabelled target inputs",
        'Set protocol to "adaptation", or add roles: {target: calibration}',
    ),
}


def check_roles(method: dict[str, Any], entry: Entry) -> None:
    declared = {_fed_as(Role(role)) for role in method["needs"] + method["optional"]}
    for role, feeds in entry.roles.items():
        if role not in declared:
            uses = ", ".join(sorted(declared)) or "none"
            raise InputError(f'"{entry.method}" does not use the role "{role}". Its roles are: {uses}.')
        if not feeds and role in map(_fed_as, method["needs"]):
            raise InputError(f'"{entry.method}" cannot do without "{role}". Feed it from another role instead.')
        for feed in feeds or []:
            if feed not in SUPPLIES or (feed is Role.TARGET and role is not Role.TARGET):
                raise InputError(f'"{role}" cannot be fed from "{feed}", which has no labels.')


def check_cached(method: dict[str, Any], width: int) -> None:
    """Refuse a method that cached outputs cannot serve."""
    if method["trains"] or Role.MIXED_TARGET in method["needs"]:
        raise InputError(f'"{method["name"]}" needs images, but the data is cached outputs. Remove the method.')
    if method["uses_features"] and not width:
        raise InputError(f'"{method["name"]}" needs "features" in every file. Add them, or remove the method.')


def supplied(method: dict[str, Any], changes: dict, case: Case) -> Supplied:
    """The (domain, part) pairs for each of the method's roles. Refuses if a need cannot be met."""
    roles = {}
    for role in map(Role, method["needs"] + method["optional"]):
        feeds = changes.get(_fed_as(role), [_fed_as(role)]) or []
        if parts := [part for feed in feeds for part in case.supply(feed)]:
            roles[role] = parts
        elif role in method["needs"]:
            lack, remedy = _LACKS[feeds[0]]
            raise InputError(
                f'"{method["name"]}" needs {lack}, but the {case.protocol} protocol has none here. '
                f"{remedy}, or remove the method."
            )
    if method["optional"] and not roles:
        raise InputError(
            f'"{method["name"]}" is left with no data under the {case.protocol} protocol. Change its roles.'
        )
    return roles


def is_oracle(roles: Supplied, case: Case) -> bool:
    """Whether the evaluated target takes part, under whatever name."""
    return case.scored and any((case.target, "large") in parts for parts in roles.values())


def _fed_as(role: Role) -> Role:
    """Mixed images are made from whatever plays the target."""
    return Role.TARGET if role == Role.MIXED_TARGET else role
