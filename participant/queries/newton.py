import math

import numpy as np

from participant.privacy.block import Block
from participant.privacy.clipping import Contributions
from shared.arrays import Floats, coarse, sigmoid, unbuffered
from shared.queries.counts import ReleasedCounts
from shared.queries.newton import Curvature, Derivative, Gradient


def gradient(query: Gradient, block: Block, own: ReleasedCounts | None) -> Contributions:
    design, scales = _design(query, block), np.array(query.scales)
    residuals = block.labels - sigmoid(_margins(query, design, own))
    if block.units is None:
        norms = np.abs(residuals) * _longest(query)
        near = np.flatnonzero(~(norms <= query.clip))  # only these can be clipped, and need their true norms
        terms = design.take(near, axis=1)
        squeezed_out = (1 - query.squeeze**2) * ((query.axis * scales) @ terms) ** 2
        norms[near] = np.abs(residuals[near]) * np.sqrt(_squared_norms(terms, scales) - squeezed_out)
        return Contributions(
            norms, lambda factors: query.stretched(scales * (design @ (factors * residuals)), query.squeeze)
        )
    # A customer's clean rows largely cancel, so the true norm is far below the sum of the rows' norms.
    firsts = np.searchsorted(block.units, np.arange(len(block.digests)))
    by_customer = query.stretched(np.add.reduceat(design * residuals, firsts, axis=1) * scales[:, None], query.squeeze)
    return Contributions(np.linalg.norm(by_customer, axis=0), lambda factors: by_customer @ factors)


def curvature(query: Curvature, block: Block, own: ReleasedCounts | None) -> Contributions:
    design, scales = _design(query, block), np.array(query.scales)
    probabilities = sigmoid(margins := _margins(query, design, own))
    variances = probabilities * (1 - probabilities)
    if query.sure is not None and block.units is None:  # only a row's digest is keyed by the run's secret
        variances *= _thinning(np.abs(margins) - query.sure, block)

    def total(factors: Floats) -> Floats:
        counted = np.flatnonzero(weights := factors * variances)
        weighted = design.take(counted, axis=1)
        weighted *= np.sqrt(weights[counted])
        return query.pack(weighted @ weighted.T * np.outer(scales, scales))

    norms = variances * _longest(query) ** 2
    near = np.flatnonzero(block.by_row(~(block.by_unit(norms) <= query.clip)))
    norms[near] = variances[near] * _squared_norms(design.take(near, axis=1), scales)
    return Contributions.of_rows(block, norms, total)


def _thinning(excess: Floats, block: Block) -> Floats:
    """A weight for each row, with a mean of 1. The arithmetic is exact, so that no row's fate hangs on its place."""
    one_in = 1 << np.clip(excess / math.log(2), 0, 30).astype(np.int64)
    draws = block.digests[:, 0] >> 32
    return np.where(draws.astype(np.int64) & (one_in - 1), 0.0, one_in)


def _design(query: Derivative, block: Block) -> Floats:
    """(1 + terms) × rows."""
    encoder = query.model.encoder

    @unbuffered()
    def build() -> Floats:
        design = np.empty((1 + encoder.width, block.rows))
        design[0] = 1.0
        for rows in encoder.pieces(block.rows):
            encoder.design(block.values[rows], out=design[1:, rows].T)
            coarse(design[:, rows], 0, out=design[:, rows], bound=encoder.reach and max(encoder.reach, 1.0))
        return design

    return block.remember("newton", encoder.key, build)


def _margins(query: Derivative, design: Floats, own: ReleasedCounts | None) -> Floats:
    offset = own.offset(query.fraud_rate) if own and query.fraud_rate else 0.0
    return np.asarray(coarse(np.array([query.model.intercept + offset, *query.model.weights]), 0) @ design)


def _longest(query: Derivative) -> float:
    """No row's u is longer, since the encoder keeps its terms within its reach. The margin covers their rounding."""
    reach, (first, *rest) = query.model.encoder.reach, query.scales
    return math.inf if reach is None else math.hypot(first, (1.01 * reach + 0.001) * max(rest))


def _squared_norms(design: Floats, scales: Floats) -> Floats:
    return np.asarray(np.einsum("t,tr,tr->r", scales * scales, design, design))
