"""Small trees, and ways to look at an index from outside."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager
from functools import partial

import chromadb
import numpy as np

from p3fusion import P3Embedder
from p3fusion_chroma import open_index

FILES = {
    "src/retry.py": 'def retry_request(send):\n    """Send it again."""\n    return send()\n',
    "src/config.py": "def parse_config(text):\n    return dict(line.split('=') for line in text)\n",
    "web/app.js": "function renderPage(title) {\n  return `<h1>${title}</h1>`;\n}\n",
    "README.md": "# Demo\n\nHow to install the demo.\n",
}


def write(root, files):
    """A file whose text is None is deleted."""
    for path, text in files.items():
        if text is None:
            (root / path).unlink()
            continue
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def holders(folder, text):
    """The names of the files that have `text` anywhere in their bytes."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return [file.name for file in files if text.encode() in file.read_bytes()]


def many(count, word="item", folder="gen"):
    """`count` distinct chunks, twenty to a file."""
    files = {}
    for n in range(count):
        path = f"{folder}/{word}_{n // 20}.md"
        body = " ".join(f"{word}{n * k % 977}" for k in range(1, 9))
        files[path] = files.get(path, "") + f"# {word} {n}\n\n{body}\n\n"
    return files


@contextmanager
def plain_chroma(root):
    """The collection as another program would open it."""
    with chromadb.PersistentClient(root / ".p3fusion" / "chroma") as client:
        yield client.get_collection("code")


def contents(collection):
    got = collection.get(include=["documents", "metadatas", "embeddings"])
    rows = zip(got["ids"], got["documents"], got["metadatas"], got["embeddings"], strict=True)
    return {uid: (text, fields, vector) for uid, text, fields, vector in rows}


def assert_same_records(ours, theirs):
    assert {uid: row[:2] for uid, row in ours.items()} == {u: row[:2] for u, row in theirs.items()}
    for uid, (_, _, vector) in ours.items():
        np.testing.assert_allclose(vector, theirs[uid][2], atol=2e-3)


def assert_equals_fresh(index, scratch):
    """Both stores hold what a first ingest of the same tree gives, and agree with each other."""
    with open_index(index.root, db=scratch, settings=index.embedder.settings) as fresh:
        fresh.ingest()
        assert index.chunks() == fresh.chunks()
        for path in {entry.path for entry in index.chunks()}:
            assert index.definitions(path) == fresh.definitions(path)
        np.testing.assert_allclose(index.member_vectors(), fresh.member_vectors(), atol=1e-2)
        for text in ("retry request", "item 3"):
            assert index.search(text, mode="keyword") == fresh.search(text, mode="keyword")
    status = index.status(check=True)
    assert (status.problems, status.stale, status.embedded) == ([], [], status.chunks)


def record_embedding(monkeypatch):
    """The list of every document that the models read from now on."""
    texts, embed = [], P3Embedder.embed_members

    def recording(self, batch, role="document"):
        texts.extend(batch if role == "document" else [])
        return embed(self, batch, role)

    monkeypatch.setattr(P3Embedder, "embed_members", recording)
    return texts


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def script(name):
    return shutil.which(name, path=sysconfig.get_path("scripts"))


def paths(hits):
    return [hit.path for hit in hits]


def query_as_if_large(*arguments):
    """`query`, with the use of Chroma that only a large index would call for."""
    script = (
        "from p3fusion.index import dense; dense._QUICKER_THAN_OPENING = 0;"
        "import p3fusion_cli.__main__"
    )
    return [sys.executable, "-c", script, "query", *arguments]


def command(*arguments):
    return [sys.executable, "-m", "p3fusion_cli", *map(str, arguments)]


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", *identity, *arguments], cwd=folder, env=env, check=True)


@contextmanager
def read_only(root):
    """Gives a function that runs a command in `root`, to which it cannot write."""
    # The superuser ignores modes, unless it gives that right up.
    bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"] * (not os.getuid())
    run = partial(subprocess.run, cwd=root, capture_output=True, text=True)
    before = {path: path.stat() for path in (root, *root.rglob("*"))}
    for path, status in before.items():
        path.chmod(status.st_mode & ~0o222)
    try:
        yield lambda arguments: run([*bound, *arguments])
    finally:
        for path, status in before.items():
            path.chmod(status.st_mode)
    assert {path: path.stat().st_mtime_ns for path in (root, *root.rglob("*"))} == {
        path: status.st_mtime_ns for path, status in before.items()
    }


def model_flags(models):
    return ["--model", models[0], "--model", models[1]]


class Chroma:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        place = ["--path", self.folder, "--host", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen(
            [script("chroma"), "run", *place], stdout=subprocess.DEVNULL
        )
        until(lambda: is_listening(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()
