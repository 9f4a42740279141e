"""`unrut demo`: write the demo's task into the run's folder, run it like any other, and draw what it found."""

import shlex
from pathlib import Path
from typing import Any

from unrut import api, demo
from unrut.archive.folder import RunFolder
from unrut.cli import output
from unrut.core.errors import ConfigError


def run_demo(data: Path | None, out: Path | None, overrides: dict[str, Any]) -> int:
    folder = RunFolder.fresh("demo") if out is None else RunFolder(out.expanduser().absolute())
    task = folder.path / "task"
    if folder.journal.exists() or (task.exists() and not (task / "data.csv").exists()):
        raise ConfigError(f"{folder.path} is in use. Choose another folder with --out.")
    config = demo.prepare(task, data, overrides.get("model.name"))
    result = api.run(config, out=folder.path, overrides=overrides)
    output.print_summary(result)
    curves = [
        demo.Curve(it.category or it.id, it.artifact, it.score, it.metrics)
        for it in result.portfolio
        if isinstance(it.artifact, str) and it.score is not None
    ]
    if curves:
        picture = folder.path / "curves.png"
        demo.draw(task, curves, picture)
        print(f"The curves over the data: {picture}")
    print(f"To explore the run: unrut watch {shlex.quote(str(folder.path))}")
    print(f"The task, to edit and run again: {config}")
    return output.exit_code(result)
