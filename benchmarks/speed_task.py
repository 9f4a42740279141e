"""The task that every tool is given, and the programs that the server replies with."""

import random

PROMPT = "Write solve(points). It returns the indices of the points in the order of a short round trip."

# It costs next to nothing, so that what is measured is the tool. Each tool finds the score under its own name.
EVALUATOR = """\
import math
import runpy

POINTS = [(math.sin(7 * n * n), math.cos(3 * n)) for n in range(8)]


def evaluate(path):
    order = runpy.run_path(path)["solve"](POINTS)
    assert sorted(order) == list(range(len(POINTS)))
    score = 1 / sum(math.dist(POINTS[a], POINTS[b]) for a, b in zip(order, order[1:] + order[:1]))
    return {"score": score, "combined_score": score}
"""

INITIAL = "def solve(points):\n    return list(range(len(points)))\n"

_OPENING = '''\
import math


def length(points, order):
    """The length of the round trip."""
    total = 0.0
    for position, here in enumerate(order):
        total += cost(points[order[position - 1]], points[here])
    return total
'''

_APPROACHES = (
    '''\
def solve(points):
    """Go to the nearest point that is left, from each of a few starts."""
    best, shortest = None, math.inf
    for start in range(min(3, len(points))):
        order = [start]
        left = set(range(len(points))) - {start}
        while left:
            here = points[order[-1]]
            nearest = min(left, key=lambda other: cost(here, points[other]))
            left.remove(nearest)
            order.append(nearest)
        total = length(points, order)
        if total < shortest:
            best, shortest = order, total
    return best
''',
    '''\
def solve(points):
    """Reverse every stretch whose ends cross."""
    order = list(range(len(points)))
    for _ in range(2):
        improved = False
        for i in range(1, len(order) - 2):
            for j in range(i + 1, len(order) - 1):
                a, b, c, d = (points[order[k]] for k in (i - 1, i, j, j + 1))
                if cost(a, c) + cost(b, d) < cost(a, b) + cost(c, d):
                    order[i : j + 1] = reversed(order[i : j + 1])
                    improved = True
        if not improved:
            break
    return order
''',
    '''\
def split(points, members, axis):
    if len(members) <= 2:
        return members
    members = sorted(members, key=lambda index: points[index][axis])
    half = len(members) // 2
    first = split(points, members[:half], 1 - axis)
    second = split(points, members[half:], 1 - axis)
    if length(points, first + second) <= length(points, first + second[::-1]):
        return first + second
    return first + second[::-1]


def solve(points):
    """Halve the plane, solve each half, and join them."""
    return split(points, list(range(len(points))), 0)
''',
    '''\
def solve(points):
    """Walk the spanning tree, depth first."""
    edges = sorted((cost(p, q), a, b) for a, p in enumerate(points) for b, q in enumerate(points[:a]))
    group = {index: index for index in range(len(points))}
    neighbours = {index: [] for index in group}
    for _, a, b in edges:
        if group[a] != group[b]:
            group = {index: group[a] if it == group[b] else it for index, it in group.items()}
            neighbours[a].append(b)
            neighbours[b].append(a)
    order, stack = [], [0]
    while stack:
        order.append(stack.pop())
        stack.extend(other for other in neighbours[order[-1]] if other not in order)
    return order
''',
)
_TERMS = ("abs(dx)", "abs(dy)", "dx * dy", "math.sin(dx)", "math.cos(dy)", "max(dx, dy)", "min(a)", "(a[0] - b[1])")


def program(number: int) -> str:
    """About 40 lines that no other number gives. Their syntax varies too, so a cache of shapes earns nothing."""
    chance = random.Random(number)
    terms = "".join(
        f"    bias {chance.choice('+-')}= {chance.random():.4f} * {chance.choice(_TERMS)} "
        f"{chance.choice('+-*')} {chance.choice(_TERMS)}\n"
        for _ in range(chance.randint(6, 10))
    )
    cost = (
        "def cost(a, b):\n"
        "    dx, dy = a[0] - b[0], a[1] - b[1]\n"
        f"    bias = {number}e-6\n"
        f"{terms}"
        "    return math.hypot(dx, dy) + bias\n"
    )
    return "\n\n".join((_OPENING, cost, chance.choice(_APPROACHES)))
