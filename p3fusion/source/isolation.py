"""Running a grammar in a worker process, so that its crash costs one text and not the program.

A worker starts on first use and is kept. Each caller at a time has its own, so threads parse on
several cores.
"""

import atexit
import faulthandler
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

T = TypeVar("T")

# A scanner that loops never reports progress, so the parser's own limits do not stop it.
_MAX_SECONDS = 60
# The first crash may be the doing of an earlier text, or of somebody's `kill`.
_ATTEMPTS = 2
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_BROKEN_PIPE = (EOFError, OSError, pickle.UnpicklingError)


class _Worker(subprocess.Popen[bytes]):
    def __init__(self) -> None:
        # -P: the working directory is somebody's source tree, from which nothing may be imported.
        options = ["-P", "-X", f"utf8={sys.flags.utf8_mode}"]
        super().__init__(
            [sys.executable, *options, "-c", _START, *map(os.path.abspath, sys.path)],
            # Or NumPy would start a thread for each core in each worker.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=os.sep,
            # Ctrl-C is for the program, which then ends its workers.
            start_new_session=True,
        )
        self.has_started = False

    def ask(self, request: bytes) -> tuple[Any, Exception | None]:
        assert self.stdin
        assert self.stdout
        if not self.has_started:
            # Whatever the interpreter prints as it starts comes before the worker's first line.
            self.has_started = any(line.endswith(b"ready\n") for line in self.stdout)
        self.stdin.write(request)
        self.stdin.flush()
        return cast("tuple[Any, Exception | None]", pickle.load(self.stdout))

    def end(self) -> None:
        self.kill()
        with suppress(OSError):
            self.__exit__(None, None, None)


_idle: list[_Worker] = []
_is_worker = False


def isolated(function: Callable[..., T], *arguments: object) -> T | None:
    """What a module's function returns in a worker, or None if it crashes the worker or hangs."""
    if _is_worker:
        return function(*arguments)
    request = pickle.dumps((function, arguments))
    for attempt in range(_ATTEMPTS):
        if (worker := _take(fresh=attempt > 0)) is None:
            return function(*arguments)
        try:
            result, error = worker.ask(request)
        except _BROKEN_PIPE:
            worker.end()
            if not worker.has_started:
                return function(*arguments)
            continue
        except BaseException:
            worker.end()
            raise
        _idle.append(worker)
        if error:
            raise error
        return cast("T", result)
    return None


def _take(*, fresh: bool) -> _Worker | None:
    """None where there is no interpreter to start, as in a frozen program."""
    with suppress(IndexError):
        if not fresh:
            return _idle.pop()
    try:
        return None if getattr(sys, "frozen", False) or not sys.executable else _Worker()
    except OSError:
        return None


def serve() -> None:
    """Answer requests until the program closes the pipe, which it also does by dying."""
    global _is_worker
    _is_worker = True
    answers = os.fdopen(os.dup(1), "wb")
    # Some scanners print.
    os.dup2(2, 1)
    answers.write(b"ready\n")
    while True:
        answers.flush()
        function, arguments = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(_MAX_SECONDS, exit=True)
        try:
            answer = pickle.dumps((function(*arguments), None))
        except MemoryError:
            return
        except Exception as error:
            answer = pickle.dumps((None, error))
        faulthandler.cancel_dump_traceback_later()
        answers.write(answer)


@atexit.register
def end_workers() -> None:
    # Another thread may take the last one.
    with suppress(IndexError):
        while True:
            _idle.pop().end()


if sys.platform != "win32":
    # Two processes on one pipe would get each other's answers.
    os.register_at_fork(after_in_child=_idle.clear)
