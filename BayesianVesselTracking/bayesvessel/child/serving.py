"""The child's side: wait for a request's number on standard input, run it, write the reply.

All else passes through files, so nothing that Python or a library prints can get between the two processes.
"""

import json
import logging
import os
import pickle
import queue
import shutil
import threading
import traceback
from pathlib import Path
from typing import Any

from ..errors import InputError

SETUP_VARIABLE = "BAYESVESSEL_WORKER"
STOP = "stop"
PICKLE_PROTOCOL = 4  # arrays pickled so are read by every NumPy 2, and the two processes may differ in theirs
LENGTH_BYTES = 4  # before each message

mapped_files: dict[Path, Any] = {}  # what tasks keep open in the exchange folder


class WorkerError(RuntimeError):
    """The worker failed for a reason other than its input. `details` is for a bug report."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details


def exchange_folder() -> Path:
    return Path(json.loads(os.environ[SETUP_VARIABLE])["folder"])


def tell(message: object) -> None:
    """Sends the parent something while a call goes on."""
    data = pickle.dumps(message, PICKLE_PROTOCOL)
    with (exchange_folder() / "messages").open("ab") as file:
        file.write(len(data).to_bytes(LENGTH_BYTES, "big") + data)


def serve() -> None:
    folder = exchange_folder()
    # On Windows, loading SciPy's libraries hangs while another thread waits on descriptor 0.
    orders = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    (folder / "pid").write_text(str(os.getpid()))
    logging.getLogger("numba").setLevel(logging.WARNING)
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders, requests, folder), daemon=True).start()
    while True:
        number = requests.get()
        (folder / "reply").write_bytes(_answer(folder / f"request-{number}"))
        (folder / "reply").replace(folder / f"reply-{number}")


def _answer(request: Path) -> bytes:
    try:
        function, arguments = pickle.loads(request.read_bytes())
        request.unlink()
        return pickle.dumps(function(*arguments), PICKLE_PROTOCOL)
    except (InputError, WorkerError) as error:
        return pickle.dumps(error, PICKLE_PROTOCOL)
    except Exception as error:
        failure = WorkerError(f"The computation failed ({type(error).__name__}: {error}).", traceback.format_exc())
        return pickle.dumps(failure, PICKLE_PROTOCOL)


def _listen(orders: int, requests: queue.SimpleQueue[str], folder: Path) -> None:
    """Ends the process when told to, or when its parent is gone, even in the middle of a kernel."""
    for line in os.fdopen(orders):
        if line.strip() == STOP:
            os._exit(0)
        requests.put(line.strip())
    mapped_files.clear()  # Windows does not delete a file that is mapped
    shutil.rmtree(folder, ignore_errors=True)  # the parent died without tidying up, and these are a patient's voxels
    os._exit(0)
