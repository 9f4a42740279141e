"""The dashboard as one file that opens offline: the same page, with its answers packed in."""

import base64
import json
import re
import secrets
import time
from pathlib import Path

from unrut.archive.files import writing
from unrut.archive.folder import RunFolder
from unrut.core.errors import ConfigError
from unrut.views.dashboard.detail import detail
from unrut.views.dashboard.following import Follower
from unrut.views.dashboard.history import History, Json
from unrut.views.dashboard.moment import Moment, about
from unrut.views.dashboard.parts import OF_A_MOMENT, OF_THE_PRESENT, parts_of
from unrut.views.dashboard.tables import ancestry

STATIC = Path(__file__).with_name("static")
_IMPORT_MAP = re.compile(r'<script type="importmap">(.*?)</script>', re.S)
_DETAIL_BYTES = 40_000_000
_MOST_STOPS = 300
_MOST_ATTEMPTS_READ = 400_000
"""Over all of the slider's stops, since each takes a look at every attempt before it."""


def write_report(folder: RunFolder, path: Path) -> None:
    if path.resolve() == folder.journal.resolve():
        raise ConfigError(f"{path} is the run's journal. Choose another file.")
    follower = Follower(folder)
    with follower.journal:
        follower.catch_up()
        problems = [_packed(follower, name) for name in dict.fromkeys(["", *follower.histories])]
        page = _page({"name": folder.path.name, "written": time.time(), "problems": problems})
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")


def import_map() -> str:
    """The page's, which gives its libraries their names."""
    (text,) = _IMPORT_MAP.findall((STATIC / "index.html").read_text("utf-8"))
    return str(text)


def _packed(follower: Follower, problem: str) -> Json:
    now = Moment.of(follower, problem, None)
    made, shares = len(now.search.attempts) if now.history else 0, len(follower.histories) or 1
    steps = max(1, min(made, _MOST_STOPS, _MOST_ATTEMPTS_READ // max(1, follower.state.finished)))
    past = [Moment.of(follower, problem, made * step // steps) for step in range(steps if made else 0)]
    # Those of a suite's problems would only repeat the suite's own.
    present = parts_of(now, OF_THE_PRESENT.keys() - ({"about", "tuning"} if problem else set()))
    return {
        "problem": problem,
        "present": present | ({"about": about(now) | {"problems": None}} if problem else {}),
        "moments": [parts_of(moment, OF_A_MOMENT) for moment in (*past, now)],
        "attempts": _details(now, now.history, _DETAIL_BYTES // shares) if now.history else [],
    }


def _details(now: Moment, history: History, room: int) -> list[Json]:
    """For as long as there is room: the winner's ancestry and the portfolio first, then from the latest back."""
    details = []
    wanted = [*(step["id"] for step in ancestry(now)[::-1]), *(it.id for it in now.portfolio)]
    for name in dict.fromkeys([*wanted, *reversed(history.finished_at)]):
        details.append(detail(now.follower, history, name))
        if (room := room - len(json.dumps(details[-1]))) < 0:
            break
    return details


def _page(answers: Json) -> str:
    """Every file goes in as a data URL, and an import map lets the modules find each other there."""
    own = (path for path in sorted(STATIC.rglob("*.js")) if "vendor" not in path.parts[len(STATIC.parts) :])
    sources = {path.name: re.sub(r'from "[./\w]*/(\w+\.js)"', r'from "\1"', path.read_text("utf-8")) for path in own}
    sources |= {name: (STATIC / path).read_text("utf-8") for name, path in json.loads(import_map())["imports"].items()}
    modules = {name: _data_url(source, "javascript") for name, source in sources.items()}

    def inline(match: re.Match[str]) -> str:
        kind = "css" if match[2].endswith(".css") else "javascript"
        return f'{match[1]}="{modules.get(match[2]) or _data_url((STATIC / match[2]).read_text("utf-8"), kind)}"'

    nonce = secrets.token_hex(16)
    policy = f"default-src 'none'; script-src data: 'nonce-{nonce}'; style-src data:; img-src data:"
    # With no "<" in it, no text of a model's can end the script element.
    packed = json.dumps(answers, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    head = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<script type="importmap" nonce="{nonce}">{json.dumps({"imports": modules})}</script>\n'
        f'<script type="application/json" id="packed">{packed}</script>\n'
    )
    page = _IMPORT_MAP.sub("", (STATIC / "index.html").read_text("utf-8"))
    page = re.sub(r'\b(src|href)="([\w./]+\.(?:js|css))"', inline, page)
    return page.replace("<title>", f"{head}<title>", 1)


def _data_url(text: str, kind: str) -> str:
    return f"data:text/{kind};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
