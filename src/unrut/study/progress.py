"""A study's progress on stderr: a line for each run that ends and, on a terminal, a bar."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn
from rich.text import Text

from unrut.core.events import Event, RunEnded
from unrut.core.state import RunState
from unrut.dashboard import words
from unrut.orchestrator.budget import share_spent
from unrut.study.design import Trial
from unrut.study.running import Watcher, is_complete


@contextmanager
def show_progress(complete: int, planned: int) -> Iterator[Watcher]:
    console = Console(stderr=True, highlight=False)
    columns = (BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    shares: dict[str, float] = {}

    def watch(trial: Trial, event: Event, state: RunState) -> None:
        nonlocal complete
        shares[str(trial)] = min(1, share_spent(state))
        if isinstance(event, RunEnded) and is_complete(state):
            del shares[str(trial)]
            complete += 1
            best = next((search.best.score for search in state.searches.values() if search.best), None)
            news = f"{trial}: best {words.score(best)}; {words.spend(state.finished, state.usage)}"
            console.print(Text(words.inert(f"{complete:>4}/{planned} {news}")), soft_wrap=True)
        progress.update(bar, completed=complete + sum(shares.values()))

    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=planned, completed=complete)
        yield watch
