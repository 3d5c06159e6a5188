"""Where and with what an artefact was made. None of it is in a key, and nothing is read from the environment."""

import platform
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

PACKAGES = ("numpy", "torch", "torchvision", "timm", "sklearn", "scipy", "PIL", "pandas")
OUTPUTS = (":!results", ":!*dvc.lock")  # A run changes these itself.


def commit() -> dict[str, Any]:
    """That of the folder the study runs in, and whether all but the results was as committed."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], capture_output=True, check=True, text=True).stdout.strip()

    with suppress(OSError, subprocess.CalledProcessError):
        changes = git("--no-optional-locks", "status", "--porcelain", "--", ".", *OUTPUTS)
        return {"commit": git("rev-parse", "HEAD"), "clean": not changes}
    return {"commit": None, "clean": None}


def environment() -> dict[str, Any]:
    torch = sys.modules.get("torch")
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "packages": {name: str(sys.modules[name].__version__) for name in PACKAGES if name in sys.modules},
        "device": torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else processor(),
        "threads": torch.get_num_threads() if torch else None,
    }


def processor() -> str:
    with suppress(OSError, IndexError):
        return Path("/proc/cpuinfo").read_text().split("model name\t: ")[1].partition("\n")[0]
    return platform.machine()
