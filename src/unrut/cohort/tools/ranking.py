"""Passages of documents, ranked by Okapi BM25."""

import heapq
import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unrut.core.records import Artifact

_PASSAGE = 1_200
"""Characters."""
_K1, _B = 1.2, 0.75
# Chinese and Japanese put no spaces between words, so there each character counts as one.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_BLANK_LINE = re.compile(r"\n\s*\n")


class Passage(NamedTuple):
    title: str
    text: str
    length: int
    """In words, with those of the title."""


class Index:
    def __init__(self, documents: Artifact) -> None:
        self.passages: list[Passage] = []
        self.openings: dict[tuple[str, ...], Passage] = {}
        """The first passage of each document, by the words of its title."""
        self.postings: dict[str, list[tuple[Passage, int]]] = {}
        """For each word, the passages that have it, and how often."""
        for title, document in documents.items():
            for text in _passages(document):
                found = words(f"{title} {text}")
                passage = Passage(title, text, len(found))
                self.passages.append(passage)
                self.openings.setdefault(words(title), passage)
                for word, times in Counter(found).items():
                    self.postings.setdefault(word, []).append((passage, times))
        self.length = sum(passage.length for passage in self.passages)


def rank(query: str, indexes: Sequence[Index], most: int) -> list[Passage]:
    """The best passages of all `indexes` as one collection. A document with just that title comes first."""
    asked, total = words(query), sum(len(index.passages) for index in indexes)
    mean_length = sum(index.length for index in indexes) / (total or 1)
    scores: dict[Passage, float] = defaultdict(float)
    for word in dict.fromkeys(asked):
        postings = [posting for index in indexes for posting in index.postings.get(word, ())]
        rarity = math.log(1 + (total - len(postings) + 0.5) / (len(postings) + 0.5))
        for passage, times in postings:
            scores[passage] += rarity * times * (_K1 + 1) / (times + _K1 * (1 - _B + _B * passage.length / mean_length))
    for index in indexes:
        if titled := index.openings.get(asked):
            scores[titled] = math.inf
    return heapq.nlargest(most, scores, key=scores.__getitem__)


def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


def _passages(document: str) -> Iterator[str]:
    """Paragraphs, with short ones joined and long ones cut."""
    passage = ""
    for paragraph in _BLANK_LINE.split(document.strip()):
        pieces = [paragraph] if len(paragraph) <= _PASSAGE else textwrap.wrap(paragraph, _PASSAGE)
        for piece in pieces:
            if passage and len(passage) + len(piece) > _PASSAGE:
                yield passage
                passage = ""
            passage = f"{passage}\n\n{piece}" if passage else piece
    if passage:
        yield passage
