"""Mistakes that the user can put right, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message gives the place, the cause and the remedy, so commands show no traceback."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and offer the nearest one."""
    choices = sorted(known)
    if close := get_close_matches(str(name).lower(), choices, n=1):
        return f'unknown {kind} "{name}". Did you mean "{close[0]}"?'
    return f'unknown {kind} "{name}". ' + (f"Choose from: {', '.join(choices)}." if choices else "Remove it.")
