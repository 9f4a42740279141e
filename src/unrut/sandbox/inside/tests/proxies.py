"""Stand-ins for the other process's objects and classes. Whatever is done to one is done to the original."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ..candidate.errors import unless_it_ends_a_loop

__tracebackhide__ = True

_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_PROTOCOLS = (
    "call get set delete len iter next reversed contains getitem setitem delitem enter exit aenter aexit aiter anext "
    "int float complex index bytes fspath neg pos abs invert round trunc floor ceil"
)
_OF_ALL = "eq ne lt le gt ge bool hash repr str format dir"
SPECIAL = {f"__{name}__" for name in _PROTOCOLS.split()}
SPECIAL |= {f"__{side}{name}__" for name in _ARITHMETIC.split() for side in ("", "r", "i")}
"""The special methods that a stand-in has if the original does."""
UNIVERSAL = {f"__{name}__" for name in _OF_ALL.split()}

# NumPy would take the other process's word for an address in this one, or let it answer for `allclose`.
_NOT_ASKED = ("__array_interface__", "__array_struct__", "__array_function__", "__array_ufunc__", "__array_priority__")
_STEPS = ("send", "throw", "next", "peek", "__next__", "__anext__")


class Peer:
    """How the stand-ins of this process reach the other one. A process has one link, which fills this in."""

    ask: Callable[..., Any]
    special: Callable[..., Any]
    """Calls a special method, given the stand-in, the method's name and its arguments."""
    steps: set[int] = set()
    """The ids of the methods that may raise `StopIteration`."""


def attribute(target: object, name: str) -> Any:
    if name in _NOT_ASKED:
        raise AttributeError(name)
    value = Peer.ask("getattr", target, name)
    if name in _STEPS and is_proxy(value):
        Peer.steps.add(id(value))
    return value


def call_special(target: object, name: str, /, *arguments: object, **named: object) -> Any:
    try:
        return Peer.ask("special", target, name, arguments, tuple(named.items()))
    except StopIteration as error:
        if name in _STEPS or id(target) in Peer.steps:
            raise
        other = unless_it_ends_a_loop(error)
    raise other


async def awaited(key: object) -> Any:
    """Await what the other process has, without holding up this one's event loop."""
    future: Future[Any] = Future()

    def wait() -> None:
        future.set_running_or_notify_cancel()
        try:
            future.set_result(Peer.ask("await", key))
        except BaseException as error:  # noqa: BLE001 - passed on
            future.set_exception(error)

    threading.Thread(target=wait, daemon=True).start()
    return await asyncio.wrap_future(future)


class Mirror(type):
    """The type of a stand-in for a class."""

    def __new__(cls, name: str, bases: tuple[type, ...], names: dict[str, Any]) -> Any:
        """A class that derives from a stand-in is made where the original is."""
        cell = names.pop("__classcell__", None)
        if scope := names.pop("__classdictcell__", None):  # Where annotations look for the class's own names.
            scope.cell_contents = names
        made = Peer.ask("subclass", name, bases, tuple(names.items()))
        if cell:
            cell.cell_contents = made
        return made

    def __call__(cls, /, *arguments: object, **named: object) -> Any:
        return call_special(cls, "__call__", *arguments, **named)

    def __getattr__(cls, name: str) -> Any:
        if cls is Proxy:
            raise AttributeError(name)
        return attribute(cls, name)

    def __setattr__(cls, name: str, value: object) -> None:
        Peer.ask("setattr", cls, name, value)

    def __delattr__(cls, name: str) -> None:
        Peer.ask("delattr", cls, name)

    def __bool__(cls) -> bool:
        return True

    # An enumeration is a collection, and a generic class takes a subscript.
    def __iter__(cls) -> Any:
        return call_special(cls, "__iter__")

    def __len__(cls) -> Any:
        return call_special(cls, "__len__")

    def __getitem__(cls, key: object) -> Any:
        return call_special(cls, "__getitem__", key)


class _Member:
    """What `super()` finds in a stand-in for a class."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return attribute(owner, self._name)
        return Peer.ask("member", self._owner, self._name, instance)


def _forwarding(name: str) -> Callable[..., Any]:
    return lambda self, /, *arguments, **named: Peer.special(self, name, *arguments, **named)


def _get(self: object, name: str) -> Any:
    if name == "__class__":  # `isinstance` asks for this, if the type itself does not fit.
        return next((it for kind in type(self).__mro__ if (it := vars(kind).get("_passes_for"))), type(self))
    if name in ("__copy__", "__deepcopy__"):
        return lambda *_: Peer.ask("copy", self, name == "__deepcopy__")
    return attribute(self, name)


Proxy: Any = type.__new__(
    Mirror,
    "Proxy",
    (),
    {
        **{name: _forwarding(name) for name in UNIVERSAL},
        "__getattribute__": _get,
        "__setattr__": lambda self, name, value: Peer.ask("setattr", self, name, value),
        "__delattr__": lambda self, name: Peer.ask("delattr", self, name),
        "__copy__": lambda self: Peer.ask("copy", self, False),
    },
)
"""Stands for `object`, and so is the base of all others but exceptions."""


def is_proxy(value: object) -> bool:
    return type(type(value)) is Mirror or type(value) is Mirror


def mirror(module: str, name: str, bases: list[type], members: list[str], passes_for: type | None) -> Any:
    """A stand-in for a class that defines these `members`. Its instances count as instances of `passes_for`."""
    names: dict[str, object] = {"__module__": module, "__qualname__": name}
    if errors := [base for base in bases if issubclass(base, BaseException)]:
        bases = errors
        names["__getattr__"] = _of_an_error
    else:
        names |= {it: _Member() for it in members if it == "__init__" or not it.startswith("__")}
        names |= {it: _forwarding(it) for it in members if it in SPECIAL}
        names["_passes_for"] = passes_for
        if "__await__" in members:
            names["__await__"] = lambda self: awaited(self).__await__()
    return type.__new__(Mirror, name.rpartition(".")[2], tuple(bases), names)


def _of_an_error(error: BaseException, name: str) -> Any:
    if name.startswith("_"):  # Tracebacks and test runners look for many such.
        raise AttributeError(name)
    return attribute(error, name)
