import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unrut.metrics.concentration import concentration, effective_approaches, herfindahl, top_share, vendi


@given(st.lists(st.integers(0, 6), min_size=2, max_size=30))
def test_concentration_is_the_share_of_pairs_in_one_category(labels):
    pairs = [one == other for one, other in combinations(labels, 2)]
    assert concentration(labels.count(label) for label in range(7)) == pytest.approx(np.mean(pairs))


@pytest.mark.parametrize("counts", [[], [0], [1], [0, 1]])
def test_concentration_needs_two_items(counts):
    assert concentration(counts) is None


def test_metrics_of_a_worked_example():
    counts = [2, 1, 1, 0]
    assert (herfindahl(counts), top_share(counts)) == (0.375, 0.5)
    assert effective_approaches(counts) == pytest.approx(8 / 3)


def test_metrics_of_nothing_are_zero():
    assert herfindahl([]) == top_share([]) == effective_approaches([]) == vendi([]) == 0


def test_vendi_counts_distinct_items():
    assert vendi(np.ones((5, 5))) == 1
    assert vendi(np.eye(5)) == 5
    assert vendi([[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]]) == 2.1573


def test_the_formulas_load_no_heavy_library():
    script = "import sys, unrut.metrics.concentration; assert not {'numpy', 'sklearn', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
