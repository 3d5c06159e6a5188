"""What an audit found, link by link."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

MOST_LINES = 8  # For each link. One bad file can upset thousands of checks.


@dataclass
class Link:
    """One kind of check. A thing that it looks at is sound, at fault, or could not be checked."""

    sound: int = 0
    faults: list[str] = field(default_factory=list)
    unchecked: Counter[str] = field(default_factory=Counter)

    def check(self, fault: str | None) -> bool:
        if fault:
            self.faults.append(fault)
        self.sound += not fault
        return not fault

    def skip(self, reason: str) -> None:
        self.unchecked[reason] += 1

    @property
    def status(self) -> str:
        if self.faults:
            return "MISMATCH"
        return "ok" if not self.unchecked else "partly" if self.sound else "not checked"


class Findings(defaultdict[str, Link]):
    def __init__(self) -> None:
        super().__init__(Link)

    @property
    def failed(self) -> list[str]:
        return [name for name, link in self.items() if link.faults]

    def as_data(self) -> dict[str, dict]:
        return {name: {"status": link.status, **vars(link)} for name, link in self.items()}

    def as_text(self) -> str:
        lines = []
        for name, link in self.items():
            lines.append(
                f"{link.status:<12} {name:<9} {link.sound:,} sound" if link.sound else f"{link.status:<12} {name}"
            )
            details = link.faults[:MOST_LINES] + [f"and {len(link.faults) - MOST_LINES} more"] * (
                len(link.faults) > MOST_LINES
            )
            details += [f"not checked: {reason}" + f" ({n:,})" * (n > 1) for reason, n in link.unchecked.items()]
            lines += [f"{'':<13}- {detail}" for detail in details]
        if self.failed:
            return "\n".join([*lines, f"\nThe audit failed: {', '.join(self.failed)}."])
        whole = all(link.status == "ok" for link in self.values())
        return "\n".join([*lines, "\nNo mismatch." if whole else "\nNo mismatch in what could be checked."])
