"""One attempt in full."""

from itertools import groupby

from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

from unrut.core import events
from unrut.core.errors import ConfigError
from unrut.core.records import Attempt, Usage
from unrut.core.state.search import Provenance
from unrut.views import words
from unrut.views.dashboard.following import Follower
from unrut.views.dashboard.history import History, Json

_LONGEST_HIGHLIGHTED = 100_000
_OF_A_PROMPT = {"messages": {"__all__": {"role", "content", "tool_calls", "tool_call_id"}}}
_OF_A_REPLY = {"model", "text", "reasoning", "refusal", "tool_calls"}
_STYLES = {Token.Comment: "comment", Token.String: "string", Token.Number: "number", Token.Keyword: "keyword"}
_STYLES |= {Token.Name.Function: "name", Token.Name.Class: "name", Token.Name.Builtin: "name"}
_STYLES |= {Token.Generic.Inserted: "added", Token.Generic.Deleted: "removed", Token.Generic.Heading: "keyword"}


def detail(follower: Follower, history: History, name: str, *, with_calls: bool = True) -> Json:
    if name not in history.finished_at:
        raise ConfigError(f'There is no finished attempt "{name}" here.')
    attempt = follower.whole(history, name)
    lineage = history.search.lineages.get(attempt.position.lineage)
    siblings = [it.id for it in lineage.attempts] if lineage else [name]
    place = siblings.index(name)
    usage = follower.state.costs.get(attempt.position.job, Usage())
    made = history.search.provenance.get(name, Provenance())
    following = lineage.attempts[place + 1 : place + 2] if lineage else []
    return {
        **attempt.model_dump(include={"intent", "improved", "prediction", "idea"}),
        **_review(follower, history, attempt).model_dump(include={"reflection", "answers", "unanswered"}),
        **attempt.verdict.model_dump(include={"status", "score", "feedback", "metrics", "judged", "measurements"}),
        "holdout": history.search.holdout_of(attempt),
        "worst_cases": [(case, attempt.verdict.cases[case]) for case in attempt.verdict.worst_cases],
        "id": name,
        "number": 0
        if attempt.is_start
        else 1 + next(n for n, it in enumerate(history.search.attempts) if it.id == name),
        "move": made.move,
        "parents": made.parents,
        "interval": history.search.interval if history.search.by_id[name] is history.search.best else None,
        "epoch": attempt.position.epoch,
        "category": history.search.category_of.get(name),
        "trajectory": attempt.trajectory,
        "cost": words.usage(usage),
        "previous": siblings[place - 1] if place else None,
        "next": following[0].id if following else None,
        "files": [(path, _highlighted(path, text)) for path, text in (attempt.artifact or {}).items()],
        "is_patch": history.search.task.repo is not None,
        "calls": _calls(follower, attempt) if with_calls else [],
    }


def _review(follower: Follower, history: History, attempt: Attempt) -> Attempt:
    """The search that is followed lacks the long texts, so a reviewer's are read from the journal."""
    reviewer = history.search.reviewers.get(attempt.id, "")
    return follower.whole(history, reviewer) if reviewer in history.finished_at else history.search.review_of(attempt)


def _calls(follower: Follower, attempt: Attempt) -> list[Json]:
    """Each model call: the exact messages, and the reply."""
    calls: dict[str, Json] = {}
    for event in follower.journal.steps_of(attempt.position):
        if isinstance(event, events.Prompted):
            calls[event.position.key] = {"role": event.position.role, **event.model_dump(include=_OF_A_PROMPT)}
        elif isinstance(event, events.Replied):
            calls[event.position.key] |= event.reply.model_dump(include=_OF_A_REPLY)
    return list(calls.values())


def _highlighted(path: str, text: str) -> list[tuple[str, str]]:
    """Runs of text, each with its style. They are never markup, so the page cannot mistake them for any."""
    try:
        lexer = get_lexer_for_filename(path) if len(text) <= _LONGEST_HIGHLIGHTED else TextLexer()
    except ClassNotFound:
        lexer = TextLexer()
    tokens = ((kind, part) for _, kind, part in lexer.get_tokens_unprocessed(text))
    runs = groupby(tokens, key=lambda token: next((style for kind, style in _STYLES.items() if token[0] in kind), ""))
    return [(style, "".join(part for _, part in run)) for style, run in runs]
