"""A hosted embedding model, through LiteLLM. It blocks, so it belongs in a thread."""

import math
import time
from collections.abc import Sequence
from itertools import count
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from unrut.core.config import ModelConfig
from unrut.core.errors import UnrutError
from unrut.core.records import Usage
from unrut.models.errors import Unavailable, diagnose
from unrut.models.prices import cost, price_of, tokens_in
from unrut.models.providers import Endpoint, load_litellm

# The shortest context in common use is 512 tokens, and the smallest batch 96 texts.
_PIECE_BYTES = 1_200
_BATCH = 96


class Budget(Protocol):
    def reserve(self, most: Usage) -> None:
        """Set aside the most that a request can cost, or raise."""

    def settle(self, usage: Usage | None) -> None:
        """Charge what it did cost, and free the rest."""


class Rejected(UnrutError):
    """The provider will not embed these texts. That may be because of one of them."""


class HostedEncoder:
    def __init__(self, model: ModelConfig, budget: Budget | None = None) -> None:
        self._price = price_of(model)
        self._model = model
        self._budget = budget

    def split(self, text: str) -> list[str]:
        length = math.ceil(len(text) / math.ceil(len(text.encode()) / _PIECE_BYTES)) if text else 1
        return [text[start : start + length] for start in range(0, len(text), length)] or [text]

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # Providers reject an empty input.
        inputs = [text if text.strip() else "(empty)" for text in texts]
        rows = [row for at in range(0, len(inputs), _BATCH) for row in self._with_retries(inputs[at : at + _BATCH])]
        vectors = np.array(rows, dtype=np.float32)
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
        if len(rows) != len(inputs) or not np.all(np.isfinite(lengths) & (lengths > 0)):
            raise UnrutError(f"The embedder {self._model.name} did not return one usable vector for each text.")
        unit: NDArray[np.float32] = vectors / lengths
        return unit

    def _with_retries(self, texts: list[str]) -> list[list[float]]:
        failures = count()
        while True:
            try:
                return self._paid(texts)
            except Unavailable as error:
                if (failed := next(failures)) >= self._model.retries:
                    raise UnrutError(str(error)) from None
                time.sleep(min(30, error.retry_after or 2**failed / 4))

    def _paid(self, texts: list[str]) -> list[list[float]]:
        size, usage = sum(len(text.encode()) for text in texts), None
        most = self._usage(size + 2 * len(texts))
        if self._budget:
            self._budget.reserve(most)
        try:
            response = self._request(texts)
            counted = getattr(response.usage, "prompt_tokens", 0) or 0
            tokens = tokens_in("".join(texts), counted)
            usage = self._usage(tokens).but(estimated=tokens != counted)
        except Unavailable as error:
            usage = most.but(estimated=True) if error.may_be_billed else None
            raise
        finally:
            if self._budget:
                self._budget.settle(usage)
        return [row["embedding"] for row in sorted(response.data, key=lambda row: row["index"])]

    def _request(self, texts: list[str]) -> Any:
        endpoint = Endpoint.of(self._model)
        arguments = endpoint.arguments | {"timeout": min(self._model.silence, self._model.timeout)}
        try:
            return load_litellm().embedding(model=self._model.name, input=texts, **arguments)
        except Exception as error:  # noqa: BLE001 - LiteLLM's errors have no common base
            failure = diagnose(error, endpoint)
            raise (failure if isinstance(failure, Unavailable) else Rejected(str(failure))) from None

    def _usage(self, tokens: int) -> Usage:
        return Usage(input_tokens=tokens, usd=cost(self._price, tokens, 0))
