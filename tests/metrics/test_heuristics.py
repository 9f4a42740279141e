"""Programs of the kind that users evolve, where a small change is a new method."""

import pytest

from tests.metrics.test_code import APPROACHES, BOILERPLATE, embed, formula, misjudged

PACK = "def pack(items, size):\n  bins = []\n  for item in items:\n%s\n  return bins\n"
PLACE = "\n    if best is None:\n      bins.append(item)\n    else:\n      bins[best] += item"
FIRST_FIT = [
    """    for i, load in enumerate(bins):
      if load + item <= size:
        bins[i] += item
        break
    else:
      bins.append(item)""",
    """    best = None
    for i in range(len(bins)):
      if bins[i] + item > size:
        continue
      best = i
      break"""
    + PLACE,
]
BEST_FIT = [
    """    best, record = None, 0
    for i, load in enumerate(bins):
      room = size - load - item
      if room >= 0 and room < record:
        best, record = i, room"""
    + PLACE,
    """    best = None
    for i in range(len(bins)):
      if bins[i] + item <= size and (best is None or bins[i] > bins[best]):
        best = i"""
    + PLACE,
    """    fits = [i for i, load in enumerate(bins) if load + item <= size]
    best = min(fits, key=lambda i: size - bins[i], default=None)"""
    + PLACE,
]
WORST_FIT = [
    text.replace("< record", "> record").replace("> bins[best]", "< bins[best]").replace("min(", "max(")
    for text in BEST_FIT
]
PACKERS = {
    "first fit": [PACK % text for text in FIRST_FIT],
    "tightest fit": [PACK % text for text in BEST_FIT],
    "loosest fit": [PACK % text for text in WORST_FIT],
    "sorted first fit": [(PACK % text).replace("in items", "in sorted(items, reverse=True)") for text in FIRST_FIT],
}

SCORES = {
    "worst fit": ["bins - item", "2 * (bins - item) + 1"],
    "best fit": ["item - bins", "-(bins - item)", "-0.5 * (bins - item)"],
    "ratio": ["item / bins", "3 * item / (bins + 1e-9)"],
    "decay": ["np.exp(item - bins)", "np.exp(-(bins - item) / 4)"],
}

# For each language, a loop over the bins with a hole for its body.
COUNTED = "for (int i = 0; i < n; i++) { %s }"
SCRIPTED = COUNTED.replace("int", "let")
FRAMES = {
    "c": f"void put(int *v, int n, int w, int b) {{ {COUNTED} v[b] -= w; }}",
    "cpp": f"void put(vector<int>& v, int n, int w, int b) {{ {COUNTED} v[b] -= w; }}",
    "java": f"class A {{ void put(int[] v, int n, int w, int b) {{ {COUNTED} v[b] -= w; }} }}",
    "javascript": f"function put(v, n, w, b) {{ {SCRIPTED} v[b] -= w; }}",
    "typescript": f"function put(v: number[], n: number, w: number, b: number) {{ {SCRIPTED} v[b] -= w; }}",
    "go": "package a\nfunc put(v []int, n int, w int, b int) { for i := 0; i < n; i++ { %s }; v[b] -= w }",
    "rust": "fn put(v: &mut Vec<i32>, n: usize, w: i32, mut b: usize) { for i in 0..n { %s } v[b] -= w; }",
}
RULES = {
    "first fit": ["if (v[i] >= w) { b = i; break; }", "if (w > v[i]) { continue; }; b = i; break;"],
    "tightest fit": [
        "if (v[i] >= w && v[i] < v[b]) { b = i; }",
        "if (!(w > v[i])) { if (v[b] > v[i]) { b = i; } }",
    ],
    "loosest fit": ["if (v[i] >= w && v[i] > v[b]) { b = i; }"],
}


@pytest.mark.parametrize(
    ("rest", "initial"),
    [("", ""), ("", PACKERS["first fit"][0]), (BOILERPLATE, BOILERPLATE + PACKERS["first fit"][0])],
    ids=["from nothing", "from a start", "inside a long start"],
)
def test_packing_rules_are_different_approaches(rest, initial):
    groups = {name: [rest + text for text in texts] for name, texts in PACKERS.items()}
    assert misjudged(groups, initial=initial) == []


@pytest.mark.parametrize("name", PACKERS)
def test_a_packing_rule_gives_its_name(name):
    assert {embedding.words[0] for embedding in embed(*PACKERS[name])} == {name}


@pytest.mark.parametrize("language", FRAMES)
def test_every_grammar_sees_the_rule_of_choice(language):
    groups = {name: [FRAMES[language] % body for body in bodies] for name, bodies in RULES.items()}
    assert misjudged(groups, language=language) == []
    assert [embed(texts[0], language=language)[0].words[0] for texts in groups.values()] == list(groups)


def test_rules_stay_apart_in_code_that_does_not_parse():
    groups = {name: [texts[0], texts[0].replace("return bins", "return (bins")] for name, texts in PACKERS.items()}
    assert misjudged(groups) == []


@pytest.mark.parametrize("initial", ["", "def priority(item, bins):\n  return 0.0"])
def test_scores_go_by_their_curve_and_their_direction(initial):
    groups = {name: [f"def priority(item, bins):\n  return {it}" for it in forms] for name, forms in SCORES.items()}
    assert misjudged(groups, initial=initial) == []


def test_only_a_quadratic_exponent_is_gaussian():
    assert embed(formula("np.exp(a * x + b * x**2 + c * x**3)"))[0].words == ("exponential of polynomial",)


def test_one_changed_line_in_a_long_start_can_be_a_new_method():
    start = BOILERPLATE + PACKERS["sorted first fit"][0]
    groups = {
        "start": [start, start.replace("<= size", "<= size + 1e-9")],
        "unsorted": [start.replace("sorted(items, reverse=True)", "items")],
        "shuffled": [start.replace("sorted(items, reverse=True)", "random.sample(items, len(items))")],
    }
    assert misjudged(groups, initial=start) == []


def test_a_technique_added_to_a_long_start_is_a_new_method():
    start = BOILERPLATE + APPROACHES["loop"][0]
    changed = start.replace("  top = xs[0]", "  heapq.heapify(xs)\n  top = xs[0]")
    assert misjudged({"start": [start], "heap": [changed]}, initial=start) == []
