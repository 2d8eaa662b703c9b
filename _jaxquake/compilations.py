"""JAX's persistent compilation cache, as the commands use it."""

import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

MOST_BYTES = 256 << 20
_LEAST_SECONDS = 0.05
_FAULT = "persistent compilation cache entry"


def keep() -> None:
    """Reuse this process's compilations in later ones. JAX's environment variables prevail."""
    # XLA logs a false mismatch of processors for each program that it loads on many Intel ones
    # (jax-ml/jax#38445). Its real errors are also raised.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import jax

    settings: dict[str, Any] = {"jax_persistent_cache_min_compile_time_secs": _LEAST_SECONDS}
    chosen = "JAX_COMPILATION_CACHE_DIR" in os.environ
    if not chosen and jax.config.values["jax_enable_compilation_cache"] and (folder := _folder()):
        # A limit also makes JAX lock the folder, against other commands.
        settings["jax_compilation_cache_max_size"] = MOST_BYTES
        settings["jax_compilation_cache_dir"] = str(folder)
        _empty_on_faults(folder)
    for name, value in settings.items():
        if name.upper() not in os.environ:
            jax.config.update(name, value)


def _folder() -> Path | None:
    """None unless the user alone can write to it, because its files are run as machine code.

    Machines may share it: JAX's key holds the processor's features, in the topology's fingerprint.
    """
    from platformdirs import user_cache_path

    folder = user_cache_path("jaxquake", appauthor=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    private = os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
    return folder if private and os.access(folder, os.W_OK) else None


def _empty_on_faults(folder: Path) -> None:
    """JAX warns of an entry that a kill or a full disk cut short, and goes on without it.

    But it never replaces that entry, and may then store no other.
    """
    show_others = warnings.showwarning

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        if _FAULT not in str(message):
            return show_others(message, *details, **named)
        for entry in folder.glob("[!.]*"):
            with suppress(OSError):
                entry.unlink()

    warnings.showwarning = show
    warnings.filterwarnings("always", f".*{_FAULT}")
