"""The `shiftcal` command. Each subcommand imports what it needs, so that --help is quick."""

import sys

import typer

from shiftcal.cli import audits, library, studies
from shiftcal.errors import InputError

app = typer.Typer(
    help="Confidence calibration under domain shift.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    studies.run,
    audits.audit,
    audits.trace,
    studies.init,
    studies.prune,
    library.methods,
    library.calibrate,
    library.apply,
    library.evaluate,
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    cut = arguments.index("--") if "--" in arguments and arguments[0] == "run" else len(arguments)
    try:
        app(arguments[:cut], obj=arguments[cut + 1 :], prog_name="shiftcal")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
