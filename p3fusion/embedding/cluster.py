"""Embedding on a Ray cluster."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from p3fusion.embedding import artifacts
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.settings import Settings
from p3fusion.embedding.workers import Workers
from p3fusion.errors import P3Error
from p3fusion.fusion.vectors import Members

# A task's share of a node: models scale well to this many threads, and each worker holds both.
_CLUSTER_THREADS = 4
_CONNECT_SECONDS = 10


@contextmanager
def ray_workers(address: str, settings: Settings) -> Iterator[Workers]:
    """Plain tasks: Ray places them, and runs one again if its worker or node dies."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise P3Error("--ray needs Ray. Install it with `pip install 'p3fusion[ray]'`.") from error
    connected = ray.is_initialized()
    try:
        if not connected:
            _connect(address)
        yield _on_cluster(settings)
    except P3Error as error:
        # Ray wraps a worker's error in a subclass whose message is the whole traceback.
        raise getattr(error, "cause", error) from None
    except ray.exceptions.RayError as error:
        raise _failure(address, error) from error
    finally:
        if not connected:
            ray.shutdown()


def _connect(address: str) -> None:
    import ray

    try:
        place = urlsplit(f"//{address.removeprefix('ray://')}")
        # Ray itself keeps trying a wrong address for many minutes.
        if place.port:
            socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise _failure(address, error) from error


def _on_cluster(settings: Settings) -> Workers:
    import ray

    nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    cores = [count for node in nodes if (count := int(node["Resources"].get("CPU", 0)))] or [1]
    threads = settings.runtime.threads or min(_CLUSTER_THREADS, *cores)
    gpus = int(settings.runtime.device.startswith("cuda"))
    # Ray would let a task wait for ever for a node that can take it.
    if threads > max(cores) or gpus > sum(node["Resources"].get("GPU", 0) for node in nodes):
        raise P3Error("no node of the Ray cluster has what --threads and --device ask for.")
    task = ray.remote(num_cpus=threads, num_gpus=gpus)(_embed)
    remote = settings.with_runtime(replace(settings.runtime, threads=threads))
    files = ray.put([artifacts.unshipped(name) for name in settings.pair.artifacts])
    width = 2 * sum(cores) // threads
    return Workers(lambda texts: task.remote(remote, files, texts).future(), width)


def _failure(address: str, error: Exception) -> P3Error:
    return P3Error(f"the Ray cluster at {address} failed: {error}\nWhat was embedded is kept.")


def _embed(settings: Settings, files: list[bytes], texts: list[str]) -> Members:
    for file in filter(None, files):
        artifacts.add(file)
    return P3Embedder.from_settings(settings).embed_weighted(texts)
