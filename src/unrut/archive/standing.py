"""How a run stands, in plain words. The dashboard, the report, the terminal and `Result.verdict` all say this."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from unrut.archive.credit import joint_best, winning_line
from unrut.archive.hindsight import Progress, last_reading, ruts_of
from unrut.core.config import Config
from unrut.core.records import Attempt, Reading
from unrut.core.scores import digits_for, score_text
from unrut.core.state.run import RunState
from unrut.core.state.search import Search
from unrut.core.text import count

Tone = Literal["good", "neutral", "warn", "bad"]

_SHORTEST_PAUSE, _LONGEST_PAUSE = 30, 300
_FEWEST_TO_JUDGE = 9
REMEDIES = {"restart": "restart", "reassign": "reassignment", "replan": "new plan"}


@dataclass(frozen=True)
class Standing:
    tone: Tone
    headline: str
    findings: dict[str, str] = field(default_factory=dict)
    """Answers by their questions, most of them only at the end. Each can be read without its question."""


def standing_of(state: RunState, *, is_over: bool) -> Standing:
    """A suite is judged as a whole. For one of its problems, use `standing_of_search`."""
    if state.config.is_suite:
        return _of_a_suite(state, is_over)
    if not (search := state.searches.get("")):
        return Standing("neutral", "No attempt was made." if is_over else "The starting program is being scored.")
    return standing_of_search(search, state.config, is_over=is_over)


def standing_of_search(search: Search, config: Config, *, is_over: bool) -> Standing:
    story = _Story(search, config)
    if not search.attempts:
        return Standing("neutral", "No attempt has finished." if is_over else "Waiting for the first attempts.")
    if all(attempt.score is None for attempt in search.attempts):
        tone: Tone = "bad" if is_over or len(search.attempts) >= config.cohort.size else "neutral"
        return Standing(tone, f"No attempt has got a score: {_failures(search.attempts)}.")
    return story.in_hindsight() if is_over else Standing(*story.at_present(), story.so_far())


def waits(state: RunState, written: datetime) -> list[str]:
    """Why a live run does not move, and since when. Its latest event was `written` at that time."""
    troubled = [
        f"Waiting for {model} since {_clock(written.timestamp() - state.elapsed + it.since)}. {it.message}"
        for (model, _), it in list(state.calls.troubled.items())
    ]
    usual = min(max(_SHORTEST_PAUSE, 2 * state.longest_pause), _LONGEST_PAUSE)
    if troubled or (datetime.now() - written).total_seconds() < usual:
        return troubled
    calls = Counter(call.model for call in list(state.calls.in_flight.values()))
    why = " ".join(f"{model} has not answered {count(number, 'call')}." for model, number in calls.items())
    return [f"Nothing has moved since {_clock(written.timestamp())}. {why or 'No model call is under way.'}"]


def _failures(attempts: Sequence[Attempt]) -> str:
    statuses = Counter(it.verdict.status.replace("_", " ") for it in attempts if it.score is None)
    return ", ".join(f"{status} ({number:,})" for status, number in statuses.most_common())


def _clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%H:%M:%S on %d %b}"


def _of_a_suite(state: RunState, is_over: bool) -> Standing:
    problems, solved = state.started.problems, sum(search.is_solved for search in state.searches.values())
    left = problems - len(state.searches) + len(state.open)
    rest = f", with {left:,} unfinished" * bool(left)
    headline = f"Solved {solved:,} of {count(problems, 'problem')} ({solved / problems:.0%}){rest}."
    findings = {"Would more budget help?": f"More budget would go to the {count(left, 'unfinished problem')}."}
    tone: Tone = "good" if solved == problems else "bad" if is_over and not solved else "neutral"
    return Standing(tone, headline, findings if is_over and left else {})


@dataclass
class _Story:
    """Of a search in which some attempt has a score."""

    search: Search
    config: Config

    def at_present(self) -> tuple[Tone, str]:
        search, reading, progress = self.search, self.search.reading, self._progress_so_far()
        threshold, is_stalled = self.config.controller.concentration, self._progress.stale >= self._patience
        if search.polish:
            return "neutral", f"Polishing the best approaches; {progress}."
        if reading is None:
            is_small = self.config.cohort.size < 3 and self.config.controller.policy == "fixed"
            why = "Waiting for a new reading of the lineages" if search.readings else "No reading of the lineages yet"
            why = f"A cohort of {self.config.cohort.size} is too small to measure" if is_small else why
            return "warn" if is_stalled else "neutral", f"{why}; {progress}."
        if (reading.concentration or 0) <= threshold:
            spread = f"{reading.n:,} lineages are on {count(len(reading.counts), 'approach', 'approaches')}"
            tone: Tone = "warn" if is_stalled else "neutral" if self._best.is_start else "good"
            return tone, f"Exploring{' in vain' * is_stalled}: {spread}; {progress}."
        same = self._same_thing(reading)
        if reading.least_concentration <= threshold:
            return "warn", f"Unsure: it looks as if {same}, but their work is hard to compare; {progress}."
        if any(rut.last >= reading.after for rut in ruts_of(search, self.config, self._patience)):
            return "bad", f"Stuck: {same}; {progress}.{self._why_no_remedy}"
        if (reading.concentration or 0) <= reading.planned:
            return "neutral", f"As their intents imply, {same}; {progress}."
        return "warn", f"Converging: {same}; {progress}."

    def so_far(self) -> dict[str, str]:
        has_remedies = any(it.kind in REMEDIES for it in self.search.decisions)
        return {"Did the remedies help?": " ".join(self._remedies())} if has_remedies else {}

    def in_hindsight(self) -> Standing:
        tone, headline, stuck = self._was_it_stuck()
        if self._best.is_start:
            tone, headline = "bad" if tone == "bad" else "warn", f"Nothing beat {self._the_start}."
        elif self.search.is_solved:
            tone, headline = "good", f"It reached its target, with {self._text(self._best.score)}."
        findings = {
            "Was it stuck?": stuck,
            "Did the remedies help?": " ".join(self._remedies()),
            "What won?": self._winner(),
            "Would more budget help?": self._outlook(ended_stuck=tone == "bad"),
        }
        return Standing(tone, headline, {question: answer for question, answer in findings.items() if answer})

    def _was_it_stuck(self) -> tuple[Tone, str, str]:
        search = self.search
        latest = last_reading(search.readings, search.decisions)
        if latest is None:
            headline = f"Its best score is {self._text(self._best.score)}, and its variety was not measured."
            return "neutral", headline, "It had too few readings to tell if it was stuck."
        # A short run cannot use up its patience, and is stuck if half of it is in vain.
        patience = max(self.config.cohort.size // 2, min(self._patience, latest.after // 2))
        ruts = ruts_of(search, self.config, patience)
        if not (ruts or (doubted := ruts_of(search, self.config, patience, unsure=True))):
            categories = {search.category_of.get(it.id) for it in search.attempts} - {None}
            tried = count(len(categories), "approach", "approaches")
            answer = f"Its lineages never stayed on one approach for long without a gain. It tried {tried}."
            if self._progress.stale >= max(patience, len(search.attempts) / 2):
                little = self._nothing_since(since := len(search.attempts) - self._progress.stale)
                answer = f"It tried {tried} and was in no rut. But the best score stalled all the same."
                when = f" after attempt {since:,}" if since else ""
                return "warn", f"It stayed varied, but gained {little}{when}.", answer
            if (latest.concentration or 0) > self.config.controller.concentration:
                return "good", f'Never stuck: it converged on "{self._leading(latest)}".', answer
            return "good", f"Never stuck: it tried {tried}.", answer
        if not ruts:
            rut = max(doubted, key=lambda it: it.length)
            answer = (
                f"From attempt {rut.first:,} to {rut.last:,} nothing gained, and most lineages seemed to be on one "
                "approach. But unrut was not sure then that their work was alike."
            )
            return "warn", f'Perhaps stuck on "{rut.category}".', answer
        longest, lost = max(ruts, key=lambda rut: rut.length), sum(rut.length for rut in ruts)
        answer = (
            f"It was stuck for {lost:,} of its {count(len(search.attempts), 'attempt')}: most lineages were on one "
            f'approach, and none gained. The longest rut was "{longest.category}", from attempt {longest.first:,} to '
            f"{longest.last:,}."
        )
        if ruts[-1].last >= latest.after and any(number > ruts[-1].last for number in self._progress.gains):
            return "warn", f'It was stuck on "{ruts[-1].category}", and gained again only at the end.', answer
        if ruts[-1].last >= latest.after:
            return "bad", f'It ended stuck on "{ruts[-1].category}".', answer
        if any(number > ruts[0].last for number in self._progress.gains):
            return "good", f'It got out of a rut on "{ruts[0].category}", and found better.', answer
        return "warn", f'It left a rut on "{ruts[0].category}", but found nothing better.', answer

    def _remedies(self) -> Iterator[str]:
        search, line = self.search, self._line
        if made := [it for it in search.decisions if it.kind in REMEDIES]:
            kinds = " and ".join(count(n, REMEDIES[kind]) for kind, n in Counter(it.kind for it in made).items())
            began = next((number for number, it in enumerate(search.attempts) if line and it is line[-1]), -1)
            if last := next((it for it in reversed(made) if it.after <= began), None):
                before = self._progress.score_after(last.after)
                until = "no attempt had a score" if before is None else f"the best score was {self._text(before)}"
                remedy = f"the {REMEDIES[last.kind]} at attempt {last.after:,}"
                yield f"It had {kinds}. The winner began after {remedy}, until which {until}."
            else:
                yield f"It had {kinds}. Nothing that began afterwards beat the earlier work."
        else:
            yield f"It had no restart and no reassignment.{self._why_no_remedy}"
        if polish := next((it for it in search.decisions if it.kind == "polish" and search.polish), None):
            if any(number > polish.after for number in self._progress.gains):
                yield f"The polish improved on {self._text(self._progress.score_after(polish.after))}."
            else:
                yield f"The polish gained {self._nothing_since(polish.after)}."

    def _winner(self) -> str:
        if not (line := self._line):
            return ""
        ties, category, intent = len(joint_best(self.search)), self.search.category_of.get(line[0].id), line[-1].intent
        won = f"Of {ties:,} attempts with the best score, the first was" if ties > 1 else "The winner is"
        won += f" {line[0].id}" + (f', on the approach "{category}".' if category else ".")
        if line[0] is not self._best:
            won += f" {self._best.id} leads by rounding alone."
        origin = f' on the intent "{intent}"' if intent else ""
        if len(line) == 1:
            return f"{won} {line[0].id} was a first try{origin}."
        start = "a failure" if line[-1].score is None else f"a score of {self._text(line[-1].score)}"
        return (
            f"{won} The line of {line[0].id} began{origin} with {start}, and took {count(len(line) - 1, 'more step')}."
        )

    def _outlook(self, *, ended_stuck: bool) -> str:
        progress, made = self._progress, len(self.search.attempts)
        if self.search.is_solved:
            return ""
        if made < _FEWEST_TO_JUDGE:
            return "There are too few attempts to tell whether more budget would help."
        if progress.stale >= progress.late:
            little = self._nothing_since(made - progress.stale)
            return f"More budget is a gamble: the last {count(progress.stale, 'attempt')} gained {little}."
        if ended_stuck:
            return "More budget is a gamble, unless something breaks the rut."
        late = f"the last {count(progress.late, 'attempt')}"
        if (earlier := progress.score_after(made - progress.late)) is None:
            return f"More budget is likely to help: the first score came only in {late}."
        if self.search.task.merit(self._best.score) <= self.search.task.merit(earlier):
            return "More budget is a gamble: the late gains did not hold when they were measured again."
        before, now = self._text(earlier), self._text(self._best.score)
        if progress.is_climbing:
            return f"More budget is likely to help: {late} took the best score from {before} to {now}."
        return f"More budget is a gamble: {late} gained little, from {before} to {now}."

    def _nothing_since(self, attempts: int) -> str:
        """Steps below `min_gain`, or within the noise, are no gain."""
        then, now = self._progress.score_after(attempts), self._progress.scores[-1]
        return "nothing" if self._text(then) == self._text(now) else "next to nothing"

    def _progress_so_far(self) -> str:
        if self._best.is_start:
            return f"nothing has beaten {self._the_start}"
        stale = self._progress.stale
        return f"no gain in {count(stale, 'attempt')}" if stale else "the last attempt was a gain"

    def _same_thing(self, reading: Reading) -> str:
        number = max(reading.counts.values())
        return f'{number:,} of {reading.n:,} lineages are doing the same thing ("{self._leading(reading)}")'

    def _leading(self, reading: Reading) -> str:
        return self.search.taxonomy.present_name(reading.leading)

    def _text(self, score: float | None) -> str:
        return score_text(score, self._digits)

    @property
    def _the_start(self) -> str:
        best, score = self._best, self._text(self._best.score)
        if best is self.search.baseline:
            return f"the starting program's {score}"
        origin = "from the earlier run" if best.id in self.search.inherited else "an intent's start"
        return f"the {score} of {best.id}, {origin}"

    @property
    def _why_no_remedy(self) -> str:
        return " Restarts are turned off." * (self.config.controller.restart == "never")

    @property
    def _patience(self) -> int:
        return self.config.controller.patience * self.config.cohort.size

    @property
    def _best(self) -> Attempt:
        assert self.search.best
        return self.search.best

    @cached_property
    def _line(self) -> list[Attempt]:
        return winning_line(self.search)

    @cached_property
    def _progress(self) -> Progress:
        return Progress.of(self.search, self.config.controller.min_gain)

    @cached_property
    def _digits(self) -> int:
        return digits_for(self._progress.scores[-10:])
