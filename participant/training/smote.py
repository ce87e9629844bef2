"""Ordinary SMOTE, by imbalanced-learn. It spreads one record over many rows, so only free training may use it.

It works on the encoder's terms. There a blank number is the column's typical value, and being blank is a category.
"""

import logging

import numpy as np

from shared.arrays import Floats, Integers
from shared.models.encoder import Encoder
from shared.options.training import SmoteOptions

log = logging.getLogger("fedvigil.participant")

MOST_COMPARED = 5000  # of each class: for categories alone, imbalanced-learn holds a matrix of all pairs of frauds


def synthesise(design: Floats, labels: Floats, encoder: Encoder, options: SmoteOptions, seed: int) -> Floats:
    """Synthetic frauds, as rows of terms."""
    frauds, clean = design[labels == 1], design[labels == 0][:MOST_COMPARED]
    wanted = int(options.per_fraud(len(labels) - len(frauds), len(frauds)) * len(frauds) + 1e-9)
    if len(frauds) < 2:
        log.warning("SMOTE is skipped: it needs 2 frauds among the training rows, and there are %d", len(frauds))
        return np.empty((0, encoder.width))
    if wanted == 0:
        log.info("SMOTE is skipped: the training rows already have the wanted ratio of frauds")
        return np.empty((0, encoder.width))
    neighbours = min(options.neighbours, len(frauds) - 1)
    if neighbours < options.neighbours:
        log.warning("SMOTE uses k = %d, not %d: there are only %d frauds", neighbours, options.neighbours, len(frauds))
    log.info("SMOTE adds %d synthetic rows to %d frauds", wanted, len(frauds))

    numbers = number_terms(encoder)
    if not len(numbers):
        frauds = np.random.default_rng(seed).permutation(frauds)[:MOST_COMPARED]
    rows = np.vstack([frauds, clean])
    indicators = np.setdiff1d(np.arange(encoder.width), numbers)
    sources = encoder.sources[indicators]
    groups = [indicators[sources == source] for source in np.unique(sources)]
    # A column's indicators become one code, so that only combinations which real rows have can come out.
    coded = [np.unique(rows[:, group], axis=0, return_inverse=True) for group in groups]
    table = np.column_stack([rows[:, numbers], *(codes.ravel() for _, codes in coded)])
    made = _resample(table, len(frauds), len(numbers), wanted, neighbours, seed)

    synthetic = np.empty((wanted, encoder.width))
    synthetic[:, numbers] = made[:, : len(numbers)]
    for group, (levels, _), codes in zip(groups, coded, made[:, len(numbers) :].T, strict=True):
        synthetic[:, group] = levels[codes.astype(np.intp)]
    return keep_blanks(synthetic, encoder)


def number_terms(encoder: Encoder) -> Integers:
    return np.flatnonzero([term.kind in ("slope", "ramp") for term in encoder.terms])


def keep_blanks(synthetic: Floats, encoder: Encoder) -> Floats:
    """Where a row is marked as blank in a column, that column's number is the typical one, as in a real row."""
    numbers, sources = number_terms(encoder), encoder.sources
    for place, term in enumerate(encoder.terms):
        if term.kind == "blank":
            is_blank = synthetic[:, place] > (0.5 - term.offset) * term.scale
            synthetic[np.ix_(np.flatnonzero(is_blank), numbers[sources[numbers] == term.input])] = 0.0
    return synthetic


def _resample(table: Floats, frauds: int, numbers: int, wanted: int, neighbours: int, seed: int) -> Floats:
    """`table` has the frauds above the clean rows, and the numbers before the codes."""
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    settings = {"sampling_strategy": {1: frauds + wanted}, "k_neighbors": neighbours, "random_state": seed}
    if numbers == table.shape[1]:
        sampler = SMOTE(**settings)
    elif numbers:
        sampler = SMOTENC(list(range(numbers, table.shape[1])), **settings)
    else:
        sampler = SMOTEN(**settings)
    resampled, _ = sampler.fit_resample(table, (np.arange(len(table)) < frauds).astype(np.intp))
    return np.asarray(resampled[len(table) :], dtype=np.float64)
