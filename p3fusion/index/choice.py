"""Refusing other models than an index has."""

from p3fusion.embedding.settings import Settings
from p3fusion.errors import P3Error


def require_same_models(stored: Settings, wanted: Settings, address: str) -> None:
    if not stored.same_models(wanted):
        raise P3Error(
            f'the index in {address} was built with the pair "{stored.label}", not '
            f'"{wanted.label}".\nLeave out --pair, --model and --layers, or give them to '
            "`p3fusion ingest --rebuild`."
        )


def require_same_calibration(stored: Settings, wanted: Settings, address: str) -> None:
    if stored.same_models(wanted) and stored.calibration != wanted.calibration:
        raise P3Error(
            f"the index in {address} has the calibration {stored.calibration or 'none'}, not "
            f"{wanted.calibration or 'none'}.\nLeave out --calibration, or give it to "
            "`p3fusion ingest`."
        )
