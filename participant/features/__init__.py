"""From a transaction log to the columns of the agreed recipe."""

from participant.features.loading import build_features, load

__all__ = ["build_features", "load"]
