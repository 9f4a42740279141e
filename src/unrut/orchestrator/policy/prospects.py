"""Choosing the move: what each can be expected to add to the best score, for what it costs.

Every amount is a difference of merits, and is only ever set against another one. So the scale, the sign and the zero
of the score do not matter. The constants were chosen on made-up agents (`benchmarks/spending_agents.py`).
"""

import functools
import math
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from itertools import pairwise
from random import Random
from typing import NamedTuple, TypeVar

from unrut.core.records import Move
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.core.state.tallies import Climb, Maker, Sample, Tally
from unrut.orchestrator.policy.budget import attempts_left, binding_unit
from unrut.orchestrator.policy.moves import Option
from unrut.orchestrator.policy.pacing import trials_left

Arm = TypeVar("Arm", bound=Hashable)

# What is assumed of a new lineage, until results outweigh it. It is hopeful, so that refining gets its chance.
_WIN_RATE, _WIN_RATE_TRIES = 0.75, 3.5
_GAIN_IN_SPACINGS = 0.4
_GAIN_AMONG_TIES = 0.08
"""While all scores are equal, nothing shows a way up, and a fresh sample is the more independent try."""
_LINEAGE_TRIES = 1.5
"""How many of its own tries it is worth that a lineage is like the other new ones."""
_SOON, _IN_TIME = 0.015, 1 / 3
"""The shares of the remaining attempts within which a lineage may catch up with the best."""
_LONG_SHOT = 0.1
"""What is left of its promise if it needs the longer one, since gains seldom keep their pace for so long."""
_FOLLOWER = 0.2
"""What is left of a lineage's promise if another one leads its category."""
_MOVE_TRIES = 60
"""A move has to earn its calls: it starts as if it had won once in so many tries."""
_ARM_WINS = 0.4
"""The wins with which an intent or a model of average weight starts."""
_TAIL = 8
_MANY = 100_000
"""Attempts left, until their cost is known."""
_NO_TALLY, _NO_CLIMB = Tally(), Climb()
_EARLY, _MOST_EARLY, _LATE = 0.2, 200, 0.2
"""The first share of a run's attempts, the most attempts that it comes to, and the last share."""
_EARLY_FRESH, _LEAST_FRESH, _LEAST_LEADER = 0.65, 0.02, 0.45
"""Shares of the slots that no estimate overrules."""


class _Promise(NamedTuple):
    gain: float
    """Per unit of the budget."""
    option: Option
    leading_win_rate: float
    """0 unless it builds on the best, in a lineage that has gained before."""


class Prospects:
    """As they stand at one moment. What is unsure is settled by `dice`, as in Thompson sampling."""

    def __init__(self, state: RunState, search: Search, dice: Random) -> None:
        self._search, self._dice = search, dice
        self._samples, self._refinements = search.epoch.samples, search.refinements
        self._unit = binding_unit(state)
        self._sampling = Counter(
            it.lineage.intent_name or "" for it in search.running.values() if it.begun.move == "fresh"
        )
        # An attempt counts as it begins, and every other unit only as the replies come in.
        uncounted = 0 if self._unit == "attempts" else len(search.running)
        self._left = max(0, min(attempts_left(state) - uncounted, trials_left(state, search), _MANY))
        self._usual_cost = self._cost(self._samples.tally, 0) or 1

    def move(self, options: list[Option], *, may_sample: bool) -> Option | None:
        """The option that promises most, or None if a fresh sample does."""
        begun = len(self._search.provenance)
        is_early = begun < min(_EARLY * (begun + self._left), _MOST_EARLY)
        # A few samples say little of the rare one that is far better, and that one is worth most before the climb.
        if may_sample and is_early and self._dice.random() < _EARLY_FRESH:
            return None
        if self._left < 2 and self._unit != "attempts":  # No attempt could follow the reflection.
            options = [option for option in options if option.move != "reflect"]
        if not options:
            return None
        bases = self._bases(options)
        spacing = self._spacing(bases)
        win_rate, gain = self._of_a_new_lineage(spacing)
        promises = self._promises(options, bases, win_rate, gain)
        best = max(promises, key=lambda it: it.gain)
        leader = max((it for it in promises if it.leading_win_rate), key=lambda it: it.gain, default=None)
        # On a record task the last digits count, however small they look beside what the others gain.
        if leader and self._dice.random() < min(_LEAST_LEADER, leader.leading_win_rate):
            return leader.option
        if not may_sample:
            return best.option
        is_late = self._left < _LATE * (self._left + begun)
        if not is_late and self._dice.random() < _LEAST_FRESH:
            return None
        reach = win_rate * gain * _SOON / 2 * self._left
        # A model that often hands back its parent has few changes to offer, whatever it has won so far.
        originality = 1 - self._refinements.copies / (self._refinements.number + 2)
        return None if self._of_a_sample(max(bases) - reach, spacing) > best.gain * originality**3 else best.option

    def intent(self, weights: Mapping[str, float]) -> str:
        """For a fresh sample. Each has its turn, and then those are preferred that made the best samples."""
        tallies = self._samples.by_intent
        if untried := [name for name in weights if name not in tallies and not self._sampling[name]]:
            return max(untried, key=weights.__getitem__)
        return self._sampler(weights, tallies, lambda sample: sample.intent, self._sampling)

    def maker(self, weights: Mapping[Maker, float], move: Move) -> Maker:
        """Of an ensemble. A model that samples well need not be one that refines well."""
        if move == "fresh":
            return self._sampler(weights, self._samples.by_maker, lambda sample: sample.maker, Counter())
        tallies = self._refinements.by_maker
        wins = {maker: tally.wins for maker, tally in tallies.items()}
        return self._draw(weights, tallies, wins, Counter(), (1 + sum(wins.values())) / (2 + self._refinements.number))

    def _bases(self, options: list[Option]) -> list[float]:
        """The merit that each has to beat. With no score yet, it counts as the worst that there is."""
        level = functools.cache(self._search.task.level)  # A lineage's options share their base, and many tie.
        bases = [option.base(level) for option in options]
        known = [base for base in bases if base > -math.inf] + [it.merit for it in self._samples.ranked[-1:]]
        worst = min(known, default=0)
        return [max(base, worst) for base in bases]

    def _spacing(self, bases: list[float]) -> float:
        """How far a record among the samples tends to lie above the last one, or 0 if all scores are equal.

        In an exponential tail, the i-th gap from the top is 1/i of that. What lies below the start hardly counts.
        """
        start = self._search.task.level(self._search.baseline.score if self._search.baseline else None)
        merits = [sample.merit for sample in self._samples.ranked[:12]]
        gaps = [
            0.05 * (upper - lower) + 0.95 * (max(upper, start) - max(lower, start)) for upper, lower in pairwise(merits)
        ]
        weighted: float = sum(rank * gap / 2**rank for rank, gap in enumerate(gaps, start=1))
        if weighted:
            return weighted / (1 - 0.5 ** len(gaps))
        known = [*bases, *merits, *(sample.merit for sample in self._samples.ranked[-1:])]
        return (max(known) - min(known)) / max(1, len(gaps)) or self._refinements.changes.mean(0)

    def _of_a_new_lineage(self, spacing: float) -> tuple[float, float]:
        """How often its refinements will win, and by how much. Those that hardly move the score will gain little."""
        early, guess = self._refinements.early, _GAIN_IN_SPACINGS * spacing
        win_rate = early.win_rate(_WIN_RATE, _WIN_RATE_TRIES)
        if not spacing:
            # If no sample even has a score, its feedback may be the only way to one. And after a restart, sampling has
            # already led nowhere once, and only a lineage that goes on is ever shown the archive.
            may_rely_on_samples = self._samples.ranked and not self._search.epoch.number
            return win_rate, _GAIN_AMONG_TIES if may_rely_on_samples else _GAIN_IN_SPACINGS
        return win_rate, early.gains.mean(min(guess, self._refinements.changes.mean(2 * guess)))

    def _promises(self, options: list[Option], bases: list[float], win_rate: float, gain: float) -> list[_Promise]:
        approaches = [self._search.approach_of(option.lineage) for option in options]
        leads = dict(sorted(zip(approaches, bases, strict=True), key=lambda it: it[1]))
        factors = {move: self._factor(move) for move in dict.fromkeys(option.move for option in options)}
        best, promises = max(bases), []
        for option, base, approach in zip(options, bases, approaches, strict=True):
            climb = self._refinements.by_lineage.get(option.lineage.id, _NO_CLIMB)
            own_rate, own_gain = climb.win_rate(win_rate, _LINEAGE_TRIES), climb.gains.mean(gain)
            pace = own_rate * own_gain * factors[option.move] * (_FOLLOWER if base < leads[approach] else 1)
            catches_up = _chance_of(best - base, pace * _SOON * self._left + own_gain / 4)
            if best - base < own_rate * own_gain * _IN_TIME * self._left:
                catches_up = max(catches_up, _LONG_SHOT)
            # Of several gains on one parent, only the largest counts. More tries still make that one larger.
            crowd = min(2, 1 + 0.4 * own_rate * option.lineage.busy)
            leading = own_rate if base == best and climb.gains.number else 0
            promises.append(_Promise(pace * catches_up / crowd, option, leading))
        return promises

    def _factor(self, move: Move) -> float:
        """How much more often than refinements at large this move wins, over its cost."""
        refinements = self._refinements
        tally, calls = refinements.by_move.get(move, _NO_TALLY), 1 + (move == "reflect")
        # In a long run, a move that has been passed over is worth another try.
        doubt = _MOVE_TRIES / math.sqrt(1 + refinements.number / 10)
        at_large = (1 + sum(it.wins for it in refinements.by_move.values())) / (doubt + refinements.number)
        rate = self._dice.gammavariate(1 + tally.wins, 1) / (doubt + tally.attempts)
        return rate / at_large / self._relative_cost(tally, 1 if self._unit == "attempts" else calls)

    def _of_a_sample(self, bar: float, spacing: float) -> float:
        """The next of n samples is their best with a chance of 1/(n + 1), and must then get past the `bar`."""
        ranked, spacing = self._samples.ranked, spacing or 1
        gets_past = _chance_of(max(0, bar - ranked[0].merit), spacing) if ranked else 1
        number = self._samples.tally.attempts + self._sampling.total()
        return spacing * gets_past / (number + 1) * self._dice.lognormvariate(0, 1.2)

    def _sampler(
        self,
        weights: Mapping[Arm, float],
        tallies: Mapping[Arm, Tally],
        arm_of: Callable[[Sample], Arm],
        under_way: Counter[Arm],
    ) -> Arm:
        wins = Counter(map(arm_of, self._samples.best))
        usual_rate = max(3, wins.total()) / max(3, self._samples.tally.attempts)
        return self._draw(weights, tallies, wins, under_way, usual_rate)

    def _draw(
        self,
        weights: Mapping[Arm, float],
        tallies: Mapping[Arm, Tally],
        wins: Mapping[Arm, float],
        under_way: Counter[Arm],
        usual_rate: float,
    ) -> Arm:
        """The arm with the most wins for its cost. The user's weights count as wins that it has had already."""
        usual_weight = sum(weight / len(weights) for weight in weights.values())
        tried = [tally for tally in tallies.values() if tally.attempts]
        usual_cost = sum(it.cost[self._unit] for it in tried) / sum(it.attempts for it in tried) if tried else 0

        def promise(arm: Arm) -> float:
            tally = tallies.get(arm, _NO_TALLY)
            prior = max(_ARM_WINS * (weights[arm] / usual_weight), sys.float_info.min)
            draw = self._dice.gammavariate(prior + wins.get(arm, 0), 1)
            tries = _ARM_WINS / usual_rate + tally.attempts + under_way[arm]
            return draw / tries / (self._cost(tally, usual_cost) or 1)

        return max(weights, key=promise)

    def _relative_cost(self, tally: Tally, guess: float) -> float:
        """Over that of a fresh sample."""
        return self._cost(tally, guess * self._usual_cost) / self._usual_cost

    def _cost(self, tally: Tally, guess: float) -> float:
        """Of one attempt. A guess, if there is one, counts as an attempt."""
        return (guess + tally.cost.get(self._unit, 0)) / max(1, bool(guess) + tally.attempts)


def _chance_of(distance: float, usual: float) -> float:
    """That a rise goes so far. Its tail is exponential, but a little heavier, since its `usual` size is a guess."""
    return float((1 + distance / usual / _TAIL) ** -_TAIL) if usual else float(not distance)
