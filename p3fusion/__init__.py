"""Code search with two embedding models, fused by the Pythagorean³ consensus."""

from typing import TYPE_CHECKING

from p3fusion.errors import P3Error
from p3fusion.lazy import lazy_exports

if TYPE_CHECKING:
    from p3fusion.calibrating import calibrate
    from p3fusion.embedder import P3Embedder
    from p3fusion.fusion import consensus
    from p3fusion.settings import Runtime, Settings

__all__ = ["P3Embedder", "P3Error", "Runtime", "Settings", "calibrate", "consensus"]

# Imported on first use, so that `p3fusion --help` does not wait for NumPy.
__getattr__ = lazy_exports(
    __name__,
    P3Embedder="embedder",
    Runtime="settings",
    Settings="settings",
    calibrate="calibrating",
    consensus="fusion",
)
