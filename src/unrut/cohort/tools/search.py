"""`search` and `lookup`, the two tools that ReAct had for HotpotQA, over the user's documents and the problem's."""

import asyncio
import re
from typing import Any

from unrut.cohort.tool import Situation, Tool, text_spec
from unrut.cohort.tools.ranking import Index, Passage, rank
from unrut.core.records import Artifact, Observation
from unrut.core.text import clip

_SEARCH = text_spec("search", "Find a document by its title or by words in it, and read its best passage.", "query")
_LOOKUP = text_spec("lookup", "Read the next sentence that has a keyword, in the document last found.", "keyword")

_RANKED = 20
_OTHER_TITLES = 5
_LONGEST_SENTENCE = 2_000
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)\s+(?![a-z\s])|(?<=\u3002)|\n\s*\n|\n(?=[-*#|])")


def search_tools(documents: Artifact) -> list[Tool]:
    shared = Index(documents)

    async def find(query: str, situation: Situation) -> list[Passage]:
        return await asyncio.to_thread(lambda: rank(query, [Index(situation.documents), shared], _RANKED))

    async def search(arguments: dict[str, Any], situation: Situation) -> Observation:
        if not (found := await find(arguments["query"], situation)):
            return Observation(text="No document has any of these words.")
        title, *others = dict.fromkeys(passage.title for passage in found)
        similar = f"\n\nSimilar: {'; '.join(others[:_OTHER_TITLES])}" if others else ""
        return Observation(text=f"[{title}]\n{found[0].text}{similar}")

    async def lookup(arguments: dict[str, Any], situation: Situation) -> Observation:
        # A tool keeps nothing, so the agent's place is worked out again from what it has done.
        keyword, seen = _folded(arguments["keyword"]), 0
        for name, earlier in reversed(situation.history):
            if name == _LOOKUP.name:
                seen += _folded(earlier["keyword"]) == keyword
            elif name == _SEARCH.name and (found := await find(earlier["query"], situation)):
                title = found[0].title
                document = (documents | situation.documents)[title]
                return Observation(text=await asyncio.to_thread(_next_sentence, title, document, keyword, seen))
        return Observation(text="Find a document with search first.")

    return [Tool(_SEARCH, search), Tool(_LOOKUP, lookup)]


def _next_sentence(title: str, document: str, keyword: str, seen: int) -> str:
    sentences = [it for it in _SENTENCE_END.split(document) if keyword in _folded(it)]
    if seen >= len(sentences):
        return f'No {"further " if sentences else ""}sentence of {title} has "{keyword}".'
    return f"({seen + 1} of {len(sentences)}) {clip(' '.join(sentences[seen].split()), _LONGEST_SENTENCE)}"


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
