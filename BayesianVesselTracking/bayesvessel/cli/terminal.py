"""What the commands print. Text is never read as markup, and cannot send the terminal control codes."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from ..progress import Progress

_results, _messages = Console(soft_wrap=True), Console(stderr=True, soft_wrap=True)


def say(text: str, style: str = "") -> None:
    # On a terminal, only the progress bar's own console can print above it.
    console = _messages if _results.is_terminal and _messages.is_terminal else _results
    console.print(Text(_printable(text), style))


def warn(text: str) -> None:
    _messages.print(Text.assemble(("Note: ", "yellow"), _printable(text)))


def fail(text: str) -> None:
    _messages.print(Text.assemble(("Error: ", "bold red"), _printable(text)))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A progress callback that draws a bar while the block runs, if a terminal is watching."""
    from rich import progress as bars

    stage_column = bars.TextColumn("{task.description}", markup=False)
    columns = (
        bars.SpinnerColumn(),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        stage_column,
    )
    hidden = not _messages.is_terminal
    with bars.Progress(*columns, console=_messages, transient=True, disable=hidden, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda share, stage: bar.update(task, completed=share, description=_printable(stage))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c in "\n\u00a0\u3000" else "?" for c in text)
