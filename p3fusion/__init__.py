"""Code search with two embedding models, fused by the Pythagorean³ consensus."""

from typing import TYPE_CHECKING

from p3fusion.errors import P3Error
from p3fusion.lazy import lazy_exports

if TYPE_CHECKING:
    from p3fusion.embedding.embedder import P3Embedder
    from p3fusion.embedding.options import Runtime
    from p3fusion.embedding.settings import Settings
    from p3fusion.fusion import consensus
    from p3fusion.training.calibrating import calibrate
    from p3fusion.training.run import train

__all__ = ["P3Embedder", "P3Error", "Runtime", "Settings", "calibrate", "consensus", "train"]

# Imported on first use, so that `p3fusion --help` does not wait for NumPy.
__getattr__ = lazy_exports(
    __name__,
    P3Embedder="embedding.embedder",
    Runtime="embedding.options",
    Settings="embedding.settings",
    calibrate="training.calibrating",
    consensus="fusion",
    train="training.run",
)
