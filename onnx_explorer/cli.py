"""The `onnx-explorer` command."""

import sys
from pathlib import Path

import click

from onnx_explorer import lab as jupyter
from onnx_explorer.errors import Error

_MISUSE = 2
_PASS_ON = {"ignore_unknown_options": True}


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="onnx-explorer")
def commands() -> None:
    """Explore, debug and learn ONNX models."""


@commands.command(context_settings=_PASS_ON)
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="onnx-explorer-notebooks",
    show_default=True,
    help="Where your copy of the notebooks is kept.",
)
@click.argument("jupyter_options", nargs=-1, type=click.UNPROCESSED)
def lab(folder: Path, jupyter_options: tuple[str, ...]) -> None:
    """Open JupyterLab on the tour.

    Notebooks that the folder lacks are copied into it; your edits are never overwritten.
    Other options, such as --no-browser or --port=8890, go to JupyterLab.
    """
    jupyter.copy_notebooks(folder := folder.expanduser())
    sys.exit(jupyter.open_lab(folder / jupyter.TOUR, jupyter_options))


def main() -> None:
    try:
        commands(prog_name="onnx-explorer")
    except Error as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(_MISUSE)
