"""One member: from text to pooled layers, on the fastest engine present."""

import os

from p3fusion.embedding.encoders.encoder import Encoder
from p3fusion.embedding.encoders.loading import load_encoder, load_pair

__all__ = ["Encoder", "load_encoder", "load_pair"]

# ONNX Runtime reports each process to Microsoft as it starts, before its API can object.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
