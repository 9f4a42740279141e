"""Pickles a function so that it loads where the user's own modules cannot be imported."""

import site
import sys
import sysconfig
from collections.abc import Callable
from types import ModuleType

import cloudpickle

from unrut.core.errors import ConfigError


def pickle_function(function: Callable[[str], object]) -> bytes:
    if not callable(function):
        raise ConfigError(f"The evaluator must be a function evaluate(path), not {type(function).__name__}.")
    modules = _own_modules()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled: bytes = cloudpickle.dumps(function)
    except Exception as error:  # An object's own pickling code may raise anything.
        raise ConfigError(
            f"The evaluator function cannot be sent to the sandbox: {error}. "
            "Create that object inside the function, or put the evaluator in a file."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return pickled


def _own_modules() -> list[ModuleType]:
    """The loaded modules whose source is neither in the standard library nor among the installed packages."""
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    registered = cloudpickle.list_registry_pickle_by_value()
    own = []
    for name, module in list(sys.modules.items()):
        # A lazy module would load if asked for an attribute.
        attributes = vars(module) if type(module) is ModuleType else {}
        file = attributes.get("__file__") or ""
        if attributes.get("__name__") != name or name in registered or name.partition(".")[0] == "unrut":
            continue
        if file.endswith(".py") and not file.startswith(installed) and "/site-packages/" not in file:
            own.append(module)
    return own
