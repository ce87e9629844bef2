"""Whether a run is likely to be worth its budget, from public figures alone. It asks no bank anything."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from shared.accounting import epsilon_of, mu2_for
from shared.errors import SettingsError
from shared.message import Message
from shared.options.compatibility import SMALLEST_GROUP
from shared.options.registry import MODELS
from shared.options.run import RunOptions

Verdict = Literal["unlikely", "doubtful", "useful", "strong"]

# docs/detection.md has the measurements behind these steps of the signal.
USEFUL = 6.0
STEPS: tuple[tuple[float, Verdict, str], ...] = (
    (50.0, "strong", "privacy should cost the model little"),
    (USEFUL, "useful", "the model should find the main patterns and miss finer ones"),
    (2.0, "doubtful", "only a blatant pattern will show through the noise"),
    (0.0, "unlikely", "the model will be mostly noise"),
)
FEWEST_FRAUDS = 5  # for each feature, below which even exact training is unsteady


class Forecast(Message):
    verdict: Verdict
    signal: float | None = Field(description="Frauds ÷ (noise × √features); null with privacy off")
    summary: str
    advice: tuple[str, ...] = Field(description="What would help")


def forecast(
    options: RunOptions, sizes: Sequence[float], fraud_rate: float, features: int, groups: int = 1
) -> Forecast:
    """`sizes` are the banks' rough numbers of units, `fraud_rate` is the share of units with any fraud, and `groups`
    is the number of secure sums, if the run has any.

    It knows how much noise there will be, and not whether the features say anything about fraud.
    """
    if not (sizes and all(1 <= size <= 1e12 for size in sizes)):
        raise SettingsError("a forecast needs each bank's size, from 1 to 10¹²; give rough numbers of units")
    if not 0 < fraud_rate < 1:
        raise SettingsError(f"the fraud rate is {fraud_rate}; give a share between 0 and 1, such as 0.002")
    if features < 1:
        raise SettingsError(f"there are {features} features; a model needs at least 1")
    frauds = sum(sizes) * min(fraud_rate, 1 - fraud_rate)
    too_few = frauds < FEWEST_FRAUDS * features
    scarce = [f"{frauds:.0f} frauds are few for {features} features: add history, or drop features"] if too_few else []
    if not options.privacy:
        summary = "privacy is off, so the model should match one trained on the pooled records"
        return Forecast(verdict="doubtful" if too_few else "strong", signal=None, summary=summary, advice=tuple(scarce))

    signal = _signal(options, len(sizes), groups, frauds, features)
    step = next(place for place, (least, _, _) in enumerate(STEPS) if signal >= least)
    advice = [*_advice(options, len(sizes), features, signal, STEPS[step - 1][0])] if step else []
    _, verdict, outlook = STEPS[max(step, 2) if too_few else step]
    summary = f"about {frauds:,.0f} frauds and {features} features give a signal of {signal:.3g}: {outlook}"
    return Forecast(verdict=verdict, signal=signal, summary=summary, advice=(*scarce, *advice))


def _signal(options: RunOptions, banks: int, groups: int, frauds: float, features: int) -> float:
    """The frauds' pull on one feature's weight, in standard deviations of the noise that the whole budget buys."""
    sharers = banks // groups - 1 if options.secure_aggregation and _can_share_noise(options, banks) else 1
    overlap = options.banks_per_customer ** (2 if options.secure_aggregation else 1)
    noise = math.sqrt(banks / sharers * overlap / mu2_for(options.epsilon, options.delta))
    # An institution pulls as one unit, and is replaced, not removed, which doubles the noise.
    return (banks / 2 if options.privacy_unit == "institution" else frauds) / (noise * math.sqrt(features))


def _can_share_noise(options: RunOptions, banks: int) -> bool:
    """FedAvg's local steps use their noised values outside the sum, so each bank adds the full noise."""
    return banks >= SMALLEST_GROUP and not MODELS[options.model].trains_locally


def _advice(options: RunOptions, banks: int, features: int, signal: float, wanted: float) -> Iterator[str]:
    gap = wanted / signal
    if options.privacy_unit == "institution":
        yield f"protecting whole institutions takes about {banks * gap * gap:,.0f} of them; protect customers instead"
        return
    if not options.secure_aggregation and _can_share_noise(options, banks) and options.banks_per_customer < banks - 1:
        gain = math.sqrt((banks - 1) / options.banks_per_customer)
        yield (
            f"one secure sum of all banks (--secure-aggregation --aggregator mean) multiplies the signal "
            f"by {gain:.1f}, but withstands no dishonest bank"
        )
    more = math.ceil(100 * (gap - 1))
    yield f"{more:,}% more frauds at the same banks, as from a longer history, would give a signal of {wanted:g}"
    if (fewer := int(features / gap**2)) >= 3:
        yield f"so would keeping only the {fewer} features that matter most"
    if (epsilon := epsilon_of(min(mu2_for(options.epsilon, options.delta) * gap**2, 100), options.delta)) <= 8:
        yield f"so would ε = {math.ceil(epsilon * 10) / 10:g}, if the banks' policies allow it"
