"""The dashboard as one file that opens offline: the same page, with its answers packed in."""

import base64
import json
import re
import secrets
from pathlib import Path

from unrut.archive.folder import RunFolder
from unrut.core.errors import ConfigError
from unrut.dashboard.detail import detail
from unrut.dashboard.following import Follower
from unrut.dashboard.story import Json, Story
from unrut.dashboard.tables import tables

_STATIC = Path(__file__).with_name("static")
_SLIDER_STOPS = 10
_DETAIL_BYTES = 40_000_000


def write_report(folder: RunFolder, path: Path) -> None:
    if path.resolve() == folder.journal.resolve():
        raise ConfigError(f"{path} is the run's journal. Choose another file.")
    follower = Follower(folder)
    with follower.journal:
        follower.catch_up()
        room = _DETAIL_BYTES // max(1, len(follower.stories))
        problems = {name: _packed(follower, story, room) for name, story in follower.stories.items()}
        empty = {"": {"updates": follower.updates("", 0), "tables": [], "attempts": {}}}
        page = _page({"name": folder.path.name, "problems": problems or empty})
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}.") from None


def _packed(follower: Follower, story: Story, room: int) -> Json:
    """Attempts in full for as long as there is room: the portfolio first, then from the latest back."""
    search, attempts = story.search, {}
    wanted = [it.id for it in search.best_per_category(search.attempts)] + list(reversed(story.finished_at))
    for name in dict.fromkeys(wanted):
        attempts[name] = detail(follower, story, name)
        if (room := room - len(json.dumps(attempts[name]))) < 0:
            break
    stops = sorted({len(search.attempts) * stop // _SLIDER_STOPS for stop in range(_SLIDER_STOPS + 1)})
    return {
        "updates": follower.updates(search.problem, 0),
        "tables": [tables(follower.state, story, at) for at in stops],
        "attempts": attempts,
    }


def _page(answers: Json) -> str:
    """Every file goes in as a data URL, and an import map lets the modules find each other there."""
    modules = {
        path.name: _data_url(re.sub(r'from "[./\w]*/(\w+\.js)"', r'from "\1"', path.read_text("utf-8")), "javascript")
        for path in sorted(_STATIC.rglob("*.js"))
        if "vendor" not in path.parts[len(_STATIC.parts) :]
    }

    def inline(match: re.Match[str]) -> str:
        kind = "css" if match[2].endswith(".css") else "javascript"
        return f'{match[1]}="{modules.get(match[2]) or _data_url((_STATIC / match[2]).read_text("utf-8"), kind)}"'

    nonce = secrets.token_hex(16)
    policy = f"default-src 'none'; script-src data: 'nonce-{nonce}'; style-src data:; img-src data:"
    # With no "<" in it, no text of a model's can end the script element.
    packed = json.dumps(answers, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<script type="importmap" nonce="{nonce}">{json.dumps({"imports": modules})}</script>\n'
        f'<script type="application/json" id="packed">{packed}</script>\n'
    )
    page = re.sub(r'\b(src|href)="([\w./]+\.(?:js|css))"', inline, (_STATIC / "index.html").read_text("utf-8"))
    return page.replace("<title>", f"{head}<title>", 1)


def _data_url(text: str, kind: str) -> str:
    return f"data:text/{kind};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
