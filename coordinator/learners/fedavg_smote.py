"""The pool of made-up frauds towards which the private form of SMOTE interpolates."""

import math

import numpy as np

from coordinator.learners.learner import Context, Stage, measure
from shared.arrays import Floats
from shared.models.encoder import Encoder
from shared.models.encoder_terms import SLOPE_LIMIT
from shared.protocol.train import MAX_POOL
from shared.queries.moments import FraudMoments

POOL_SHARE = 0.05


def draw_pool(context: Context, encoder: Encoder) -> Stage[Floats]:
    """Normal draws about the frauds' released mean, flattened. They come from released values and a public seed."""
    query = FraudMoments(inputs=context.columns, encoder=encoder)
    released = (yield measure("smote", moments=context.request(query, "training", POOL_SHARE)))["moments"]
    frauds = max(released.mean[0], released.noise, 1e-12) / query.constant
    mean, magnitude = np.clip(released.mean[1:] / frauds, -SLOPE_LIMIT, SLOPE_LIMIT).reshape(2, -1)
    # Where noise drowns the release, this falls back on typical rows: a mean of 0 and a spread of 1.
    trust = 1 / (1 + (released.noise / frauds) ** 2)
    variance = np.maximum(math.pi / 2 * magnitude**2 - mean**2, 0.1)
    spread = np.sqrt(trust * variance + 1 - trust)
    return context.random.normal(trust * mean, spread, (MAX_POOL, encoder.width)).ravel()
