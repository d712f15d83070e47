import os

import pytest
from checkpoints import write_checkpoint
from filelock import FileLock
from hypothesis import HealthCheck, settings

from p3fusion import P3Embedder

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def kept(pytestconfig):
    """A folder kept between runs, since converting a model takes far longer than any test."""
    folder = pytestconfig.rootpath / ".test-cache"
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("P3FUSION_")]:
            patch.delenv(name)
        patch.setenv("P3FUSION_CACHE", str(folder / "cache"))
        yield folder


@pytest.fixture(scope="session")
def checkpoint(kept):
    def make(name, **layout):
        with FileLock(kept / "checkpoints.lock"):
            if not (kept / name).exists():
                write_checkpoint(kept / name, **layout)
        return str(kept / name)

    return make


@pytest.fixture(scope="session")
def tiny_models(checkpoint):
    """Two 32-wide checkpoints in the default pair's layouts, already converted."""
    models = checkpoint("tiny-graph", seed=1), checkpoint("tiny-unix", seed=2, unixcoder=True)
    P3Embedder(models=models).load()
    return models


@pytest.fixture(scope="session")
def other_tiny_models(tiny_models):
    return tiny_models[::-1]


@pytest.fixture(scope="session")
def tiny_embedder(tiny_models):
    return P3Embedder(models=tiny_models)


@pytest.fixture
def forget_models(tiny_models):
    """Unloads all models: before the test, when it is called, and afterwards."""
    from p3fusion.embedding.encoders import loading

    def forget():
        loading._load_pair.cache_clear()
        loading._load.cache_clear()

    forget()
    yield forget
    forget()


@pytest.fixture(scope="session")
def small_embedder(kept):
    embedder = P3Embedder("small")
    embedder.load()
    return embedder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    from indexing import Chroma

    server = Chroma(tmp_path_factory.mktemp("server"))
    server.start()
    yield server
    server.kill()
