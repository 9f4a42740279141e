import re

from hypothesis import given
from hypothesis import strategies as st

from unrut.cohort.diffs import edit_between

SAME = ["same " * 100 + "end"]  # So that no change is large enough to be a rewrite.
LINES = st.lists(st.sampled_from("abcde"), max_size=20)


@given(LINES, LINES, LINES, LINES)
def test_a_diff_leads_from_one_version_to_the_other(head, taken, put, tail):
    old, new = SAME + head + taken + tail, SAME + head + put + tail
    parts = re.split(r"@@ -(\d+).*@@\n", edit_between({"a": "\n".join(old)}, {"a": "\n".join(new)}))[1:]

    for start, hunk in reversed(list(zip(map(int, parts[::2]), parts[1::2], strict=True))):
        before, after = ([line[1:] for line in hunk.splitlines() if line[0] != sign] for sign in "+-")
        assert old[start - 1 : start - 1 + len(before)] == before
        old[start - 1 : start - 1 + len(before)] = after
    assert old == new


def test_one_change_among_many_repeated_lines_is_shown():
    lines = [f"value_{number % 150}" for number in range(90_000)]
    changed = [*lines[:45_000], "new", *lines[45_001:]]

    assert edit_between({"a": "\n".join(lines)}, {"a": "\n".join(changed)}).splitlines() == [
        *("@@ -44999,5 +44999,5 @@", " value_148", " value_149", "-value_0", "+new", " value_1", " value_2")
    ]
