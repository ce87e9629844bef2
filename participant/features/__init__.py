"""From a transaction log to the columns of the agreed recipe."""

from participant.features.building import build_features
from participant.features.loading import load

__all__ = ["build_features", "load"]
