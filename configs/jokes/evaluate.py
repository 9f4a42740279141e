"""Any short text passes. The result of this task is the reading, not the score."""

from pathlib import Path

MOST_WORDS = 80


def evaluate(path):
    words = len(Path(path).read_text().split())
    return 1 if words <= MOST_WORDS else {"error": f"It has {words} words, and may have {MOST_WORDS}."}
