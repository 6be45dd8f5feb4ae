"""The `solitaire` command. Results go to stdout; progress and messages go to stderr."""

import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from solitaire_env import __version__
from solitaire_env.engine.checks import InputError, MissingExtraError

from ..signals import exiting_on, stop_signals
from ..terminal import COMMAND, printable
from .analyse import analyse
from .compare import compare
from .evaluate import evaluate, solve
from .export import export
from .options import with_flags
from .play import play
from .puzzles import puzzles, rescore
from .replay import replay
from .tracebacks import passed_through_user_code
from .train import train

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (train, evaluate, solve, compare, analyse, replay, play, export, puzzles, rescore):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Train, evaluate and analyse agents for Titan, Imperial Guards and related solitaire games."""
    if version or context.invoked_subcommand is None:
        print(f"solitaire-env {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command. A usage or input error prints one line and exits with status 2."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # Escape characters that the terminal cannot encode.
    command = COMMAND.set(["solitaire", *(sys.argv[1:] if arguments is None else arguments)])
    try:
        with exiting_on(stop_signals()):
            status = app(arguments, prog_name="solitaire", standalone_mode=False)
        sys.exit(status or 0)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except OSError as error:
        if passed_through_user_code(error):
            raise
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (InputError, MissingExtraError, MemoryError) as error:
        _fail(str(error) or "out of memory")
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer exports no base class for its usage errors.
            raise
        _fail(error.format_message())
    finally:
        COMMAND.reset(command)


def _fail(message: str) -> NoReturn:
    print("solitaire: error:", *map(printable, with_flags(message).split()), file=sys.stderr)
    sys.exit(2)
