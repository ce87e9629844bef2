"""Check a candidate's coefficients against the run's business rules."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from shared.message import Message
from shared.options.review import ReviewOptions
from shared.schema import fold

# An approved hit is not raised again in that run until it is this much worse.
APPROVAL_MARGIN = 1.25


class Hit(Message):
    feature: str
    check: Literal["sign", "bound", "largest_change", "sign_flip"]
    value: float
    previous: float | None
    evidence: str


def find_hits(
    options: ReviewOptions,
    coefficients: Mapping[str, float],
    baselines: Sequence[Mapping[str, float]],
    approved: Sequence[Hit],
) -> list[Hit]:
    """`baselines` are the coefficients of the versions that this one follows."""
    hits = [*_level_hits(options, coefficients)]
    for baseline in baselines:
        hits += _change_hits(options, coefficients, {fold(name): value for name, value in baseline.items()})
    return [hit for hit in dict.fromkeys(hits) if not any(_covers(earlier, hit) for earlier in approved)]


def _covers(approved: Hit, hit: Hit) -> bool:
    is_same = (approved.feature, approved.check) == (hit.feature, hit.check) and hit.check != "largest_change"
    return is_same and 0 < hit.value / approved.value <= APPROVAL_MARGIN


def _level_hits(options: ReviewOptions, coefficients: Mapping[str, float]) -> Iterator[Hit]:
    named = {fold(name): (name, value) for name, value in coefficients.items()}
    for rule in options.rules:
        name, value = named.get(fold(rule.feature), (rule.feature, 0.0))
        if (rule.sign == "positive" and value < 0) or (rule.sign == "negative" and value > 0):
            evidence = f"{name} is {value:+.3g}, and should be {rule.sign}"
            yield Hit(feature=name, check="sign", value=value, previous=None, evidence=evidence)
        if rule.bound is not None and abs(value) > rule.bound:
            evidence = f"{name} is {value:+.3g}, and should stay within ±{rule.bound:g}"
            yield Hit(feature=name, check="bound", value=value, previous=None, evidence=evidence)


def _change_hits(
    options: ReviewOptions, coefficients: Mapping[str, float], baseline: Mapping[str, float]
) -> Iterator[Hit]:
    limits = {fold(rule.feature): rule.largest_change for rule in options.rules if rule.largest_change}
    for name, value in coefficients.items():
        if (previous := baseline.get(fold(name))) is None:
            continue
        move = f"{name} went from {previous:+.3g} to {value:+.3g}"
        if (limit := limits.get(fold(name))) and abs(value - previous) > limit:
            evidence = f"{move}, and may change by {limit:g}"
            yield Hit(feature=name, check="largest_change", value=value, previous=previous, evidence=evidence)
        is_large = min(abs(value), abs(previous)) >= options.large_coefficient
        if options.hold_sign_flips and is_large and value * previous < 0:
            evidence = f"{move}: a large coefficient changed its sign"
            yield Hit(feature=name, check="sign_flip", value=value, previous=previous, evidence=evidence)
