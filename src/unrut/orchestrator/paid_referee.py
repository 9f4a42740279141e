"""The referee outside a run, for `unrut measure`: one call at a time, under a cap in dollars."""

import asyncio
import math
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

from unrut.cohort.asking import Malformed
from unrut.cohort.referee import RULING, messages, read_ruling
from unrut.cohort.templates import Prompts
from unrut.core.config import ModelConfig, Price
from unrut.core.errors import ConfigError
from unrut.core.records import Message, Reply, Ruling, Usage
from unrut.core.state.taxonomy import Question
from unrut.core.task import Task
from unrut.metrics.doubts import MOST_AT_ONCE
from unrut.metrics.measure.doubts import Doubts
from unrut.metrics.measure.items import is_number
from unrut.models.client import Client
from unrut.models.errors import ContextOverflow, ProviderError, Refused, Unavailable
from unrut.models.prices import Tariff, cost, has_a_price, input_bound, price_of
from unrut.models.providers import Endpoint
from unrut.models.request import Request
from unrut.orchestrator.caller import own_loop
from unrut.orchestrator.policy.refereeing import MOST_FAULTS, likely_usage

_GOES_ON = "Its rulings so far are kept, and the embedding placed the rest."
INTERRUPTED = f"The referee was interrupted. {_GOES_ON}"

_USUAL_CAP = 1.0
_LONGEST_BACKOFF = 30.0
_LONGEST_PAUSE = 600.0


class _Stop(Exception):
    """No further call will be made. The message is a note for the user."""


class PaidReferee:
    def __init__(self, model: ModelConfig, usd: float | None) -> None:
        """Raises `ConfigError` unless the cap can be kept."""
        if usd is not None and not (is_number(usd) and usd > 0):
            raise ConfigError(f"--usd must be a number of dollars above 0, not {usd!r}.")
        if model.local is not None:
            raise ConfigError(
                f"--referee {model.name}: a model that is small enough to run in this process is no use as a referee. "
                "Name a hosted one, or serve a large one: --referee openai/NAME --set roles.referee.api_base=URL "
                "--set 'roles.referee.price={input: 0, output: 0}'."
            )
        self._client = Client({})
        self._client.check(model)
        if not has_a_price(model):
            raise ConfigError(
                f"The price of {model.name} is not known, so no cap could be kept. Give it in dollars per million "
                "tokens, as in --set 'roles.referee.price={input: 3, output: 15}'."
            )
        self.model = model
        self.cap = _USUAL_CAP if usd is None else float(usd)
        self.usage = Usage()
        self.notes: list[str] = []
        self._tariff = Tariff()
        self._prompts = Prompts({})
        self._faults = 0

    @property
    def _price(self) -> Price:
        return self._tariff.price(price_of(self.model))

    def likely_cost(self, groups: Sequence[Doubts]) -> Usage:
        usage = Usage()
        for group in groups:
            texts, bare = group.texts, Question(attempts=(), texts=(), names=(), families=())
            letters = sum(len(it.content) for it in messages(bare, group.task, self._prompts))
            for start in range(0, len(texts), MOST_AT_ONCE):
                usage += likely_usage(letters, texts[start : start + MOST_AT_ONCE], Usage(), self._price)
        return usage

    def settle(self, groups: Sequence[Doubts], on_call: Callable[[Usage], None]) -> None:
        """Rule on what is in doubt. Once the first call is made, whatever ends that early only leaves a note."""
        try:
            Endpoint.of(self.model)
        except ProviderError as error:
            raise ConfigError(f"{error} The variable may stand in the file .env.") from None
        try:
            with own_loop() as loop:
                for group in groups:
                    while group.is_open:
                        group.settle(partial(self._rule, loop, on_call, group.task))
        except _Stop as stop:
            self.notes.append(str(stop))
        except KeyboardInterrupt:
            self.notes.append(INTERRUPTED)

    def _rule(
        self, loop: asyncio.AbstractEventLoop, on_call: Callable[[Usage], None], task: Task, question: Question
    ) -> Ruling | None:
        question, sent, max_tokens = self._affordable(question, task)
        try:
            reply = self._reply(loop, sent, max_tokens)
            on_call(self.usage)
            ruling = read_ruling(reply, question)
        except (Malformed, ContextOverflow, Refused) as fault:
            self._faults += 1
            if self._faults < MOST_FAULTS:
                return None
            raise _Stop(f"The referee gave {MOST_FAULTS} unusable replies in a row. {fault} {_GOES_ON}") from None
        except (ProviderError, Unavailable) as error:
            raise _Stop(f"The referee failed. {error} {_GOES_ON}") from None
        self._faults = 0
        return ruling

    def _affordable(self, question: Question, task: Task) -> tuple[Question, list[Message], int]:
        """As much of a question as keeps the cap whatever it costs, with its prompt and its output limit."""
        limit = self._client.output_limit(self.model)
        most = max(1, len(question.texts) // 4**self._faults)  # The fault may have been a prompt that was too long.
        for part in map(question.first, range(most, 0, -1)):
            sent = messages(part, task, self._prompts)
            left = (
                self.cap
                - (self.usage.usd or 0)
                - (cost(self._price, input_bound(self.model, Request(sent, schema=RULING)), 0) or 0)
            )
            room = math.floor(min(limit, left * 1e6 / self._price.output)) if self._price.output else limit
            # A reply that is cut off is paid for and useless, so a shorter question is better than a tight limit.
            likely = likely_usage(0, part.texts, self.usage, self._price).output_tokens
            useful = max(self._client.lowest_limit(self.model), 2 * likely)
            if left >= 0 and room >= (self.model.max_tokens or min(limit, useful)):
                return part, sent, room
        raise _Stop(
            f"The cap of ${self.cap:g} cannot cover another call of the referee. {_GOES_ON} Raise it with --usd."
        )

    def _reply(self, loop: asyncio.AbstractEventLoop, sent: list[Message], max_tokens: int) -> Reply:
        failures = count()
        while True:
            try:
                return asyncio.run_coroutine_threadsafe(self._call(sent, max_tokens), loop).result()
            except Unavailable as error:
                if error.may_be_billed:
                    self._write_off(sent, max_tokens)
                if (failed := next(failures)) >= self.model.retries:
                    raise
                backoff = min(_LONGEST_BACKOFF, 2 ** min(failed, 10) / 2) * random.uniform(0.5, 1)
                time.sleep(max(backoff, min(error.retry_after or 0, _LONGEST_PAUSE)))

    def _write_off(self, sent: list[Message], max_tokens: int) -> None:
        read = input_bound(self.model, Request(sent, schema=RULING))
        usd = cost(self._price, read, max_tokens) or 0
        self.usage += Usage(calls=1, input_tokens=read, output_tokens=max_tokens, usd=usd, estimated=True)
        if (self.usage.usd or 0) + usd > self.cap:
            raise _Stop(
                f"A call of the referee was cut off, and the cap of ${self.cap:g} cannot cover another. {_GOES_ON}"
            )

    async def _call(self, sent: list[Message], max_tokens: int) -> Reply:
        reply = await self._client.complete(self.model, sent, max_tokens=max_tokens, seed=None, schema=RULING)
        self.usage += reply.usage
        self._tariff.learn(price_of(self.model), reply.usage)
        if reply.refusal:
            raise Refused(reply.refusal)
        return reply
