"""Half an hour of a bad night, as `tests/soak.py` scripts it. Usage: python -m benchmarks.soak [SEED]

It fails unless the run ends by its budget, with the server's own bill between 90% and 100% of the cap.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.soak import Night, soak

_NIGHT = Night(usd=40, size=16, latency=9, outage=300, silence=20, retries=8)


def main(seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        result, weather = soak(_NIGHT, seed, Path(folder), progress=True)
    bill = weather.provider.account.usd
    print(f"After {result.seconds / 60:.1f} minutes: {result.state}. {result.stop_reason}")
    print(f"The server billed ${bill:.2f} of ${_NIGHT.usd}, and the run counted ${result.usage.usd:.2f}.")
    print(f"Of that, ${result.cut_off_usage.usd:.2f} is for {result.cut_off_usage.calls} calls that were cut off.")
    print("Calls:", dict(weather.happened.most_common()))
    print("Attempts:", dict(Counter(attempt.status for attempt in result.attempts).most_common()))
    has_held = result.state == "finished" and 0.9 * _NIGHT.usd <= bill <= _NIGHT.usd
    sys.exit(0 if has_held and weather.happened["killed worker"] else 1)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
