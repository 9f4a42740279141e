"""The commands. Each imports what it needs when it runs, so that `--help` and `status` stay quick."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from unrut.cli import output
from unrut.core.errors import ConfigError, UnrutError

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
Json = Annotated[bool, typer.Option("--json", help="Write JSON, and nothing else, to stdout.")]


@app.command()
def demo(
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV file with two columns, x and y.")] = None,
    out: Out = None,
    settings: Set = None,
) -> None:
    """Have a small local model find a formula for measured data. It needs no key."""
    from unrut.cli.demo import run_demo
    from unrut.core.config_file import parse_overrides

    raise typer.Exit(run_demo(data, out, parse_overrides(settings or [])))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    template: Annotated[
        str | None, typer.Option(metavar="NAME", help="code (the default), tests, judge or agent.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="PATH", help="An OpenEvolve or ShinkaEvolve task's folder, or a config in it."),
    ] = None,
) -> None:
    """Write a working task to edit, or adopt one that was written for another tool."""
    from unrut.dashboard.words import inert
    from unrut.starting.folder import from_peer, from_template

    if template and source:
        raise ConfigError("Give one of --template and --from.")
    if source:
        print(*map(inert, from_peer(folder, source)), sep="\n")
    else:
        from_template(folder, template or "code")
    config = shlex.quote(str(folder / "run.yaml"))
    print(f"Choose the model in {config}, then:\n  unrut check {config}\n  unrut run {config} --watch")


@app.command()
def check(config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")], settings: Set = None) -> None:
    """Try a task's evaluator and models once, and show its deal of intents and its likely cost."""
    from unrut.cli.check import run_check
    from unrut.core.config_file import parse_overrides

    raise typer.Exit(run_check(config, parse_overrides(settings or [])))


@app.command()
def run(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")],
    out: Out = None,
    settings: Set = None,
    address: Address = None,
    with_dashboard: Annotated[bool, typer.Option("--watch", help="Serve the dashboard meanwhile.")] = False,
) -> None:
    """Run a cohort until its budget is spent or its target is reached."""
    from unrut import api
    from unrut.archive.folder import RunFolder
    from unrut.core.config_file import parse_overrides

    overrides = parse_overrides(settings or [])
    with ExitStack() as stack:
        if with_dashboard:
            from unrut.cli.watch import watching

            out = out.expanduser() if out else RunFolder.fresh("run").path
            stack.enter_context(watching(out))
        result = api.run(config, out=out, overrides=overrides, address=address)
        output.print_summary(result)
    raise typer.Exit(output.exit_code(result))


@app.command()
def submit(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")],
    address: Annotated[str, typer.Option(metavar="URL", help="Ray's Jobs API, as http://HOST:8265.")],
    out: Out = None,
    settings: Set = None,
) -> None:
    """Run it as a Ray job, with a copy of the run kept here. Ctrl-C leaves the job running."""
    if not address.startswith(("http://", "https://")):
        raise ConfigError(f"{address} is no address of Ray's Jobs API, which looks like http://HOST:8265.")
    run(config, out, settings, address)


@app.command()
def resume(run: Run, settings: Set = None, address: Address = None) -> None:
    """Go on with a run after any stop, or extend a finished one's budget."""
    from unrut import api
    from unrut.core.config_file import parse_overrides

    result = api.resume(run, overrides=parse_overrides(settings or []), address=address)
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
    from unrut.core.config_file import parse_overrides
    from unrut.orchestrator.steering import send

    if (restart and stop) or not (settings or restart or stop):
        raise ConfigError("Give --set KEY=VALUE, or one of --restart and --stop, or both a change and one of those.")
    with output.opened(run, insist=True) as folder:
        send(folder, parse_overrides(settings or []), "restart" if restart else "stop" if stop else None)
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
def watch(
    path: Annotated[Path, typer.Argument(metavar="RUN_OR_FOLDER", help="A run, or a folder of runs.")],
    port: Annotated[int | None, typer.Option(metavar="N", help="By default 8765, or any that is free.")] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="From another, all needs the token.")] = "127.0.0.1",
) -> None:
    """Serve the dashboard for live, crashed and finished runs."""
    from unrut.cli import watch

    watch.watch(path, host, port)


@app.command()
def report(run: Run, to: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html")]) -> None:
    """Write the dashboard as one file that opens offline."""
    from unrut.dashboard.report import write_report

    with output.opened(run) as folder:
        write_report(folder, to)
    print(f"The report is in {to}")


@app.command()
def export(
    run: Run,
    as_json: Json = False,
    to: Annotated[Path | None, typer.Option(metavar="DIR", help="Write readable folders and a CSV file.")] = None,
) -> None:
    """Write every attempt, reading and decision of a run, by default as JSON."""
    if to and as_json:
        raise ConfigError("Give one of --json and --to.")
    if to:
        from unrut.archive.readable import export_to

        with output.opened(run) as folder:
            export_to(folder, to)
        print(f"The run is in {to}")
        return
    output.print_json(output.open_result(run))


@app.command()
def measure(
    source: Annotated[Path, typer.Argument(metavar="FILE_OR_DIR", help='A folder, or JSON Lines with a "text" each.')],
    kind: Annotated[Literal["code", "text"] | None, typer.Option(help="By default told from the items.")] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="The task that the outputs answer.")] = None,
    picture: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Also draw a map of the clusters.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Replace a setting, as in instrument.cut=0.6."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Find how many approaches any outputs take, with the instrument that a run uses."""
    from unrut import api
    from unrut.cli.measure import check_picture, present
    from unrut.core.config_file import parse_overrides

    check_picture(picture)
    measurement = api.measure(source, kind=kind, prompt=prompt, overrides=parse_overrides(settings or []))
    present(measurement, picture, as_json=as_json)


@app.command()
def compare(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="One YAML file for each task.")],
    strategies: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="Of independent, hinted, reflexion, parallel, intents, periodic and unrut (by default all), or YAML "
            "files of settings. Each is compared with the last.",
            show_default=False,
        ),
    ] = "",
    seeds: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Runs of each strategy on each task.")] = 5,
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
    from unrut.core.config_file import parse_overrides
    from unrut.study.design import Design
    from unrut.study.strategy import strategies_from

    chosen = strategies_from([name.strip() for name in strategies.split(",") if name.strip()], sweep or [])
    design = Design.read(configs, chosen, seeds, parse_overrides(settings or []))
    raise typer.Exit(run_compare(design, out, address=address, parallel=parallel, dry_run=dry_run, as_json=as_json))


def main() -> None:
    try:
        app(prog_name="unrut")
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except UnrutError as error:
        output.print_error(error)
        raise SystemExit(2 if isinstance(error, ConfigError) else 1) from None
