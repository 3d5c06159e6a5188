"""Agreeing on one list of classes for all the domains."""

import re

from shiftcal.errors import InputError


def common_classes(by_domain: dict[str, set[str]], listed: list[str] | None, numeric: bool) -> list[str]:
    """The study's own list, or all that were found. A domain may lack some, if that cannot be a spelling."""
    if listed:
        for domain, classes in by_domain.items():
            for name in sorted(classes - set(listed)):
                raise InputError(f'"{domain}" has the class "{name}". Add it to data.classes, rename it or exclude it.')
        return listed
    spellings: dict[str, tuple[str, str]] = {}
    for domain, classes in by_domain.items():
        for name in sorted(classes):
            first, where = spellings.setdefault(re.sub(r"[\s_-]", "", name.casefold()), (name, domain))
            if first != name:
                raise InputError(
                    f'"{where}" has the class "{first}", but "{domain}" spells it "{name}". '
                    "Rename one or, if they really differ, list every class under data.classes."
                )
    fullest = max(by_domain, key=lambda domain: len(by_domain[domain]))
    for domain, classes in by_domain.items():
        if extra := sorted(classes - by_domain[fullest]):
            raise InputError(
                f'"{domain}" has {extra} where "{fullest}" has {sorted(by_domain[fullest] - classes)}. '
                "If these are the same classes, rename them. If not, list every class under data.classes."
            )
    # A table's numbers are a model's column numbers. Folders sort as text, as they do in torchvision.
    found = sorted(by_domain[fullest])
    return sorted(found, key=int) if numeric and all(map(str.isdecimal, found)) else found
