"""How an adopted task will behave differently here, by its evaluator's source and the settings that were left."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress

from unrut.evaluation.references import uses_of
from unrut.scaffold.adopting.adoption import Adoption

_STOOD_IN_FOR = {"openevolve", "openevolve.evaluation_result", "shinka", "shinka.core", "shinka.core.wrap_eval"}
_WITHOUT_A_SCORE = {
    "openevolve": "The score is then the mean of all its numbers, so an invalid answer with a long run time can win.",
    "shinka": "Without one, no attempt gets a score.",
}


def advice(adoption: Adoption, files: Mapping[str, bytes]) -> Iterator[str]:
    nodes = list(_nodes(adoption, files))
    words = {it.value for it in nodes if isinstance(it, ast.Constant)} | {getattr(it, "arg", None) for it in nodes}
    if "combined_score" not in words:
        yield (
            f"Warning: {adoption.evaluator} seems to return no combined_score. {_WITHOUT_A_SCORE[adoption.tool]} "
            "Make it return one, which is higher for a better answer."
        )
    if variables := sorted(set(filter(None, map(_variable, nodes))) - {"PATH", "HOME"}):
        yield f"The evaluator reads {', '.join(variables)}. It sees only the variables listed under evaluator.env."
    modules = {it.module for it in nodes if isinstance(it, ast.ImportFrom) and it.module}
    modules |= {alias.name for it in nodes if isinstance(it, ast.Import) for alias in it.names}
    if lacking := sorted(it for it in modules - _STOOD_IN_FOR if it.partition(".")[0] == adoption.tool):
        yield f"Warning: the evaluator imports {', '.join(lacking)}, which the adapter lacks. Replace that import."
    if "requirements.txt" in files:
        yield "If the packages in requirements.txt are not installed, list them under evaluator.requirements."
    for theirs in adoption.settings:
        if theirs.path and theirs.left:
            yield f"These settings of {theirs.path.name} were not carried over: {', '.join(theirs.left)}."


def _nodes(adoption: Adoption, files: Mapping[str, bytes]) -> Iterator[ast.AST]:
    """Of the evaluator and the modules that it uses. One that does not parse fails in `check`."""
    code = {name: data for name, data in files.items() if name.endswith(".py") and name != adoption.program}
    for name in uses_of([adoption.evaluator], code).named:
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code[name])
            yield from ast.walk(tree)


def _variable(node: ast.AST) -> str | None:
    match node:
        case (
            ast.Call(func=reader, args=[ast.Constant(value=str(name)), *_])
            | ast.Subscript(value=reader, slice=ast.Constant(value=str(name)), ctx=ast.Load())
        ) if ast.unparse(reader).endswith(("environ", "environ.get", "getenv")):
            return name
    return None
