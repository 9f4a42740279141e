"""The moves that are open to a lineage, and what each builds on."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from unrut.core.config import Config
from unrut.core.events import AttemptBegun
from unrut.core.records import BLAMELESS, Attempt, Move, Position
from unrut.core.state.lineage import Lineage
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.orchestrator.policy.briefing import visible_to

_RECENT = 8


class Option(NamedTuple):
    lineage: Lineage
    move: Move
    shown: Sequence[Attempt] = ()
    """Others' work that it gets as code, best first."""
    described: Sequence[Attempt] = ()
    reviews: Attempt | None = None

    def begun(self, search: Search, *, is_reviewed_later: bool = False, member: int | None = None) -> AttemptBegun:
        lineage = self.lineage
        parents = lineage.attempts[-1:] if self.move == "probe" else [*lineage.basis, *self.shown]
        return AttemptBegun(
            position=Position(
                problem=search.problem, epoch=lineage.epoch, lineage=lineage.id, attempt=lineage.begun + 1
            ),
            shown=tuple(attempt.id for attempt in self.shown),
            move=self.move,
            parents=tuple(attempt.id for attempt in parents),
            described=tuple(attempt.id for attempt in self.described),
            is_reviewed_later=is_reviewed_later,
            reviews=self.reviews.id if self.reviews else None,
            member=member,
        )

    def base(self, level: Callable[[float | None], float]) -> float:
        """The merit that it has to beat."""
        own = level(self.lineage.best.score) if self.lineage.best else -math.inf
        return max(own, *(level(it.score) for it in self.shown)) if self.shown else own


def usual_option(search: Search, lineage: Lineage, config: Config) -> Option:
    """The move that follows from what a lineage did last, and from what it may see."""
    shown = visible_to(search, lineage, config.cohort.sees)
    if lineage.probe:
        return Option(lineage, "probe", shown)
    if shown:
        return Option(lineage, "combine", shown)
    if lineage.attempts and lineage.attempts[-1].reflection:
        return Option(lineage, "reflect")
    is_fresh = all(parent.is_start and parent.id not in search.inherited for parent in lineage.basis)
    return Option(lineage, "fresh" if is_fresh else "refine")


def options_of(state: RunState, search: Search, lineage: Lineage) -> list[Option]:
    """The moves among which the adaptive policy chooses for a lineage that has begun."""
    config = state.config
    if lineage.probe:  # It asked for one under the fixed policy, and a second sibling would evaluate it again.
        return [] if lineage.busy else [usual_option(search, lineage, config)]
    seen = visible_to(search, lineage, config.cohort.sees)
    # Whoever is to see the best gets its code. So does the attempt that follows a reveal.
    sees_code = lineage.sight(config.cohort.sees) == "best" or lineage.is_newly_revealed
    shown, described = (seen[:1], seen[1:]) if sees_code else ([], seen)
    gain = _unanswered_gain(search, lineage) if config.controller.questions else None
    options = [Option(lineage, "combine" if shown else "refine", shown, described, gain)]
    may_reflect = config.cohort.memory and not (gain and gain.id not in search.reviewers)
    if may_reflect and (failure := _unreviewed_failure(search, lineage)):
        options.append(Option(lineage, "reflect", shown, described, failure))
    others = (it for it in described if search.category_of.get(it.id) != search.approach_of(lineage))
    if not shown and (partner := next(others, None)):
        options.append(Option(lineage, "combine", [partner], [it for it in seen if it is not partner], gain))
    return options


def _unanswered_gain(search: Search, lineage: Lineage) -> Attempt | None:
    best = lineage.best
    if not best or best is lineage.start or not best.improved or (best.answers and not best.reviewed):
        return None
    return None if search.reviewers.get(best.id) in search.by_id else best


def _unreviewed_failure(search: Search, lineage: Lineage) -> Attempt | None:
    """The latest, among its recent attempts, that a reflection could learn from."""
    for attempt in reversed(lineage.attempts[-_RECENT:]):
        is_reviewed = attempt.id in search.reviewers or (attempt.reflection and not attempt.reviewed)
        if not (attempt.improved or attempt is lineage.best or is_reviewed or attempt.verdict.status in BLAMELESS):
            return attempt
    return None
