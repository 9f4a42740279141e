"""A SIMULATION of how well a verdict foretells whether more budget would help. Usage: python -m benchmarks.outlook

The adaptive policy spends a budget on each made-up agent. The verdict is taken halfway, and held against the rest.
"""

from collections import Counter
from itertools import product

from benchmarks.spending_agents import DEVELOPMENT, Replay, Work
from benchmarks.spending_held_out import HELD_OUT
from benchmarks.spending_strategies import STRATEGIES, Run
from unrut.archive.hindsight import Progress

_BUDGETS, _SLOTS, _SEEDS = (80, 240), 4, 15


class _Recorded(Run):
    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.bests = [self.best and self.best.score]

    def _arrived(self, work: Work) -> Work:
        super()._arrived(work)
        self.bests.append(self.best and self.best.score)
        return work


def _progress(bests: list[float | None]) -> Progress:
    records = {n: best for n, best in enumerate(bests) if best is not None and (not n or best != bests[n - 1])}
    return Progress(list(records), list(records.values()), [n for n in records if n], len(bests) - 1)


def main() -> None:
    runs, helped = Counter[str](), Counter[str]()
    kinds = [kind for kind in (*DEVELOPMENT, *HELD_OUT) if kind is not Replay]
    for kind, budget, seed in product(kinds, _BUDGETS, range(_SEEDS)):
        STRATEGIES["adaptive"](run := _Recorded(kind, budget, _SLOTS, seed))
        halfway = _progress(run.bests[: len(run.bests) // 2 + 1])
        if halfway.scores:
            runs[outlook := "likely to help" if halfway.is_climbing else "a gamble"] += 1
            helped[outlook] += halfway.is_worthwhile(halfway.scores[-1], run.bests[-1])
    for outlook, number in runs.most_common():
        print(f"{outlook}: of {number} runs, the second half gained in {helped[outlook] / number:.0%}")


if __name__ == "__main__":
    main()
