"""Makes a folder from which a pair runs offline, on any processor."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from p3fusion.embedding import artifacts
from p3fusion.embedding.cache import cache_dir
from p3fusion.embedding.checkpoints import revisions_folder
from p3fusion.embedding.embedder import P3Embedder
from p3fusion.embedding.encoders.converted import Converted
from p3fusion.embedding.encoders.model_cache import converted
from p3fusion.embedding.pairs import Member
from p3fusion.embedding.settings import Settings


def prepare(settings: Settings, folder: Path | None = None) -> dict[Member, Converted]:
    """Convert a pair, or check all of its copy, and copy all that it needs into `folder`.

    The folder is then used by naming it in P3FUSION_CACHE.
    """
    on_cpu = replace(settings.runtime, engine="onnx")
    embedder = P3Embedder.from_settings(settings.with_runtime(on_cpu))
    members = dict.fromkeys(embedder.running)
    with ThreadPoolExecutor(2) as converters:
        copies = dict(zip(members, converters.map(converted, members), strict=True))
    embedder.load()
    if folder is None or folder.resolve() == cache_dir().resolve():
        return copies

    def target(source: Path) -> Path:
        place = folder / source.relative_to(cache_dir())
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    for source in [revisions_folder(), *(copy.folder for copy in copies.values())]:
        if source.exists():
            shutil.copytree(source, target(source), dirs_exist_ok=True)
    for name in settings.pair.artifacts:
        target(artifacts.cached_path(name)).write_bytes(artifacts.read(name))
    return copies
