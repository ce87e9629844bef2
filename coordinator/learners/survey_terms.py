"""Choose an encoder's terms from a survey."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from coordinator.learners.learner import Context, Stage, measure
from coordinator.learners.survey import Survey
from coordinator.learners.survey_spreads import NARROWEST, Distribution, Frequencies
from shared.accounting import PART_SHARES
from shared.models.encoder import MAX_TERMS, Encoder
from shared.models.encoder_terms import SLOPE_LIMIT, AnyTerm, Blank, Level, Ramp, Slope
from shared.queries.histogram import TermMeans

RAMP_SCALE = 3.0
RAMP_TAIL = 0.002
WANTED_MEAN_NOISE = 0.03
MOST_MEANS_SHARE = 0.02
SAMPLE_LEVELS = (np.arange(400) + 0.5) / 400


@dataclass(frozen=True)
class Chosen:
    """A centred term, and its variance by the survey."""

    term: AnyTerm
    variance: float


def plain_encoder(found: Survey) -> Encoder:
    """One term a number, one a common category, and one for a column's blanks; each centred, with variance up to 1."""
    return Encoder(terms=tuple(chosen.term for chosen in choose_terms(found, ramps=0)))


def choose_terms(found: Survey, ramps: int) -> list[Chosen]:
    """With up to `ramps` shape terms for each number."""
    # A level with too few frauds to measure would only add noise.
    rarest = min(max(2 * found.unit_noise, 3) / found.frauds, 0.05)
    chosen: list[Chosen] = []
    for place, spread in enumerate(found.spreads):
        if isinstance(spread, Distribution):
            chosen += _number_terms(place, spread, ramps)
        else:
            chosen += _level_terms(place, spread, rarest)
        if rarest / 4 < spread.blank < 1 - rarest / 4:
            chosen.append(_indicator(Blank(input=place, offset=spread.blank, scale=2.0)))
    kept = sorted(range(len(chosen)), key=lambda at: (chosen[at].term.kind != "slope", -chosen[at].variance))
    return [chosen[at] for at in sorted(kept[:MAX_TERMS])] or [Chosen(Blank(input=0), 1.0)]


def recentre(context: Context, found: Survey, chosen: list[Chosen]) -> Stage[tuple[list[Chosen], Survey]]:
    """Measure the means of the numbers' terms, which a histogram only suggests. The survey comes back poorer.

    A term that is off centre wastes the clip in every round, on something that the intercept already says.
    """
    places = [at for at, each in enumerate(chosen) if isinstance(each.term, Slope | Ramp)]
    if not places:
        return chosen, found
    clip = 1.5 * math.sqrt(sum(chosen[at].variance + 0.1 for at in places))
    noise = found.unit_noise * clip / (found.size * PART_SHARES[found.part])
    share = min(max((noise / WANTED_MEAN_NOISE) ** 2, 0.002), MOST_MEANS_SHARE)
    query = TermMeans(inputs=context.columns, encoder=Encoder(terms=tuple(chosen[at].term for at in places)), clip=clip)
    means = (yield measure("bins", means=context.request(query, found.part, share)))["means"]
    moved = list(chosen)
    for at, mean in zip(places, means.mean * 0.1 / (0.1 + means.noise**2), strict=True):
        term = chosen[at].term
        offset = float(np.clip(term.offset + mean / term.scale, -SLOPE_LIMIT, SLOPE_LIMIT))
        moved[at] = replace(chosen[at], term=term.model_copy(update={"offset": offset}))
    spent = found.spent + (share if found.part == "all" else 0.0)
    return moved, replace(found, spent=spent, holdout_spent=found.holdout_spent + share)


def _number_terms(place: int, spread: Distribution, ramps: int) -> Iterator[Chosen]:
    terms: list[Slope | Ramp] = [Slope(input=place, centre=spread.centre, spread=spread.spread)]
    if ramps:
        knots = spread.knots(ramps + 1, min(max(RAMP_TAIL, spread.noise), 0.1))
        knots = spread.snapped(knots)  # two knots in one cell may be on the same side of all its values
        terms += [
            Ramp(input=place, start=low, width=high - low, scale=RAMP_SCALE)
            for low, high in pairwise(knots)
            if high - low > NARROWEST
        ]
    sample = spread.quantiles(SAMPLE_LEVELS)
    for term in terms:
        shape = term.shape(sample)
        centred = term.model_copy(update={"offset": float(shape.mean())})
        yield Chosen(centred, float(shape.var()) * term.scale**2 * (1 - spread.blank))


def _level_terms(place: int, spread: Frequencies, rarest: float) -> Iterator[Chosen]:
    shares = spread.shares
    codes = np.flatnonzero(shares > rarest)
    scale = math.sqrt(2)
    if len(codes) == 1 or (len(codes) == 2 and shares[codes].sum() > 1 - rarest - 3 * spread.noise):
        codes, scale = codes[[shares[codes].argmax()]], 2.0  # the other level would only mirror this one
    for code in codes:
        yield _indicator(Level(input=place, code=int(code), offset=float(shares[code]), scale=scale))


def _indicator(term: Level | Blank) -> Chosen:
    return Chosen(term, term.offset * (1 - term.offset) * term.scale**2)
