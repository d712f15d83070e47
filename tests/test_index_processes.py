import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from indexing import (
    FILES,
    assert_equals_fresh,
    command,
    many,
    model_flags,
    paths,
    query_as_if_large,
    until,
    write,
)

from p3fusion_chroma import open_index

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def index(tmp_path, tiny_models):
    with open_index(write(tmp_path / "tree", FILES), models=tiny_models) as index:
        index.ingest()
        yield index


@pytest.mark.parametrize(
    "ordeal",
    [["kills", "--random", "5", "--aimed", "2"], ["soak", "--seconds", "6"]],
    ids=["kills", "soak"],
)
def test_index_ends_equal_to_a_clean_one(ordeal, tiny_models, pytestconfig):
    module, *options = ordeal
    arguments = [
        sys.executable,
        "-m",
        f"benchmarks.faults.{module}",
        *options,
        *model_flags(tiny_models),
    ]
    subprocess.run(arguments, cwd=pytestconfig.rootpath, check=True)


def test_long_lived_reader_sees_what_another_process_wrote(index):
    index.search("retry")
    write(index.root, {"later.py": "def added_later():\n    pass\n"})
    subprocess.run(command("ingest", index.root), check=True)
    assert "later.py" in paths(index.search("added later", mode="dense"))


def test_second_writer_says_that_it_waits_while_a_reader_does_not_wait(index):
    inside, may_finish = threading.Event(), threading.Event()

    def stall(progress):
        inside.set()
        may_finish.wait(120)

    write(index.root, many(5))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(index.ingest, observer=stall)
        assert inside.wait(60)
        second = subprocess.Popen(command("ingest", index.root), stderr=subprocess.PIPE, text=True)
        try:
            assert second.stderr.readline() == "Waiting for another ingest to finish.\n"
            assert index.search("retry_request")[0].path == "src/retry.py"
        finally:
            may_finish.set()
    assert (first.result().embedded, second.communicate()[1], second.returncode) == (5, "", 0)


def test_threads_can_search_while_another_ingests_and_rebuilds(index, tmp_path):
    root = index.root

    def churn():
        for round_ in range(4):
            write(root, many(60, f"w{round_}x"))
            index.ingest(rebuild=round_ == 2)

    def search():
        while not writer.done():
            assert paths(index.search("retry", mode="dense", path="src/retry.py")) == [
                "src/retry.py"
            ]

    with ThreadPoolExecutor(3) as pool:
        writer = pool.submit(churn)
        for job in [pool.submit(search), pool.submit(search), writer]:
            job.result()
    assert_equals_fresh(index, tmp_path / "fresh")


@posix_only
def test_ctrl_c_ends_an_ingest_quietly_and_the_next_goes_on(index, tmp_path):
    write(index.root, many(1500))
    ingest = subprocess.Popen(
        command("ingest", index.root),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    until(lambda: index.coverage().chunks > 4)
    ingest.send_signal(signal.SIGINT)
    assert (ingest.communicate()[1], ingest.returncode) == (b"Interrupted.\n", 130)
    index.ingest()
    assert_equals_fresh(index, tmp_path / "fresh")


@posix_only
@pytest.mark.parametrize("room", [100_000, 900_000])
def test_full_disk_fails_clearly_and_the_next_ingest_finishes(index, tmp_path, room):
    import resource

    write(index.root, many(600))
    done = subprocess.run(
        command("ingest", index.root),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: cannot use the index")
    index.ingest()
    assert_equals_fresh(index, tmp_path / "fresh")


@pytest.mark.parametrize("dotenv", [b"API_KEY=caf\xe9\n", b"CHROMA_SERVER_HTTP_PORT=${PORT}x\n"])
def test_the_projects_dotenv_file_is_not_read(tmp_path, tiny_models, dotenv):
    write(tmp_path, {"app.py": "def serve():\n    pass\n", ".env": dotenv})
    subprocess.run(command("ingest", *model_flags(tiny_models)), cwd=tmp_path, check=True)
    answer = subprocess.check_output(query_as_if_large("serve", "--mode", "dense"), cwd=tmp_path)
    assert answer.startswith(b"app.py:1-2")


@pytest.mark.parametrize(
    ("dotenv", "host"), [(b"API_KEY=caf\xe9\n", "None"), (b"CHROMA_SERVER_HOST=mine\n", "mine")]
)
def test_library_leaves_chroma_only_a_dotenv_file_that_it_can_read(index, dotenv, host):
    program = (
        "from p3fusion_chroma import open_index; open_index().search('retry');"
        "import chromadb; print(chromadb.Settings().chroma_server_host)"
    )
    root = write(index.root, {".env": dotenv})
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root).split() == [
        host.encode()
    ]
