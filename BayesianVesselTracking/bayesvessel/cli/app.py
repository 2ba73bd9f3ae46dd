"""The commands, and how a run ends."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from ..errors import InputError
from ..version import __version__
from .arguments import with_points_joined
from .arteries import arteries
from .batch import batch
from .demo import demo
from .forest import forest
from .settings import settings
from .terminal import fail, say
from .track import track

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, which can name a patient
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, arteries, track, forest, batch, settings):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"bayesvessel {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Named arteries, centerlines, reformats and stenosis grades. Research software, not a medical device."""


@contextmanager
def _ending_in_order() -> Iterator[None]:
    """A job's time limit or a closed terminal ends the run as Ctrl+C does, so that unfinished files are removed."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # `nohup` ignores one
    for number in fatal:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0, with 1 if rows of a cohort failed, or with 2 for input that the user can mend."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a name that the terminal cannot show must not end the run
    gc.set_threshold(50_000)  # by default, the collector walks the large libraries again and again as they load
    atexit.register(gc.freeze)  # and once more on the way out
    try:
        with _ending_in_order():
            app(with_points_joined(sys.argv[1:] if arguments is None else arguments), prog_name="bayesvessel")
    except InputError as error:
        fail(str(error))
        sys.exit(2)
