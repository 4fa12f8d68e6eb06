"""The `onnx-explorer` command."""

import dataclasses
import json
import math
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

import onnx_explorer as ox
from onnx_explorer import lab as jupyter
from onnx_explorer.findings import has_errors
from onnx_explorer.formats import hub
from onnx_explorer.formats.paths import absolute
from onnx_explorer.model.dimensions import Shapes

if TYPE_CHECKING:
    from onnx_explorer.analysis.diff.change import Change

# Exit codes.
_ALL_IS_WELL = 0
_FAULTS = 1
_MISUSE = 2

_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # all but the newline
_SIZES = re.compile(r"\[?\d{1,18}([x,] ?\d{1,18})*,?\]?")  # such as 1, 1x3x8 or [1, 3, 8]
_PASS_ON = {"ignore_unknown_options": True}

_folder = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="onnx-explorer-notebooks",
    show_default=True,
    help="Where your notebooks are kept.",
)
_jupyter_options = click.argument("jupyter_options", nargs=-1, type=click.UNPROCESSED)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for other programs.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="onnx-explorer")
def commands() -> None:
    """Explore, debug and learn ONNX models.

    A MODEL is a file (.onnx, .ort, .onnxtxt, .textproto or .json) or hf://owner/repo/path.onnx.
    The exit code is 0 when all is well or there are only warnings, 1 for errors or differences, and 2 for misuse.
    """


def _print(result: object, fields: dict[str, object], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(fields, indent=2, allow_nan=False))
    else:
        # A model's names may hold control characters, which a terminal would act on.
        click.echo(_CONTROL_CHARACTER.sub(lambda match: repr(match[0]).strip("'"), repr(result)))


@commands.command(context_settings=_PASS_ON)
@_folder
@_jupyter_options
def lab(folder: Path, jupyter_options: tuple[str, ...]) -> None:
    """Open JupyterLab on the tour and the course.

    Notebooks that the folder lacks are copied into it; your edits are never overwritten.
    Other options, such as --no-browser or --port=8890, go to JupyterLab.
    """
    folder = absolute(folder)
    jupyter.copy_notebooks(folder)
    sys.exit(jupyter.open_lab(folder / jupyter.TOUR, jupyter_options))


@commands.command(context_settings=_PASS_ON)
@click.argument("model")
@_folder
@_jupyter_options
def view(model: str, folder: Path, jupyter_options: tuple[str, ...]) -> None:
    """Open JupyterLab on a notebook that shows MODEL in the explorer.

    Other options, such as --no-browser or --port=8890, go to JupyterLab.
    """
    path = ox.load(model).source.path
    source = model if hub.is_address(model) else str(path)
    notebook = jupyter.write_viewer(source, absolute(folder))
    sys.exit(jupyter.open_lab(notebook, jupyter_options, run=jupyter.viewer_code(source)))


def _shapes(_context: object, _option: object, given: tuple[str, ...]) -> Shapes:
    shapes: dict[str, int | list[int]] = {}
    for each in given:
        name, _, sizes = each.rpartition("=")
        if not name or not _SIZES.fullmatch(sizes):
            raise click.BadParameter(f"{each!r} is not like batch=1 or image=1x3x224x224.")
        if sizes.isdecimal():
            shapes[name] = int(sizes)
        else:
            shapes[name] = [int(size) for size in re.findall(r"\d+", sizes)]
    return shapes


@commands.command()
@click.argument("model")
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    callback=_shapes,
    metavar="NAME=SIZES",
    help="A dimension's size (batch=1) or an input's shape (image=1x3x224x224). Repeatable.",
)
@_json
def summary(model: str, shapes: Shapes, as_json: bool) -> None:
    """Print MODEL's inputs, outputs, parameters and multiply-accumulates."""
    found = ox.summary(model, shapes)
    fields = {
        "parameters": found.parameters,
        "bytes": found.bytes,
        "macs": found.macs,
        "assumed": found.assumed,
        "uncounted": found.uncounted,
        "inputs": {value.name: value.type for value in found.model.inputs},
        "outputs": {value.name: value.type for value in found.model.outputs},
        "operators": {name: cost._asdict() for name, cost in found.operators.items()},
        "groups": {name: cost._asdict() for name, cost in found.groups.items()},
        "opsets": found.model.opsets,
    }
    _print(found, fields, as_json)


@commands.command()
@click.argument("model")
@_json
def check(model: str, as_json: bool) -> None:
    """List every fault of MODEL. Exits 1 if any is an error."""
    report = ox.check(model)
    keys = (*ox.Finding.INTERFACE, "module")
    findings = [{key: getattr(each, key) for key in keys} for each in report.findings]
    _print(report, {"valid": report.valid, "loads": report.loads, "findings": findings}, as_json)
    sys.exit(_FAULTS if has_errors(report.findings) else _ALL_IS_WELL)


@commands.command()
@click.argument("a")
@click.argument("b")
@_json
def diff(a: str, b: str, as_json: bool) -> None:
    """List what model B adds to, removes from or changes in model A. Exits 1 if they differ."""
    found = ox.diff(a, b)
    changes = [_change_fields(each) for each in found.changes]
    _print(found, {"same": found.same, "changes": changes, "renamed": found.renamed}, as_json)
    sys.exit(_ALL_IS_WELL if found.same else _FAULTS)


def _change_fields(change: "Change") -> dict[str, object]:
    fields = dataclasses.asdict(change)
    if change.amount is not None and not math.isfinite(change.amount):
        fields["amount"] = None  # JSON has no infinity.
    return fields


@commands.command()
@click.argument("model")
@click.argument("page", required=False)
@click.option("-o", "--output", help="The same as PAGE.")
@click.option(
    "--previews/--no-previews",
    default=True,
    help="Whether it holds statistics and first values of the weights.",
)
def export(model: str, page: str | None, output: str | None, previews: bool) -> None:
    """Write MODEL as one interactive HTML file, PAGE (default: the model's name, here)."""
    path = output or page or f"{Path(model).stem}.html"
    ox.export(model, path, previews=previews)
    click.echo(f"Wrote {path}, {'with' if previews else 'without'} previews of the weights.")


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        commands(prog_name="onnx-explorer")
    except ox.Error as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(_MISUSE)
