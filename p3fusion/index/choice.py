"""What a caller asks of the models, and what that means for an index that has its own."""

from dataclasses import dataclass, field, replace

from p3fusion.embedding.settings import Layers, Location, Runtime, Settings
from p3fusion.errors import P3Error


@dataclass(frozen=True)
class Choice:
    """Whatever is None stays as the index has it, or is the default for a new index."""

    models: Settings | None = None
    layers: Layers | None = None
    calibration: Location | None = None
    runtime: Runtime = field(default_factory=Runtime)

    def applied_to(self, stored: Settings | None) -> Settings:
        """Naming an index's own models keeps its calibration, but says where they are now."""
        settings = stored or Settings.of()
        if self.models:
            settings = self.models.adjusted(layers=self.layers)
            if stored and stored.same_models(settings):
                settings = replace(stored, members=settings.members)
        settings = settings.adjusted(layers=self.layers, calibration=self.calibration)
        return settings.with_runtime(self.runtime)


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
