"""Whole runs on the search core, with made-up scores. Every call costs 100 tokens and a cent."""

from collections import deque

from tests.in_memory import measured, new_core
from unrut.archive.folder import RunFolder
from unrut.archive.journal import Journal
from unrut.cohort.brief import Brief, Draft
from unrut.core.events import AttemptFinished, Replied
from unrut.core.records import Attempt, Position, Reply, Usage, Verdict

CALL = Usage(calls=1, input_tokens=80, output_tokens=20, usd=0.01)


def played(score_of, overrides, *, start=None, idea=None):
    """The state and the events. `score_of` gets a brief, and `start` is the starting program's score."""
    core, events = new_core({"controller.questions": False, **overrides}, starting_program(start))
    search, waiting, categories = core.state.searches[""], deque(), {}

    def call(brief, role):
        members = list(brief.model.members)
        reply = Reply(model=members[core.state.finished % len(members)].name, text="", usage=CALL)
        events.append(event := Replied(position=brief.position.but(role=role), reply=reply))
        core.state.apply(event, 0)

    while True:
        while request := core.ask():
            if isinstance(request, Brief):
                waiting.append(request)
            else:
                core.tell(measured(request, categories))
        if not waiting:
            return core.state, events
        brief = waiting.popleft()
        name, score = brief.position.attempt_id, score_of(brief)
        begun = search.running[name].begun
        verdict = Verdict(status="error" if score is None else "ok", score=score)
        attempt = brief.conclude(Draft(artifact={"solution.py": name}), verdict, name).but(idea=idea)
        call(brief, "actor")
        if begun.reviews or not (begun.is_reviewed_later or attempt.improved):
            call(brief, "reflector")
            attempt = attempt.but(reviewed=begun.reviews, reflection=f"On {begun.reviews or name}.")
        categories[name] = brief.intent_name or brief.position.lineage
        core.tell(AttemptFinished(attempt=attempt))


def stored(state, events, path):
    path.mkdir()
    folder = RunFolder(path)
    with Journal.create(folder.journal, state.started.but(folder=str(path))) as journal:
        journal.append(events, elapsed=1)
    return folder


def starting_program(score):
    position = Position(epoch=0, lineage="initial", attempt=0)
    facts = {"position": position, "intent": None, "artifact": {"solution.py": "start"}, "fingerprint": "start"}
    return None if score is None else Attempt(**facts, verdict=Verdict(status="ok", score=score))
