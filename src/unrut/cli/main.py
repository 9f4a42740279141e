"""The commands. Each imports what it needs when it runs, so that `--help` and `status` stay quick."""

import shlex
import signal
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from unrut.cli import output
from unrut.core.errors import ConfigError, UnrutError
from unrut.core.machine import refuse_windows, stopping_signals
from unrut.core.streams import command_streams

app = typer.Typer(
    help="Run a cohort of language-model agents, measure whether they try different things, and break the rut.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
Out = Annotated[Path | None, typer.Option(metavar="RUN", help="The run's folder. By default a new one under ./runs.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace a setting, as in cohort.size=16. The value is YAML."),
]
Address = Annotated[
    str | None, typer.Option(metavar="RAY", help="A Ray cluster: HOST:PORT, auto, or the Jobs API's URL.")
]
From = Annotated[Path | None, typer.Option("--from", metavar="RUN", help="Start from the best work of an earlier run.")]
ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")]
Json = Annotated[bool, typer.Option("--json", help="Write JSON, and nothing else, to stdout.")]


@app.command()
def demo(
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV file with two columns, x and y.")] = None,
    out: Out = None,
    settings: Set = None,
) -> None:
    """Have a small local model find a formula for measured data. It needs no key."""
    from unrut import api
    from unrut.archive.folder import RunFolder
    from unrut.demo.folder import prepare
    from unrut.demo.picture import draw

    overrides = _overrides(settings)
    folder = RunFolder.for_output(out, "demo")
    task = folder.path / "task"
    if folder.journal.exists() or (task.exists() and not (task / "data.csv").exists()):
        raise ConfigError(f"{folder.path} is in use. Choose another folder with --out.")
    config = prepare(task, data, overrides.get("model.name"))
    result = api.run(config, out=folder.path, overrides=overrides)
    output.print_summary(result)
    if formulas := [it for it in result.portfolio if isinstance(it.artifact, str)]:
        picture = folder.path / "curves.png"
        draw(task, formulas, result.colors, picture)
        print(f"The curves over the data: {picture}")
    print(f"To explore the run: unrut watch {shlex.quote(str(folder.path))}")
    print(f"The task, to edit and run again: {config}")
    raise typer.Exit(output.exit_code(result))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    template: Annotated[
        str | None, typer.Option(metavar="NAME", help="code (the default), tests, judge, agent, prompt or repo.")
    ] = None,
    sources: Annotated[
        list[Path] | None,
        typer.Option(
            "--from",
            metavar="PATH",
            help="An OpenEvolve or ShinkaEvolve task's folder, or a config in it. Repeat it to choose other files.",
        ),
    ] = None,
) -> None:
    """Write a working task to edit, or adopt one that was written for another tool."""
    from unrut.scaffold.init import adopt, from_template
    from unrut.views.words import inert

    if template and sources:
        raise ConfigError("Give one of --template and --from.")
    if sources:
        print(*map(inert, adopt(folder, *sources)), sep="\n")
    else:
        from_template(folder, template or "code")
    config = shlex.quote(str(folder / "run.yaml"))
    print(f"Choose the model in {config}, then:\n  unrut check {config}\n  unrut run {config} --watch")


@app.command()
def check(config: ConfigFile, settings: Set = None) -> None:
    """Try a task's evaluator and models once, and show its deal of intents and its likely cost."""
    import asyncio

    from unrut.core.config.loading import load_config, load_keys
    from unrut.orchestrator.spec import RunSpec
    from unrut.scaffold.check import check

    overrides = _overrides(settings)
    load_keys(config.parent)
    spec = RunSpec.read(load_config(config, overrides), None)
    raise typer.Exit(asyncio.run(output.print_findings(check(spec))))


@app.command()
def run(
    config: ConfigFile,
    out: Out = None,
    settings: Set = None,
    address: Address = None,
    with_dashboard: Annotated[bool, typer.Option("--watch", help="Serve the dashboard meanwhile.")] = False,
    start_from: From = None,
) -> None:
    """Run a cohort until its budget is spent or its target is reached."""
    from unrut import api
    from unrut.archive.folder import RunFolder

    overrides = _overrides(settings)
    with ExitStack() as stack:
        if with_dashboard:
            from unrut.views.dashboard.server import serving

            out = RunFolder.for_output(out, "run").path
            print(f"The dashboard is at {stack.enter_context(serving(out))}", file=sys.stderr)
        result = api.run(config, out=out, overrides=overrides, address=address, start_from=start_from)
        output.print_summary(result)
        if with_dashboard and sys.stdin.isatty():  # Someone at a terminal may still be looking at it.
            _until_stopped()
    raise typer.Exit(output.exit_code(result))


@app.command()
def submit(
    config: ConfigFile,
    address: Annotated[str, typer.Option(metavar="URL", help="Ray's Jobs API, as http://HOST:8265.")],
    out: Out = None,
    settings: Set = None,
    start_from: From = None,
) -> None:
    """Run it as a Ray job, with a copy of the run kept here. Ctrl-C leaves the job running."""
    if not address.startswith(("http://", "https://")):
        raise ConfigError(f"{address} is no address of Ray's Jobs API, which looks like http://HOST:8265.")
    run(config, out, settings, address, start_from=start_from)


@app.command()
def resume(
    run: Run,
    settings: Set = None,
    address: Address = None,
    rescore: Annotated[
        bool, typer.Option("--rescore", help="First score all artifacts anew, with an evaluator that has changed.")
    ] = False,
) -> None:
    """Go on with a run after any stop, or extend a finished one's budget."""
    from unrut import api

    result = api.resume(run, overrides=_overrides(settings), address=address, rescore=rescore)
    output.print_summary(result)
    raise typer.Exit(output.exit_code(result))


@app.command()
def steer(
    run: Run,
    settings: Set = None,
    restart: Annotated[bool, typer.Option("--restart", help="Archive the epoch and start afresh.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="End the run once the calls in flight are in.")] = False,
) -> None:
    """Change a live run's intents, thresholds or budget, or restart or stop it."""
    from unrut.orchestrator.steering import send

    if (restart and stop) or not (settings or restart or stop):
        raise ConfigError("Give --set KEY=VALUE, or one of --restart and --stop, or both a change and one of those.")
    with output.opened(run, insist=True) as folder:
        send(folder, _overrides(settings), "restart" if restart else "stop" if stop else None)
    print("The run has taken the command.")


@app.command()
def status(run: Run, as_json: Json = False) -> None:
    """Say how a live, crashed or finished run stands."""
    result = output.open_result(run)
    if as_json:
        output.print_json(result, exclude={"attempts", "readings"})
    else:
        output.print_summary(result)


@app.command()
def intents(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The folders of one or more runs.")],
    as_json: Json = False,
) -> None:
    """Say which intents to keep and which to drop, and print the YAML for the next run."""
    from unrut.cli.intents import print_advice

    print_advice(runs, as_json=as_json)


@app.command()
def watch(
    path: Annotated[Path, typer.Argument(metavar="RUN_OR_FOLDER", help="A run, or a folder of runs.")],
    port: Annotated[int | None, typer.Option(metavar="N", help="By default 8765, or any that is free.")] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="From another, all needs the token.")] = "127.0.0.1",
) -> None:
    """Serve the dashboard for live, crashed and finished runs."""
    from unrut.archive.folder import RunFolder
    from unrut.cluster.mirror import mirrored
    from unrut.views.dashboard.server import serving

    if not path.is_dir():
        raise ConfigError(f"{path} is neither a run nor a folder of runs.")
    with mirrored(RunFolder(path.absolute())), serving(path, host=host, port=port) as address:
        print(f"The dashboard is at {address}", flush=True)
        _until_stopped()


@app.command()
def report(run: Run, to: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html")]) -> None:
    """Write the dashboard as one file that opens offline."""
    from unrut.views.dashboard.report import write_report

    with output.opened(run) as folder:
        write_report(folder, to)
    print(f"The report is in {to}")


@app.command()
def export(
    run: Run,
    as_json: Json = False,
    to: Annotated[Path | None, typer.Option(metavar="DIR", help="Write readable folders and a CSV file.")] = None,
    patch: Annotated[
        bool, typer.Option("--patch", help="With task.repo: print the best change, for git apply.")
    ] = False,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="With task.repo: commit the best change on a new branch.")
    ] = None,
    attempt: Annotated[
        str | None, typer.Option(metavar="ID", help="For --patch and --branch: another attempt than the best.")
    ] = None,
) -> None:
    """Write every attempt, reading and decision of a run, by default as JSON, or its best change."""
    if sum((as_json, to is not None, patch, branch is not None)) > 1:
        raise ConfigError("Give one of --json, --to, --patch and --branch.")
    if patch or branch is not None:
        from unrut.cli.export import export_change

        export_change(run, attempt, branch)
    elif attempt is not None:
        raise ConfigError("--attempt belongs to --patch or --branch.")
    elif to:
        from unrut.archive.export import export_to

        with output.opened(run) as folder:
            export_to(folder, to)
        print(f"The run is in {to}")
    else:
        output.print_json(output.open_result(run))


@app.command()
def measure(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="FILE_OR_DIR",
            help='An OpenEvolve or ShinkaEvolve run, a folder of files, or JSON Lines with a "text" each.',
        ),
    ],
    kind: Annotated[Literal["code", "text"] | None, typer.Option(help="By default told from the items.")] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="The task that the outputs answer.")] = None,
    initial: Annotated[Path | None, typer.Option(metavar="FILE", help="The task's starting program.")] = None,
    referee: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A model that places the items and names the approaches.")
    ] = None,
    usd: Annotated[
        float | None, typer.Option(metavar="N", help="The most that the referee may cost. By default 1 dollar.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the referee's likely cost, and stop.")] = False,
    picture: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Also draw the approaches.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Replace a setting, as in instrument.cut=0.6 or roles.referee.retries=2."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Find how many approaches any outputs take, or how those of another tool's run rose and fell."""
    from unrut import api
    from unrut.cli.measure import check_picture, exit_code, present, read_initial

    check_picture(picture)
    measurement = api.measure(
        source,
        kind=kind,
        prompt=prompt,
        initial=read_initial(initial),
        referee=referee,
        usd=usd,
        dry_run=dry_run,
        overrides=_overrides(settings),
    )
    if not dry_run:
        present(measurement, picture, as_json=as_json)
    elif as_json:
        output.print_json(measurement)
    raise typer.Exit(exit_code(measurement))


@app.command()
def compare(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="One YAML file for each task.")],
    strategies: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="Of independent, hinted, greedy, reflexion, parallel, intents, periodic, fixed and unrut (by default "
            "all), or YAML files of settings. Each is compared with the last.",
            show_default=False,
        ),
    ] = "",
    seeds: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Runs of each strategy on each task.")] = 5,
    equal: Annotated[
        Literal["calls", "tokens", "usd"] | None,
        typer.Option(help="The limit of the budget that every run gets in full. By default its calls."),
    ] = None,
    sweep: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Run each strategy at each of these values.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The study's folder. Give the same one again to resume.")
    ] = None,
    settings: Set = None,
    parallel: Annotated[int, typer.Option(metavar="N", min=1, max=64, help="Runs side by side.")] = 1,
    address: Annotated[str | None, typer.Option(metavar="RAY", help="A Ray cluster: HOST:PORT or auto.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the likely cost, and run nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Run strategies over seeds at an equal budget, and say which differences are clear."""
    from unrut.cli.compare import run_compare
    from unrut.study.design import Design, strategies_from

    chosen = strategies_from([name.strip() for name in strategies.split(",") if name.strip()], sweep or [], out)
    design = Design.read(configs, chosen, seeds, _overrides(settings), equal)
    raise typer.Exit(run_compare(design, out, address=address, parallel=parallel, dry_run=dry_run, as_json=as_json))


def _overrides(settings: list[str] | None) -> dict[str, Any]:
    from unrut.core.config.loading import parse_overrides

    return parse_overrides(settings or [])


def _until_stopped() -> None:
    print("Press Ctrl-C to close it.", file=sys.stderr)
    for number in stopping_signals():
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()


def main() -> None:
    with command_streams():
        try:
            refuse_windows()
            app(prog_name="unrut")
        except KeyboardInterrupt:
            raise SystemExit(130) from None
        except ModuleNotFoundError as error:
            output.print_error(UnrutError(f"{error}. This needs the whole install: `pip install .` in unrut's clone."))
            raise SystemExit(1) from None
        except UnrutError as error:
            output.print_error(error)
            raise SystemExit(2 if isinstance(error, ConfigError) else 1) from None
