"""Making files ready for the catalogue: a few in this process, many on all cores."""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace

from p3fusion.index.entry import Entry, digest, entries_of
from p3fusion.index.storage.catalog import File
from p3fusion.index.tree import Tree, signature
from p3fusion.ranking.tokens import IndexedFile, index_file
from p3fusion.source import Definition, Skipped, SourceFile, parse_source, read_file
from p3fusion.source.isolation import end_workers, isolated

# Work is counted in bytes of source, and opening a file is worth this many.
_BYTES_PER_FILE = 1_000
# A reader is a process, which takes as long to start as to read this much.
_BYTES_PER_READER = 500_000
# More would only wait for the catalogue's one writer.
_MAX_READERS = 16
_BYTES_PER_JOB = 100_000
# Enough to keep a reader at work while the catalogue is written.
_JOBS_PER_READER = 4
# Parsing a file can take a hundred times its size in memory, so few large ones go at once.
_LARGE_BYTES = 1_000_000
_MAX_LARGE = 4

# A file, and the digest of its text when it was last read.
Task = tuple[SourceFile | Skipped, str]


@dataclass(frozen=True)
class Reading:
    """A file as it is now. `entries` is None if its text is as it was."""

    file: File
    entries: Sequence[Entry] | None = ()
    definitions: Sequence[Definition] = ()
    keywords: IndexedFile | None = None


def read_all(tree: Tree, tasks: Sequence[Task]) -> Generator[Reading, None, None]:
    """In the order of `tasks`, with a bounded amount read ahead."""
    readers = min(sum(map(_work, tasks)) // _BYTES_PER_READER, _MAX_READERS)
    if readers > 1 and (cores := usable_cores()) > 1:
        yield from _in_workers(tree, tasks, min(readers, cores))
    else:
        yield from (_read(tree, *task) for task in tasks)


def usable_cores() -> int:
    # It knows a container's quota, which `os` does not.
    from joblib import cpu_count

    return int(cpu_count())


def _in_workers(tree: Tree, tasks: Sequence[Task], readers: int) -> Iterator[Reading]:
    # Without the patterns that it has compiled, which need not be sent with each job.
    sent, large = replace(tree, rules=replace(tree.rules)), threading.Semaphore(_MAX_LARGE)

    def run(job: list[Task]) -> list[Reading]:
        with large if sum(map(_work, job)) > _LARGE_BYTES else nullcontext():
            # After a crash, each file's parser is isolated by itself, and only one file suffers.
            return isolated(_read_job, sent, job) or _read_job(tree, job)

    pool, ahead = ThreadPoolExecutor(readers, "p3fusion-read"), deque[Future[list[Reading]]]()
    try:
        for job in _jobs(tasks):
            ahead.append(pool.submit(run, job))
            if len(ahead) > _JOBS_PER_READER * readers:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        end_workers()


def _jobs(tasks: Sequence[Task]) -> Iterator[list[Task]]:
    job, work = list[Task](), 0
    for task in tasks:
        job.append(task)
        if (work := work + _work(task)) >= _BYTES_PER_JOB:
            yield job
            job, work = [], 0
    if job:
        yield job


def _work(task: Task) -> int:
    return task[0].size + _BYTES_PER_FILE if isinstance(task[0], SourceFile) else 0


def _read_job(tree: Tree, job: list[Task]) -> list[Reading]:
    return [_read(tree, *task) for task in job]


def _read(tree: Tree, found: SourceFile | Skipped, known_digest: str) -> Reading:
    path = found.path
    if isinstance(found, Skipped):
        return Reading(File(path, skipped=found.reason))
    seen, read = signature(found), read_file(tree.root, path, tree.rules)
    if isinstance(read, Skipped):
        # A read can fail for a moment, with no change to the file to show that it is over.
        seen = "" if read.reason == "unreadable" else seen
        return Reading(File(path, seen, skipped=read.reason))
    file = File(path, seen, digest(read.text), code_page=read.code_page)
    if file.digest == known_digest:
        return Reading(file, None)
    parsed = parse_source(path, read.text)
    entries = entries_of(path, parsed.chunks)
    for entry in entries:
        _ = entry.uid  # hashed here, and kept
    chunks = [entry.chunk for entry in entries]
    keywords = index_file(chunks, parsed.definitions) if chunks else None
    return Reading(file, entries, parsed.definitions, keywords)
