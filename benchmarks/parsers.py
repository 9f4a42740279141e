"""How the cost of reading a degenerate text grows with its length.

    python -m benchmarks.parsers

For each text in tests/pumped.py: the CPU time at four times the length, over that at the length. Linear is 4, and
quadratic 16. The time of trials in other processes is included.
"""

import argparse
import resource
from collections.abc import Callable

from tests.pumped import PUMPS, PUMPS_OF_CODE, READERS, pumped

_TRIES = 3
_LEAST_SECONDS = 0.002
"""A shorter time is mostly noise, and counts as this."""


def _used() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def _seconds(read: Callable[[str], object], text: str) -> float:
    times = []
    for number in range(_TRIES):
        before = _used()
        read(text + "\n" * number)  # Another text each time, since a trial's outcome is cached.
        times.append(_used() - before)
    return max(min(times), _LEAST_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=40_000, help="characters in the shorter text")
    size, ratios = parser.parse_args().size, []
    for reader, *parts in PUMPS + PUMPS_OF_CODE:
        short, long = (_seconds(READERS[reader], pumped(*parts, length)) for length in (size, 4 * size))
        ratios.append(long / short)
        print(f"{ratios[-1]:5.1f} {long:7.3f} s  {reader}: {parts[1][:30]!r}", flush=True)
    print(f"The worst ratio of {len(ratios)} is {max(ratios):.1f}.")


if __name__ == "__main__":
    main()
