"""One try at one model call. Retries are the caller's, since each must pass the budget."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from unrut.core.config import ModelConfig
from unrut.core.records import Message, Reply, ToolSpec, Usage
from unrut.models.capacity import Capacity
from unrut.models.errors import ContextOverflow, Rejected, Unavailable
from unrut.models.hosted import NotStreamed, ask_hosted
from unrut.models.local.protocol import Generate, LocalRequest, complete_locally
from unrut.models.prices import cost, price_of
from unrut.models.providers import Endpoint, listing_of, load_litellm
from unrut.models.request import Request, Schema


class Client:
    """Calls any model. `local` holds the local ones, by their Hugging Face id or folder."""

    def __init__(self, local: Mapping[str, Generate]) -> None:
        self._local = local
        self._capacities: dict[ModelConfig, Capacity] = {}
        load_litellm()  # It takes seconds, which no call's timeout should have to cover.

    def check(self, model: ModelConfig) -> None:
        """Raise `ConfigError` if there is no telling where to send this model's calls."""
        if model.local is None:
            listing_of(model)

    def output_limit(self, model: ModelConfig) -> int:
        return model.max_tokens or self._capacity(model).output_limit

    def lowest_limit(self, model: ModelConfig) -> int:
        return self._capacity(model).lowest_limit

    def has_tools(self, model: ModelConfig) -> bool:
        return model.local is None and bool(listing_of(model).entry.get("supports_function_calling"))

    async def complete(
        self,
        model: ModelConfig,
        messages: Sequence[Message],
        *,
        max_tokens: int | None,
        seed: int | None,
        specs: Sequence[ToolSpec] = (),
        schema: Schema | None = None,
    ) -> Reply:
        """At most one request is billed. A failure is one of `unrut.models.errors`, or what a local model raised."""
        request = Request(messages, specs, schema, max_tokens, seed)
        try:
            async with asyncio.timeout(model.timeout):
                if model.local is not None:
                    return await _ask_local(model, self._local[model.local], request)
                return await self._ask_hosted(model, request)
        except TimeoutError:
            label = model.name if model.local is not None else Endpoint.of(model).label
            message = f"{label} gave no whole reply within its timeout of {model.timeout:g} s."
            raise Unavailable(message, may_be_billed=True) from None

    async def _ask_hosted(self, model: ModelConfig, request: Request) -> Reply:
        capacity = self._capacity(model)
        sent = first = capacity.fitted(request)
        while True:
            try:
                reply = await ask_hosted(model, sent, capacity.defaults(sent))
                break
            except NotStreamed:
                capacity.took(replace(sent, is_streamed=False), sent)
                raise
            except (ContextOverflow, Rejected) as error:  # These are not billed.
                if not (mended := capacity.mended(sent, error)):
                    raise
                sent = mended
        capacity.took(sent, first)
        capacity.learn_from(reply)
        return reply

    def _capacity(self, model: ModelConfig) -> Capacity:
        return self._capacities.setdefault(model, Capacity(model))


async def _ask_local(model: ModelConfig, generate: Generate, request: Request) -> Reply:
    prefill, messages = model.prefill or "", tuple(request.messages)
    asked = LocalRequest(messages, prefill, request.max_tokens, model.temperature, model.stop, request.seed)
    reply = await complete_locally(model.name, generate, asked)
    usd = cost(price_of(model), reply.input_tokens, reply.output_tokens)
    return Reply(
        model=model.name,
        text=prefill + reply.text if reply.text else "",
        truncated=reply.truncated,
        usage=Usage(calls=1, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens, usd=usd),
    )
