"""The result of measuring, in Python and in JSON."""

from unrut.core.records import Record, Spread
from unrut.measuring.items import Name
from unrut.measuring.recognition import Kind


class GroupMeasurement(Spread):
    """The outputs for one task. `n` counts those that are not empty, and the lists have an entry for every one."""

    group: Name | None
    collapsed: bool
    """There is enough evidence, and the concentration is above `controller.concentration`."""
    enough_evidence: bool
    kind: Kind
    language: str
    cut: float
    colors: dict[str, str]
    """Each category's colour, as #rrggbb."""
    items: list[str]
    """Where each came from: a file's path in its folder, `line 3` or `item 3`."""
    labels: list[str | None]
    """Each item's category. An empty item has none."""
    similarity: list[list[float]]

    @property
    def members(self) -> dict[str, list[int]]:
        """The indices of each category's items, the largest category first."""
        members: dict[str, list[int]] = {category: [] for category in self.counts}
        for index, category in enumerate(self.labels):
            if category is not None:
                members[category].append(index)
        return members


class Accuracy(Record):
    """How well the instrument agrees with the given labels, over the groups of one kind."""

    kind: Kind
    groups: int
    pairs: int
    pair_auc: float | None
    """The chance that a pair with one label is more alike than a pair with two. None unless there are both."""
    cut: float
    ari: float
    """The adjusted Rand index of the categories against the labels, averaged over groups."""
    suggested_cut: float | None
    suggested_ari: float | None
    """At the suggested cut, on the very groups that chose it, which flatters it."""
    cross_validated_ari: float | None
    """Each group at the cut that the others suggest. None with fewer than five groups."""


class Measurement(Record):
    """How many approaches some outputs take, group by group."""

    groups: list[GroupMeasurement]
    """In the order of the input."""
    accuracy: list[Accuracy]
    """One for code and one for text, where such items have labels."""
    notes: list[str]
    """What was guessed, and what was left out."""
