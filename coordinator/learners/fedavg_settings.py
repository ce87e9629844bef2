"""FedAvg's settings. Nobody can tune on private data, so unset ones follow from released counts and known noise."""

import math
from dataclasses import dataclass

from coordinator.learners.learner import Context
from coordinator.learners.survey import Survey
from shared.accounting import PART_SHARES
from shared.models.flat import Network
from shared.options.registry import MODELS
from shared.options.run import RunOptions
from shared.options.training import Rebalancing, TrainingOptions
from shared.protocol.train import MAX_BATCHES

ROUNDS = 20
BATCH_ROWS = 64, 256
STRIDE = 1.0  # in log-odds for a row one spread from typical; it only bites when the learning rate is too high

# On exact gradients: the learning rate times the rare class's weight, and what that should add up to over a run.
EXACT_STEPS = 0.02, 0.2
EXACT_TRAVEL = 150
EXACT_RATES = 0.01, 1.0

# Under privacy: the clip, as a share of a typical row's norm; the first step's length, if all frauds pulled one way;
# and the noise that a run at the first round's learning rate would leave in each parameter.
LINEAR = 0.3, 1.0, 0.4
DEEP = 0.6, 0.5, 0.15


@dataclass(frozen=True)
class Balance:
    """What rebalancing does to the loss. The class weights have a mean of 1, so a penalty keeps its meaning."""

    kind: Rebalancing
    class_weights: tuple[float, float]
    per_fraud: float  # synthetic rows
    tilt: float  # the factor by which the odds of fraud rise; the model's intercept is corrected for it

    @classmethod
    def choose(cls, given: TrainingOptions, rate: float) -> Balance:
        kind, weight = given.rebalance or "none", 1.0
        if kind == "class-weights":
            balanced = min(max((1 - rate) / rate, 1.0), 1e6)
            weight = balanced if given.fraud_weight == "balanced" else given.fraud_weight or math.sqrt(balanced)
        per_fraud = given.smote.per_fraud(1 - rate, rate) if kind == "smote" else 0.0
        mean = 1 - rate + rate * weight
        return cls(kind, (1 / mean, weight / mean), per_fraud, weight * (1 + per_fraud))

    @property
    def fraud_pull(self) -> float:
        """A fraud's whole weight, with that of its synthetic rows."""
        return self.class_weights[1] * (1 + self.per_fraud)


@dataclass(frozen=True)
class Pace:
    batches: int
    learning_rate: float
    clip: float
    batch_rows: int | None = None


def hidden_layers(options: RunOptions) -> tuple[int, ...]:
    """Every parameter gets noise of its own, so a private network is small."""
    if not MODELS[options.model].has_hidden_layers:
        return ()
    return options.training.hidden or ((16,) if options.privacy else (64, 32))


def epochs_and_fraction(options: RunOptions, banks: int) -> tuple[int, float]:
    given = options.training
    epochs, fraction = (3, 1.0) if banks < 10 else (2, 1.0) if banks < 50 else (2, 0.3)
    if given.non_iid:
        epochs, fraction = 1, min(fraction, 0.5)
    if options.secure_aggregation or options.quorum or options.tolerance:
        fraction = 1.0  # these were set with all the banks in mind
    return given.local_epochs or epochs, given.client_fraction or fraction


def choose_pace(context: Context, found: Survey, network: Network, balance: Balance, share: float) -> Pace:
    """`share` is that of the training budget."""
    options, given = context.options, context.options.training
    rounds, banks = options.rounds or ROUNDS, len(found.sizes)
    units, rarer = found.size * PART_SHARES["training"], min(found.fraud_rate, 1 - found.fraud_rate)
    epochs = rounds * epochs_and_fraction(options, banks)[0]
    # Training gets no share of a secure sum's savings.
    unit_noise = found.unit_noise * math.sqrt(context.sharers / share)

    clip_share, step, scatter = DEEP if network.hidden else LINEAR

    def batches_of(rows: float) -> int:
        return min(max(round(units / banks / rows), 1), MAX_BATCHES)

    rows = _within(units / banks / 32, BATCH_ROWS)
    exact_batches = batches_of(given.batch_size or rows)
    # The loss curves in proportion to the weight of the rare class, so the rarer it is, the longer a step may be.
    exact_step = _within(EXACT_TRAVEL / (epochs * exact_batches), EXACT_STEPS)
    exact_rate = _within(exact_step / min(rarer * balance.fraud_pull, 0.5), EXACT_RATES)
    if not options.privacy:
        return Pace(exact_batches, given.learning_rate or exact_rate, clip=1.0)
    if options.privacy_unit == "institution":
        clip = _within(scatter * found.size / (unit_noise * rounds), (1e-4, 2.0))
        return Pace(1, given.learning_rate or exact_rate, given.clip or clip, given.batch_size or BATCH_ROWS[1])

    width = math.sqrt(network.terms)
    # Clipping biases the model and noise scatters it, so the clip loosens as the frauds stand out from the noise.
    signal = units * rarer / (unit_noise * width)
    clip = given.clip or clip_share * width * _within((signal / 6) ** 0.25, (0.7, 12))
    clip *= balance.fraud_pull
    steady_rate = step / (rarer * clip)
    # With whole-set batches, this rate lets the run's noise add up to a set amount in each parameter.
    quiet_rate = scatter * units / (unit_noise * clip * epochs)
    # Sampling earns no privacy here, so B batches make B^1.5 times the noise. They come only when there is room.
    spare = int(max(quiet_rate / (given.learning_rate or steady_rate), 1.0) ** (2 / 3))
    batches = exact_batches if given.batch_size else min(spare, exact_batches)
    sampled_rate = exact_rate * exact_batches / batches
    rate = min(steady_rate, quiet_rate / batches**1.5, sampled_rate)
    return Pace(batches, given.learning_rate or _within(rate, (1e-8, 1e4)), min(clip, 1e11))


def _within(value: float, limits: tuple[float, float]) -> float:
    return min(max(value, limits[0]), limits[1])
