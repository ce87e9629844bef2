import numpy as np

from participant.privacy.block import Block
from participant.privacy.clipping import Contributions
from shared.arrays import Floats, coarse, sigmoid, unbuffered
from shared.queries.counts import ReleasedCounts
from shared.queries.newton import Curvature, Derivative, Gradient


def gradient(query: Gradient, block: Block, own: ReleasedCounts | None) -> Contributions:
    design, scales = _design(query, block), np.array(query.scales)
    residuals = block.labels - _probabilities(query, design, own)
    if block.units is None:
        squeezed_out = (1 - query.squeeze**2) * ((query.axis * scales) @ design) ** 2
        norms = np.abs(residuals) * np.sqrt(_squared_norms(design, scales) - squeezed_out)
        return Contributions(
            norms, lambda factors: query.stretched(scales * (design @ (factors * residuals)), query.squeeze)
        )
    # A customer's clean rows largely cancel, so the true norm is far below the sum of the rows' norms.
    firsts = np.searchsorted(block.units, np.arange(len(block.digests)))
    by_customer = query.stretched(np.add.reduceat(design * residuals, firsts, axis=1) * scales[:, None], query.squeeze)
    return Contributions(np.linalg.norm(by_customer, axis=0), lambda factors: by_customer @ factors)


def curvature(query: Curvature, block: Block, own: ReleasedCounts | None) -> Contributions:
    design, scales = _design(query, block), np.array(query.scales)
    probabilities = _probabilities(query, design, own)
    variances = probabilities * (1 - probabilities)

    def total(factors: Floats) -> Floats:
        weighted = design * np.sqrt(factors * variances)
        return query.pack(weighted @ weighted.T * np.outer(scales, scales))

    return Contributions.of_rows(block, variances * _squared_norms(design, scales), total)


def _design(query: Derivative, block: Block) -> Floats:
    """(1 + terms) × rows."""
    encoder = query.model.encoder

    @unbuffered()
    def build() -> Floats:
        design = np.empty((1 + encoder.width, block.rows))
        design[0] = 1.0
        for rows in encoder.pieces(block.rows):
            encoder.design(block.values[rows], out=design[1:, rows].T)
            coarse(design[:, rows], 0, out=design[:, rows])
        return design

    return block.remember("newton", encoder.key, build)


def _probabilities(query: Derivative, design: Floats, own: ReleasedCounts | None) -> Floats:
    offset = own.offset(query.fraud_rate) if own and query.fraud_rate else 0.0
    return sigmoid(coarse(np.array([query.model.intercept + offset, *query.model.weights]), 0) @ design)


def _squared_norms(design: Floats, scales: Floats) -> Floats:
    return np.asarray(np.einsum("t,tr,tr->r", scales * scales, design, design))
