"""The results' file: what was measured, on which machine, and with which code."""

import hashlib
import json
import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness.running import ROOT, child_environment

FORMAT, VERSION = "jaxquake benchmarks", 1
_LIBRARIES = {
    *("jax", "jaxlib", "numpy", "scipy", "pandas", "equinox", "flax", "optax", "numpyro"),
    *("openseespy", "numba", "gmspy", "sdof", "eqsig", "statsmodels", "pymc"),
}
_PRINT_DEVICES = "import jax; print(*(each.device_kind for each in jax.devices()), sep='\\n')"


def _processor() -> str:
    # On Linux, `platform` does not know the model.
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.processor())


def setting() -> dict[str, Any]:
    """All that must stay the same for results to stand in one table."""
    # In a child, so that this process holds no accelerator.
    devices = subprocess.check_output(
        [sys.executable, "-c", _PRINT_DEVICES], env=child_environment(ROOT), text=True
    )
    packages = ("ffe", "jaxfrag", "jaxmlper")
    sources = sorted(path for name in packages for path in (ROOT / name).rglob("*.py"))
    installed = {str(each.name).lower(): each.version for each in metadata.distributions()}
    return {
        "hardware": {
            "devices": devices.splitlines(),
            "processor": _processor(),
            "cores": psutil.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9),
            "system": platform.platform(),
        },
        "versions": {"python": platform.python_version()}
        | {name: installed[name] for name in sorted(_LIBRARIES & installed.keys())},
        "source_sha256": hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest(),
    }


def read(path: Path) -> dict[str, Any]:
    results = json.loads(path.read_text())
    stated = (results.get("format"), results.get("version")) if isinstance(results, dict) else None
    if stated != (FORMAT, VERSION):
        raise ValueError(f"{path} does not hold benchmark results of version {VERSION}")
    return results


def resumed(path: Path, overwrite: bool) -> dict[str, Any]:
    """The results so far, if they are of this machine and this code."""
    now = setting()
    if overwrite or not path.exists():
        return {"format": FORMAT, "version": VERSION, **now, "cases": {}}
    results = read(path)
    if changed := [key for key in now if results[key] != now[key]]:
        raise ValueError(
            f"{path} was measured with other {' and '.join(changed)}: "
            "choose another --out, or pass --overwrite"
        )
    return results


def write(path: Path, results: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{path.name}.unfinished")
    unfinished.write_text(json.dumps(results, indent=1))
    unfinished.replace(path)
