"""How a run would spend its budget, found by running its real learner on made-up answers. No bank is asked."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from coordinator.learners.forecast import Forecast, forecast
from coordinator.learners.learner import Aggregate, Context, Step
from coordinator.learners.registry import LEARNERS
from coordinator.runs.drawing import draw_terms
from participant.privacy.block import Block
from participant.privacy.clipping import clipped_sum
from participant.work import prepare
from shared.accounting import Cost, epsilon_of
from shared.arrays import Floats
from shared.message import Message
from shared.options.run import RunOptions
from shared.protocol.measure import Measure
from shared.protocol.terms import Terms
from shared.protocol.work import Estimate
from shared.queries.counts import ReleasedCounts
from shared.schema import Schema

SAMPLE_ROWS = 2000


class StagePlan(Message):
    """Shares are of the run's μ², for the bank that is asked most. Noise is σ ÷ sensitivity, at one bank."""

    stage: str
    rounds: int
    training_share: float
    holdout_share: float
    epsilon_so_far: float | None
    least_noise: float = Field(description="Of the stage's rounds, each taken as one release")
    most_noise: float


class Plan(Message):
    stages: tuple[StagePlan, ...]
    textbook_noise: float | None = Field(description="√(2 ln(1.25/δ)) × training rounds × banks ÷ ε")
    forecast: Forecast


@dataclass(frozen=True)
class _Round:
    stage: str
    banks: tuple[str, ...]
    cost: Cost
    sharers: float


def plan_run(options: RunOptions, schema: Schema, sizes: Sequence[float], fraud_rate: float) -> Plan:
    """`sizes` are the banks' rough numbers of units. A run that stops early spends less than its plan."""
    terms = draw_terms(schema, options, [f"bank {number}" for number in range(len(sizes))])
    outlook = forecast(options, sizes, fraud_rate, len(schema.columns), len(terms.groups) or 1)
    by_stage: dict[str, list[_Round]] = defaultdict(list)
    for each in _rehearse(terms, sizes, fraud_rate):
        by_stage[each.stage].append(each)

    stages, so_far = [], []
    for stage, rounds in by_stage.items():
        so_far += rounds
        cost = _most_paid(rounds)
        noises = [1 / math.sqrt(each.cost.mu2 * each.sharers) if options.privacy else 0.0 for each in rounds]
        stages.append(
            StagePlan(
                stage=stage,
                rounds=len(rounds),
                training_share=cost.training / terms.cap,
                holdout_share=cost.holdout / terms.cap,
                epsilon_so_far=epsilon_of(_most_paid(so_far).mu2, options.delta) if options.privacy else None,
                least_noise=min(noises),
                most_noise=max(noises),
            )
        )
    textbook = math.sqrt(2 * math.log(1.25 / options.delta)) * len(by_stage["training"]) * len(sizes) / options.epsilon
    return Plan(stages=tuple(stages), textbook_noise=textbook if options.privacy else None, forecast=outlook)


def _most_paid(rounds: Sequence[_Round]) -> Cost:
    paid: dict[str, Cost] = defaultdict(Cost)
    for each in rounds:
        for bank in each.banks:
            paid[bank] += each.cost
    return max(paid.values(), key=lambda cost: cost.mu2)


def _rehearse(terms: Terms, sizes: Sequence[float], fraud_rate: float) -> Iterator[_Round]:
    context, sample = Context(terms, terms.banks), _sample(terms.agreed_schema, fraud_rate)
    counts = {
        bank: ReleasedCounts(size * (1 - fraud_rate), size * fraud_rate, 0.0, terms.options.protects_institution)
        for bank, size in zip(terms.banks, sizes, strict=True)
    }
    learner = LEARNERS[terms.options.model](context)
    step = next(learner)
    while True:
        banks, sharers = step.banks or terms.banks, context.sharers if isinstance(step.work, Measure) else 1.0
        yield _Round(step.stage, banks, step.work.cost(terms), sharers)
        nothing = {name: np.zeros(length) for name, length in step.work.lengths().items()}
        readings = {bank: step.work.read(nothing, counts[bank], terms) for bank in banks}
        size, estimates = sum(reading.size for reading in readings.values()), {}
        for name, estimate in readings[banks[0]].sums.items():
            noise = math.hypot(*(reading[name].noise * reading.size for reading in readings.values()))
            mean = _made_up(step, name, sample, counts[banks[0]])
            estimates[name] = Estimate(estimate.mean if mean is None else mean, noise / size / math.sqrt(sharers))
        if terms.groups:
            context.sharers = min(map(len, terms.groups)) - 1  # under a policy that allows for one colluder
        try:
            step = learner.send(Aggregate(size, estimates, readings))
        except StopIteration:
            return


def _made_up(step: Step, name: str, sample: Block, counts: ReleasedCounts) -> Floats | None:
    """A query's mean. Updates and scores stay at zero, so that no learner finds a reason to stop early."""
    if not isinstance(step.work, Measure) or (query := step.work.requests[name].query).kind == "scores":
        return None
    if query.kind == "counts":
        return np.asarray(np.divide([counts.clean, counts.fraud], counts.clean + counts.fraud))
    return clipped_sum(prepare(query, counts), [sample]) / SAMPLE_ROWS


def _sample(schema: Schema, fraud_rate: float) -> Block:
    random = np.random.default_rng(0)
    columns = [
        random.normal(size=SAMPLE_ROWS) if column.kind == "number" else random.integers(column.levels, size=SAMPLE_ROWS)
        for column in schema.columns
    ]
    labels = (np.arange(SAMPLE_ROWS) < fraud_rate * SAMPLE_ROWS).astype(np.float64)
    return Block(np.array(columns, dtype=np.float64).T, labels, np.zeros((SAMPLE_ROWS, 2), dtype=np.uint64))
