"""A run's progress on stderr: a live view on a terminal, and plain lines anywhere else. A notebook gets stdout."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from unrut.archive.standing import standing_of, waits
from unrut.core import events
from unrut.core.events import Event
from unrut.core.records import Attempt, Position
from unrut.core.scores import digits_for, score_text
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.core.text import clip, count
from unrut.orchestrator.policy.budget import share_spent
from unrut.orchestrator.recorder import Observer
from unrut.orchestrator.runtime.sharing import Shared
from unrut.views import words

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_BETWEEN_VERDICTS = 2
_CATEGORIES_SHOWN = 4
_WAIT_WIDTH = 200
_STAGES = {
    "earlier": "The earlier run's best work is being scored.",
    "rescore": "The run's artifacts are being scored anew.",
    "race": "The score is noisy, so the best few attempts are measured again.",
    "holdout": "The portfolio is being scored on the holdout.",
}


class _Display:
    """One for all runs of the process, since two live views would draw over each other."""

    def __init__(self, console: Console, live: Live | None) -> None:
        self.console = console
        self.live = live
        self._lock = threading.Lock()
        self._panels: dict[_Progress, RenderableType] = {}

    def draw(self, run: "_Progress", panel: RenderableType | None) -> None:
        """None takes the run off the display."""
        if panel is None and self.live:
            self.live.refresh()  # Its last frame may not have been shown yet.
        with self._lock:
            if panel is None:
                del self._panels[run]
            else:
                self._panels[run] = panel
            if self.live:
                titled = (Group(Text(), self._title(it), shown) for it, shown in self._panels.items())
                self.live.update(Group(*(titled if len(self._panels) > 1 else self._panels.values())))

    def say(self, run: "_Progress", line: Text) -> None:
        self.console.print(
            Text.assemble(self._title(run), " ", line) if len(self._panels) > 1 else line, soft_wrap=True
        )

    @staticmethod
    def _title(run: "_Progress") -> Text:
        return Text(words.one_line(run.name), "cyan")


@contextmanager
def _open_display() -> Iterator[_Display]:
    console = Console(stderr=True, highlight=False)
    if console.is_jupyter:  # Rich would make each line an output of its own, and a notebook shows stderr in red.
        console = Console(force_jupyter=False, force_terminal=True, force_interactive=False, highlight=False)
    if not (console.is_terminal and console.is_interactive):
        yield _Display(console, None)
        return
    # What the program prints to the same terminal must go above the view, or the next frame would erase it.
    with Live(console=console, transient=True, redirect_stdout=bool(sys.stdout and sys.stdout.isatty())) as live:
        yield _Display(console, live)


_DISPLAY = Shared(_open_display)


@contextmanager
def show_progress(name: str) -> Iterator[Observer]:
    """The run's `name` is shown only while there are others."""
    starting = "Starting the workers, and loading the evaluator and models"
    with _DISPLAY.use() as display:
        progress = _Progress(name, display)
        display.draw(progress, Spinner("dots", starting))
        try:
            if not display.live:
                display.say(progress, Text(f"{starting}..."))
            yield progress.observe
        finally:
            display.draw(progress, None)


class _Progress:
    def __init__(self, name: str, display: _Display) -> None:
        self.name = name
        self._display = display
        self._best: float | None = None
        self._digits = digits_for(())
        self._stage = self._verdict = ""
        self._drawn = self._warned = self._judged = -float("inf")
        self._lasted = 0.0
        """For how long a model had been down at the latest failure."""

    def observe(self, event: Event, state: RunState) -> None:
        display = self._display
        if news := self._news(event, state):
            label, style, message = news
            clock = f"{words.duration(state.elapsed):>6} "
            display.say(self, Text.assemble((clock, "dim"), (f"{label:<9}", style), words.inert(message)))
        since = time.monotonic() - self._drawn
        if display.live and (
            since >= _SECONDS_BETWEEN_FRAMES or isinstance(event, events.Measured | events.CallFailed)
        ):
            display.draw(self, Group(_panel(state, self._headline(state), self._digits), _Waits(state)))
        elif not display.live and since >= _SECONDS_BETWEEN_LINES and isinstance(event, events.Measured):
            display.say(self, Text(_line(state, self._headline(state), self._digits)))
        else:
            return
        self._drawn = time.monotonic()

    def _is_new_best(self, attempt: Attempt, state: RunState) -> bool:
        """A gain that is mere rounding is no news."""
        if not any(attempt is it.best for it in _sole_search(state)):
            return False
        digits = max(self._digits, digits_for((self._best, attempt.score)))
        if score_text(attempt.score, digits) == score_text(self._best, digits):
            return False
        self._best, self._digits = attempt.score, digits
        return True

    def _headline(self, state: RunState) -> str:
        """It takes a look at every attempt, so it is not renewed for each frame."""
        if time.monotonic() - self._judged >= _SECONDS_BETWEEN_VERDICTS:
            self._verdict, self._judged = standing_of(state, is_over=False).headline, time.monotonic()
        return words.one_line(self._verdict)

    def _is_time_to_warn(self, state: RunState) -> bool:
        """Ever more rarely while an outage lasts, which may be all night."""
        self._lasted = max((state.elapsed - it.since for it in state.calls.troubled.values()), default=0)
        if time.monotonic() - self._warned < max(_SECONDS_BETWEEN_LINES, self._lasted / 2):
            return False
        self._warned = time.monotonic()
        return True

    def _new_stage(self, position: Position) -> str | None:
        """Work that may take long with no attempt to show for it."""
        stage = position.lineage.partition("-")[0]
        is_new = stage in _STAGES and stage != self._stage
        self._stage = stage
        return stage if is_new else None

    def _news(self, event: Event, state: RunState) -> tuple[str, str, str] | None:
        match event:
            case events.Launched(config=config, isolation=isolation):
                sandbox = ", ".join(isolation.mechanisms) + "".join(f". {gap.rstrip('.')}" for gap in isolation.gaps)
                size, is_fixed = config.cohort.size, config.controller.policy == "fixed"
                cohort = count(size, "lineage") if is_fixed else f"{count(size, 'attempt')} at a time"
                return "start", "bold", f"{cohort} on {config.model.name}. Sandbox: {sandbox}."
            case events.ProblemOpened(baseline=baseline) if baseline:
                failure = f"fails: {clip(baseline.verdict.feedback, 400)}"
                outcome = failure if baseline.score is None else f"scores {score_text(baseline.score)}."
                return "baseline", "bold", f"The starting program {outcome}"
            case events.AttemptFinished(attempt=attempt) if self._is_new_best(attempt, state):
                intent = f" ({attempt.intent})" if attempt.intent else ""
                return "best", "green", f"{score_text(attempt.score, self._digits)} by {attempt.id}{intent}"
            case events.Evaluated(position=position) if not position.attempt and (stage := self._new_stage(position)):
                return stage, "bold", _STAGES[stage]
            case events.Raced(winner=winner):
                return "race", "green", f"{winner} wins, with {score_text(event.verdicts[winner].score)}."
            case events.Decided(decision=decision) if decision.kind != "stop":
                return decision.kind, "bold magenta", decision.reason
            case events.Planned(intents=intents) if intents and not state.config.is_suite:
                return "plan", "bold", event.reason
            case events.Steered(command=command) if command.changes and not event.refusal:
                return "steered", "bold", ", ".join(f"{key} = {value}" for key, value in command.changes.items())
            case events.Noted():
                return "note", "yellow", event.message
            case events.CallFailed(is_outage=True) if self._is_time_to_warn(state):
                return "waiting", "yellow", event.message
            case events.Replied() if self._lasted >= _SECONDS_BETWEEN_LINES and not state.calls.troubled:
                self._lasted = 0
                return "back", "green", f"{event.reply.model} answers again."
        return None


class _Waits:
    """Rich renders it again for each frame, so it can speak up while no event comes."""

    def __init__(self, state: RunState) -> None:
        self._state, self._written = state, datetime.now()

    def __rich__(self) -> RenderableType:
        return Group(*(Text(words.one_line(it, _WAIT_WIDTH), "yellow") for it in waits(self._state, self._written)))


def _line(state: RunState, headline: str, digits: int) -> str:
    facts = [f"{min(1, share_spent(state)):.0%} of the budget", words.spend(state.finished, state.usage)]
    for search in _sole_search(state):
        facts += [f"best {score_text(search.best.score if search.best else None, digits)}", _variety(search)]
    return f"{words.duration(state.elapsed):>6} {'progress':<9}{'; '.join(facts)}. {headline}"


def _panel(state: RunState, headline: str, digits: int) -> RenderableType:
    share = min(1, share_spent(state))
    budget = Table.grid(padding=(0, 1))
    budget.add_row(ProgressBar(1, share, width=30), f"{share:.0%}")
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_row("Budget", budget)
    grid.add_row("Spent", Text(words.spend(state.finished, state.usage)))
    grid.add_row("Now", Text(headline))
    for search in _sole_search(state):
        grid.add_row("Best", Text(score_text(search.best.score if search.best else None, digits), "bold green"))
        grid.add_row(f"Epoch {search.epoch.number}", Text(_variety(search)))
        if search.reading:
            largest = sorted(search.reading.counts.items(), key=lambda item: -item[1])[:_CATEGORIES_SHOWN]
            colors = search.taxonomy.colors
            grid.add_row("", Text("  ").join(words.chip(f"{n} in {name}", colors[name]) for name, n in largest))
    return Group(Text(), grid)


def _sole_search(state: RunState) -> list[Search]:
    return [state.searches[""]] if "" in state.searches else []


def _variety(search: Search) -> str:
    if not search.reading:
        return "not enough artifacts for a reading yet"
    reading = search.reading
    doubt = " (unsure)" if reading.doubtful else ""
    return f"concentration {reading.concentration:.2f}{doubt}, {reading.effective_approaches:.1f} approaches"
