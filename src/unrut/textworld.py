"""TextWorld (Côté et al., arXiv 1806.11532) as an environment. Its one public name is `Game`.

This file is copied into the sandbox, whose interpreter may have no unrut. So it imports nothing of unrut's.
"""

from __future__ import annotations

import os
import re
import tempfile
from pathlib import Path
from typing import Any

__all__ = ["Game"]

# The interpreter ends each turn with its prompt and status line, whose count of moves would make every turn differ.
_STATUS_LINE = re.compile(r"^>.*\s*\Z", re.MULTILINE)
_BANNER_LINE = re.compile(r"^[ $\\/|_>]+$", re.MULTILINE)
_BLANK_LINES = re.compile(r"\n\s*\n")
# Games are played in ASCII, and a null character kills the interpreter.
_UNTYPABLE = re.compile(r"[^ -~]")


class Game:
    """A TextWorld game, in which winning is worth 1 and nothing else is worth anything.

    It is generated from the sizes and `seed`, unless `file` names one that `tw-make` made. It can stand as `make_env`
    itself, and is then generated once for all episodes.
    """

    def __init__(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        rooms: int = 3,
        objects: int = 6,
        quest_length: int = 3,
        seed: int = 0,
        show_actions: bool = True,
    ) -> None:
        try:
            import textworld
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(f"{error}. In unrut's clone, run: pip install '.[textworld]'") from None
        self._infos = textworld.EnvInfos(won=True, admissible_commands=show_actions)
        if file is None:
            self._folder = tempfile.TemporaryDirectory()
            options = textworld.GameOptions()
            options.nb_rooms, options.nb_objects, options.quest_length = rooms, objects, quest_length
            options.seeds = seed
            options.path = str(Path(self._folder.name, "game.z8"))
            file, _ = textworld.make(options)
        self._file = Path(file).absolute()
        # Without its description a game still plays, but is never known to be won.
        for needed in (self._file, self._file.with_suffix(".json")):
            if not needed.is_file():
                raise FileNotFoundError(f"There is no file {needed}. A game is the .z8 and the .json of tw-make.")

    def __call__(self) -> Game:
        return self

    def reset(self, *, seed: int = 0) -> tuple[str, dict[str, Any]]:
        import textworld

        self._playing = textworld.start(str(self._file), request_infos=self._infos)
        self._playing.seed(seed or 1)  # The interpreter takes 0 for no seed, and reads the clock.
        return _seen(self._playing.reset())

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        state, _, done = self._playing.step(_UNTYPABLE.sub(" ", action))
        text, info = _seen(state)
        return text, float(bool(state.won)), bool(done), False, info


def _seen(state: Any) -> tuple[str, dict[str, Any]]:
    text = _BANNER_LINE.sub("", _STATUS_LINE.sub("", state.feedback))
    return _BLANK_LINES.sub("\n\n", text).strip(), {"admissible_commands": state.admissible_commands}
