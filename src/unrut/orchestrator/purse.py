"""Lets a hosted embedder, which works in the reading's thread, spend from the run's budget."""

import asyncio

from unrut.core.errors import UnrutError
from unrut.core.events import Embedded
from unrut.core.records import Usage
from unrut.orchestrator.gate import Gate
from unrut.orchestrator.recorder import Recorder


class RunPurse:
    def __init__(self, recorder: Recorder, gate: Gate) -> None:
        self._recorder = recorder
        self._gate = gate
        self._loop = asyncio.get_running_loop()

    def reserve(self, most: Usage) -> None:
        if not asyncio.run_coroutine_threadsafe(self._gate.set_aside(self._name, most), self._loop).result():
            raise UnrutError("The budget that is left cannot pay the embedder.")

    def settle(self, usage: Usage | None) -> None:
        asyncio.run_coroutine_threadsafe(self._settle(usage), self._loop).result()

    @property
    def _name(self) -> str:
        return f"embedder {id(self)}"

    async def _settle(self, usage: Usage | None) -> None:
        if usage:
            self._recorder.record(Embedded(usage=usage))
        self._gate.release(self._name)
