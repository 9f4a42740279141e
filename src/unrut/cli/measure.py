"""`unrut measure`: a table, or JSON, and a picture if one is asked for."""

import sys
from pathlib import Path

from unrut.cli import output
from unrut.core.errors import ConfigError
from unrut.dashboard.words import inert
from unrut.measuring.measurement import Measurement
from unrut.measuring.picture import draw
from unrut.measuring.view import report


def check_picture(picture: Path | None) -> None:
    """Before the work is done, and before a slip of the shell can overwrite one of the outputs."""
    if picture and picture.suffix.lower() != ".png":
        raise ConfigError(f"--picture {picture}: the name must end in .png.")


def present(measurement: Measurement, picture: Path | None, *, as_json: bool) -> None:
    if as_json:
        for note in measurement.notes:
            print(inert(note), file=sys.stderr)
        output.print_json(measurement)
    else:
        output.show(report(measurement))
    if picture:
        draw(measurement, picture.expanduser())
        print(inert(f"The picture: {picture}"), file=sys.stderr)
