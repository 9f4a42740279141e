"""Scores a formula by its error on points that its parameters were not fitted to."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

# In a task's folder these are plain files that lie side by side.
if TYPE_CHECKING:
    from unrut.demo.task.fitting import fit, held_out
    from unrut.demo.task.formula import FormulaError, parse
    from unrut.demo.task.points import read_points
else:
    from fitting import fit, held_out
    from formula import FormulaError, parse
    from points import read_points


def evaluate(path: str) -> dict[str, float | str]:
    """`score` is the root-mean-square error in the unit of y. `fitted_a` is the parameter a, fitted to all points."""
    try:
        formula = parse(Path(path).read_text(encoding="utf-8"))
    except FormulaError as error:
        return {"error": str(error)}
    x_axis, y_axis = read_points(Path(__file__).parent)
    x, y, size = x_axis.scaled, y_axis.scaled, len(formula.parameters)
    if size > len(x) // 2:
        return {"error": f"Use at most {len(x) // 2} parameters, since there are only {len(x)} points."}

    values = fit(formula, size, x, y)
    misses = formula(x, values) - y
    if not np.all(np.abs(misses) < 1e50):
        return {"error": f"The formula is undefined or huge at x = {x[np.argmin(np.abs(misses) < 1e50)]:.3g}."}
    unseen = held_out(formula, size, x, y) - y
    if not np.all(np.abs(unseen) < 1e50):
        return {"error": "The formula is undefined or huge at points that it was not fitted to."}

    seen_error, unseen_error = (float(np.sqrt(np.mean(np.square(errors)))) for errors in (misses, unseen))
    worst = np.argmax(np.abs(misses))
    if unseen_error > 3 * seen_error and unseen_error > 1e-6:
        advice = "It overfits: try a simpler form."
    else:
        advice = f"It is too {'high' if misses[worst] > 0 else 'low'} near x = {x[worst]:.2g}."
    return {
        "score": unseen_error * y_axis.unit,
        "feedback": f"Its error is {unseen_error / np.ptp(y):.2%} of the range of y. {advice}",
        "fit_error": seen_error * y_axis.unit,
        **{f"fitted_{name}": float(value) for name, value in zip(formula.parameters, values, strict=True)},
    }
