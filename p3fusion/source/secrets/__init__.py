"""Keeping credentials out of stores, models and prompts."""

from p3fusion.source.secrets.masking import MASK, mask_secrets
from p3fusion.source.secrets.names import has_secret_name

__all__ = ["MASK", "has_secret_name", "mask_secrets"]
