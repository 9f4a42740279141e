"""unrut runs cohorts of language-model agents and breaks the rut when they repeat each other.

The names in `__all__` are the public API. Everything else is private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unrut.api import arun, load, measure, resume, run
    from unrut.archive.result import AttemptResult, Result
    from unrut.core.config import Config
    from unrut.core.errors import ConfigError, UnrutError
    from unrut.metrics.measure.measurement import Measurement
    from unrut.orchestrator.own_loop.cohort import Cohort
    from unrut.orchestrator.own_loop.ticket import Ticket

__all__ = [
    "AttemptResult",
    "Cohort",
    "Config",
    "ConfigError",
    "Measurement",
    "Result",
    "Ticket",
    "UnrutError",
    "arun",
    "load",
    "measure",
    "resume",
    "run",
]

# Loaded on first use, so that `unrut --help` pays for none of them.
_MODULES = {
    "AttemptResult": "archive.result",
    "Cohort": "orchestrator.own_loop.cohort",
    "Config": "core.config",
    "ConfigError": "core.errors",
    "Measurement": "metrics.measure.measurement",
    "Result": "archive.result",
    "Ticket": "orchestrator.own_loop.ticket",
    "UnrutError": "core.errors",
    **dict.fromkeys(("arun", "load", "measure", "resume", "run"), "api"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'unrut' has no attribute {name!r}")
    if not _MODULES[name].startswith("core."):
        import_module("unrut.core.machine").refuse_windows()
    return getattr(import_module(f"unrut.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
