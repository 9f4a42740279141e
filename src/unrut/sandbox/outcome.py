"""How a call ended, and how what it said is made fit for a model: short, the same every time, and free of secrets."""

import json
import re
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from unrut.core.records import Status
from unrut.core.text import clip
from unrut.sandbox.limits import SandboxLimits

_LONGEST_MESSAGE = 6_000
_LONGEST_STREAM = 2_000
_SHORTEST_SECRET = 8

_TEMPORARY_NAME = re.compile(r"(\$TMPDIR/tmp)[a-z0-9_]{8}")
_JAVA_NOTICE = re.compile(r"^Picked up JAVA_TOOL_OPTIONS: .*\n?", re.MULTILINE)
_NO_NETWORK = re.compile(
    r"Network is unreachable|in name resolution|Could not resolve host|Name or service not known"
    r"|connect\(.*\n(.*\n)?PermissionError",
    re.IGNORECASE,
)
# How namespaces and macOS deny a file. They count for a full path, since the sandbox's own are shown as relative.
_OUT_OF_SIGHT = "(No such file or directory|Operation not permitted)"
_NO_FILE = re.compile(
    rf"Permission denied|Read-only file system|{_OUT_OF_SIGHT}: '/|: '?/[^\s:]+: {_OUT_OF_SIGHT}", re.IGNORECASE
)
_NO_VARIABLE = re.compile(r"(environ|getenv).*\n(.*\n){0,4}KeyError: |unbound variable|parameter not set")
_NO_PACKAGE = re.compile(r"No module named")
_DENIED = re.compile("|".join(["No such file", *(it.pattern for it in (_NO_NETWORK, _NO_FILE, _NO_VARIABLE))]))
_NO_MEMORY = re.compile(r"MemoryError|bad_alloc|Cannot allocate memory|out of memory")


Limit = Literal["time", "memory"]


@dataclass(frozen=True)
class Wording:
    limits: SandboxLimits
    modules: str
    """Where the program finds the user's modules, such as `in evaluator.folder`."""
    places: Mapping[str, str]
    """The sandbox's paths, and what to show instead."""
    has_candidate: bool = False
    """Whether part of what is said comes from a candidate in a sandbox of its own."""

    def readable(self, text: str, longest: int = _LONGEST_MESSAGE) -> str:
        text = _JAVA_NOTICE.sub("", text)
        for path, shown in self.places.items():
            text = text.replace(f"{path}/", f"{shown}/" if shown != "." else "").replace(path, shown)
        return clip(_TEMPORARY_NAME.sub(r"\1", without_secrets(text, self.limits.env)), longest)

    def explained(self, message: str, **streams: str) -> str:
        """A failure's message and the named output streams, with the setting behind each denial that shows in them."""
        parts = [self.readable(message)]
        for name, output in streams.items():
            if said := self.readable(output.rstrip(), _LONGEST_STREAM):
                parts.append(f"{name}:\n{said}")
        text = "\n\n".join(parts)
        hints = "\n".join(hint for sign, hint in self._hints().items() if hint and sign.search(text))
        return f"{text}\n\n{hints}" if hints else text

    def _hints(self) -> dict[re.Pattern[str], str | None]:
        section, grants = self.limits.section, self.limits.grants
        hints = {
            _NO_NETWORK: None if grants.network else f"The sandbox has no network unless {section}.network grants it.",
            _NO_FILE: "The sandbox can write only in the working directory and in $TMPDIR. "
            f"Beyond those and the system's files, it can read only what {section}.read grants.",
            _NO_VARIABLE: f"The sandbox has only the environment variables that {section}.env grants.",
            _NO_PACKAGE: f"The sandbox has only the modules {self.modules} and the packages of its interpreter, "
            f"which {section}.python chooses, and of evaluator.requirements.",
            _NO_MEMORY: f"The memory limit is {grants.memory:,} MB (evaluator.memory).",
        }
        if self.has_candidate:
            hints[_DENIED] = "The candidate has none of the evaluator's files or grants. It has only its arguments."
        return hints


class Failure(NamedTuple):
    status: Status
    reason: str


@dataclass(frozen=True)
class Outcome:
    """How a process ended. A negative `code` is a signal, and None means that the server died under it."""

    code: int | None
    exceeded: Limit | None
    output: str
    errors: str
    wording: Wording
    answer: str = ""
    slept: bool = False
    """Whether the machine slept while the process ran."""
    lost: Failure | None = None
    """How the candidate's own process failed, if it had one and did."""

    @property
    def awaits_partner(self) -> bool:
        """Whether the process found its partner gone, so that only the partner's end can tell why."""
        return bool(how := self._loss()) and not how.get("fault")

    def joined(self, partner: Self) -> Self:
        """One outcome for a process and the candidate's beside it."""
        lost = None
        if how := self._loss():
            # At the time limit the partner is killed first.
            cause = replace(partner, exceeded=partner.exceeded or self.exceeded).stopped
            if how.get("fault") or not cause:
                cause = Failure("crashed", how.get("fault") or f"The program exited with code {partner.code}.")
            lost = Failure(cause.status, f"The candidate did not finish {how.get('doing')}. {cause.reason}")
        places = {**partner.wording.places, **self.wording.places}
        is_apart = partner.wording.limits is not self.wording.limits
        return replace(
            self,
            output=partner.output + self.output,
            errors=partner.errors + self.errors,
            wording=replace(self.wording, places=places, has_candidate=is_apart),
            lost=lost,
        )

    def _loss(self) -> dict[str, str]:
        with suppress(ValueError, RecursionError):
            match json.loads(self.answer):
                case {"lost": dict(how)}:
                    return how
        return {}

    @property
    def stopped(self) -> Failure | None:
        """Why the process did not come to an exit of its own, if it did not."""
        section, grants = self.wording.limits.section, self.wording.limits.grants
        if self.lost:
            return self.lost
        if self.exceeded == "time":
            return Failure("timeout", f"Stopped at the time limit of {grants.timeout:g} seconds ({section}.timeout).")
        if self.exceeded == "memory":
            return Failure("crashed", f"Stopped at the memory limit of {grants.memory:,} MB (evaluator.memory).")
        if self.code is None:
            return Failure("crashed", "The sandbox's server was killed while the program ran.")
        if self.code < 0:
            return Failure("crashed", f"The program died of signal {-self.code}: {signal.strsignal(-self.code)}.")
        return None

    def returned(self, expected: str) -> Any:
        """What a function returned, as plain data, or a `Failure`. `expected` is what it was called for."""
        if stopped := self.stopped:
            return stopped
        with suppress(ValueError, RecursionError):
            match json.loads(self.answer, parse_int=float):
                case {"returned": value}:
                    return value
                case {"raised": str(traceback)}:
                    return Failure("error", traceback)
                case {"exited": str(traceback)}:
                    return Failure("crashed", f"The program called sys.exit before it had {expected}.\n{traceback}")
        if self.answer:
            return Failure("no_score", "The result is damaged, or larger than 1 MB.")
        return Failure("crashed", f"The program exited with code {self.code} before it had {expected}.")

    def explained(self, reason: str) -> str:
        """Why the call failed, with all that the process printed."""
        return self.wording.explained(reason.strip(), stdout=self.output, stderr=self.errors)


def secrets_in(variables: Mapping[str, str]) -> dict[str, str]:
    """A shorter value is no key, and may well stand in a text by chance."""
    return {name: value for name, value in variables.items() if len(value) >= _SHORTEST_SECRET}


def without_secrets(text: str, variables: Mapping[str, str]) -> str:
    """What a program says goes to the model and into the journal, where no key belongs."""
    for name, value in secrets_in(variables).items():
        text = text.replace(value, f"${name}")
    return text
