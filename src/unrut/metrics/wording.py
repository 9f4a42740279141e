"""Prose taken apart into sentences and words, in any script and with no model."""

import re
import zlib
from collections import Counter
from itertools import accumulate, takewhile

# Chinese and Japanese put no spaces between words. In them and in Korean, a character says as much as three letters.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_DENSE = re.compile(f"[{_UNSPACED}\uac00-\ud7af]")
# Accents and vowel signs, which `re` does not count as parts of a word.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0980-\u0dff\u0e31-\u0e4e"
_WORD = re.compile(rf"[\u3400-\u9fff]{{2,4}}|[\u30a1-\u30ff]{{2,10}}|(?:[^\W\d_{_UNSPACED}]|[{_MARKS}]){{3,20}}")
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
# The limit parts a text that has no punctuation.
_SENTENCE = re.compile(r"\S.{0,500}?(?:[.!?\u061f\u0964](?!\S)|[\u3002\uff01\uff1f]|$)|\S.{0,500}", re.MULTILINE)

# A sentence with this share of its phrases from the starting text is one of that text's own, at most corrected.
_GIVEN_PHRASES = 0.5
# A touch-up keeps most of the starting text, and adds next to nothing by either measure.
_TOUCH_UP_KEEPS = 0.8
_TOUCH_UP_ADDS_SHARE = 0.02
_TOUCH_UP_ADDS_LETTERS = 200


def letters(text: str) -> int:
    """A length that means about the same in every script."""
    return len(text) + 2 * len(_DENSE.findall(text))


def sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def telling_words(text: str) -> list[str]:
    """Long and repeated words first. Length stands in for a list of stop words, in any language."""
    counts = Counter(_WORD.findall(text))
    return sorted(counts, key=lambda word: -letters(word) * counts[word] ** 0.25)


def sample(text: str, limit: int) -> str:
    """The text, or if it is over `limit` letters, sentences from all over it that come to no more.

    They are drawn by their hash and not their place, so an insertion leaves the rest of the draw as it was.
    """
    if letters(text) <= limit:
        return text
    distinct = dict.fromkeys(sentences(text))
    drawn = sorted(distinct, key=lambda sentence: zlib.crc32(sentence.encode(errors="replace")))
    totals = takewhile(lambda total: total <= limit, accumulate(letters(sentence) + 1 for sentence in drawn))
    kept = set(drawn[: len(list(totals))])
    return " ".join(sentence for sentence in distinct if sentence in kept)


class StartingText:
    """What every lineage was given to edit."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._phrases = {phrase for sentence in sentences(text) for phrase in _phrases(sentence)}

    def contribution(self, edit: str) -> str:
        """The sentences that an edit adds. A touch-up is the starting text again, and an abridgement is all its own."""
        if not self._phrases:
            return edit
        added = " ".join(sentence for sentence in sentences(edit) if not self._holds(sentence))
        if letters(added) > min(_TOUCH_UP_ADDS_SHARE * letters(edit), _TOUCH_UP_ADDS_LETTERS):
            return added
        return self.text if len(edit) >= _TOUCH_UP_KEEPS * len(self.text) else edit

    def _holds(self, sentence: str) -> bool:
        phrases = _phrases(sentence)
        return len(phrases & self._phrases) >= _GIVEN_PHRASES * len(phrases)


def _phrases(sentence: str) -> set[tuple[str, str, str]]:
    """Runs of three words, padded so that the first and last words count as much as the others."""
    tokens = ["", "", *_TOKEN.findall(sentence.casefold()), "", ""]
    return set(zip(tokens, tokens[1:], tokens[2:], strict=False))
