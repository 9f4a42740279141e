"""evaluate(path) returns a score, or a dict. The agent reads `feedback`, and an `error` fails the attempt."""

import math
import random
import runpy
import time

chance = random.Random(0)
NUMBERS = [0, 1, 2, 9, 561, 3_215_031_751, *(chance.randrange(10**12) for _ in range(194))]
ANSWERS = [n > 1 and all(n % divisor for divisor in range(2, math.isqrt(n) + 1)) for n in NUMBERS]


def evaluate(path):
    start = time.process_time()
    is_prime = runpy.run_path(path)["is_prime"]
    for number, answer in zip(NUMBERS, ANSWERS, strict=True):
        if is_prime(number) != answer:
            return {"error": f"is_prime({number}) should be {answer}."}
    return time.process_time() - start
