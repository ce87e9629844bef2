"""FedAvg, for logistic regression and the MLP: banks train locally, and their updates are averaged."""

import math

import numpy as np

from coordinator.learners.calibration import calibrate_and_propose
from coordinator.learners.evaluation import evaluate
from coordinator.learners.fedavg_sampling import Rota
from coordinator.learners.fedavg_settings import (
    ROUNDS,
    STRIDE,
    Balance,
    choose_pace,
    epochs_and_fraction,
    hidden_layers,
)
from coordinator.learners.fedavg_smote import POOL_SHARE, draw_pool
from coordinator.learners.fedavg_stopping import WATCH_SHARE, Watch, is_watched
from coordinator.learners.learner import Context, Stage, Step
from coordinator.learners.survey import Survey, survey
from coordinator.learners.survey_terms import plain_encoder
from shared.arrays import Floats
from shared.errors import RunFailed
from shared.models.encoder import MAX_TERMS, Encoder
from shared.models.flat import MAX_PARAMETERS, MAX_WEIGHT, Network, bounded
from shared.models.linear import LinearModel
from shared.models.mlp import MlpModel
from shared.options.registry import AGGREGATORS
from shared.protocol.train import Rebalance, Train
from shared.protocol.work import Estimate

LARGEST = MAX_WEIGHT / 10  # whatever an update does, the model stays valid, also once it is calibrated
WITHIN_CLIP = 0.8  # the share of institutions whose updates an adaptive clip leaves whole


def fedavg(context: Context) -> Stage[None]:
    _check_size(context)
    options = context.options
    found = yield from survey(context)
    encoder, share, smote = plain_encoder(found), 1 - found.spent, None
    if options.training.rebalance == "smote":
        needs_pool = options.privacy and options.privacy_unit != "institution"
        pool = (yield from draw_pool(context, encoder)) if needs_pool else None
        share, smote = share - POOL_SHARE * needs_pool, Rebalance(options=options.training.smote, pool=pool)
    training = Training(context, found, encoder, smote, share)

    every, left = options.evaluation.every, 1 - found.holdout_spent
    looks = range(every, training.rounds + every, every)  # the last look is at the last round
    watch = Watch(context) if is_watched(context, found, len(looks)) else None
    while training.done < training.rounds and (yield from training.round()):
        context.propose(model := training.model())
        if watch and (training.done in looks or training.done == training.rounds):
            evaluation = yield from evaluate(context, model, left * WATCH_SHARE / len(looks))
            watch.record(training.done, model, evaluation.overall.average_precision)
            if watch.has_stalled(training.done) and training.done < training.rounds:
                context.note(f"Training stopped early, after round {training.done}: AP has stopped gaining.")
                break

    final = training.model()
    if watch and watch.best and watch.best.round < training.done:
        context.note(f"Rolled back to the version after round {watch.best.round} of training, which had the best AP.")
        final = watch.best.model
    training.report()
    left *= 1 - WATCH_SHARE if watch else 1
    if options.privacy:  # clipping holds back frauds more than clean rows, so the scores run low
        yield from calibrate_and_propose(context, final, final.rescaled, left)
    else:
        context.propose(final, (yield from evaluate(context, final, left)))


class Training:
    """The parameters, and the rounds that move them."""

    def __init__(self, context: Context, found: Survey, encoder: Encoder, smote: Rebalance | None, share: float):
        options, given = context.options, context.options.training
        self.rounds, self.done = options.rounds or ROUNDS, 0
        self._context, self._releases = context, 0
        network = Network(encoder.width, hidden_layers(options))
        balance = Balance.choose(given, found.fraud_rate)
        pace = choose_pace(context, found, network, balance, share)
        epochs, fraction = epochs_and_fraction(options, len(context.banks))
        self._rota = Rota(len(context.banks), fraction, self.rounds, context.random) if fraction < 1 else None
        self._first_rate, self._shift = pace.learning_rate, math.log(balance.tilt)
        # Steering doubles a release and its noise. It pays where there is one optimum, and nothing else blurs it.
        is_steered = not (options.privacy or network.hidden or self._rota or given.top_k)
        log_odds = math.log(found.fraud_rate / (1 - found.fraud_rate))
        self._work = Train(
            inputs=context.columns,
            encoder=encoder,
            hidden=network.hidden or None,
            parameters=network.initial(log_odds + self._shift, context.random),
            first_epoch=0,
            epochs=epochs,
            batches=pace.batches,
            batch_rows=pace.batch_rows,
            learning_rate=pace.learning_rate,
            stride=STRIDE,
            l1=given.l1,
            l2=given.l2,
            class_weights=balance.class_weights,
            smote=smote,
            common_gradient=np.zeros(network.size) if is_steered else None,
            clip=pace.clip,
            asks_within_clip=given.adaptive_clip,
            mu2=context.mu2("training", share / (self._rota.most_turns if self._rota else self.rounds)),
            top_k=math.ceil(given.top_k * network.size) if given.top_k else None,
        )

    def round(self) -> Stage[bool]:
        """False if no bank has a turn left."""
        work, banks = self._work, self._rota.draw(self._context.banks) if self._rota else None
        if banks == ():
            return False
        aggregate = yield Step("training", work, banks)
        self.done += 1
        self._releases += len(aggregate.readings)
        # Slowing down to nothing averages out the noise of batches and of privacy, and keeps exact zeros.
        slowed = 1 - self.done / self.rounds
        changes = {
            "parameters": np.clip(_moved(work, aggregate["update"]), -LARGEST, LARGEST),
            "first_epoch": self.done * work.epochs,
            "learning_rate": max(self._first_rate * slowed, 1e-8),
            "stride": max(STRIDE * slowed, 1e-8),
        }
        if work.common_gradient is not None:
            changes["common_gradient"] = bounded(aggregate["gradient"].mean)
        if work.asks_within_clip:
            changes["clip"] = _adapted(work.clip, aggregate["within_clip"])
        self._work = work.model_copy(update=changes)
        return True

    def model(self) -> LinearModel | MlpModel:
        work = self._work
        *weights, bias = work.parameters.tolist()
        bias -= self._shift
        if work.hidden:
            return MlpModel(inputs=work.inputs, encoder=work.encoder, hidden=work.hidden, parameters=(*weights, bias))
        return LinearModel(inputs=work.inputs, encoder=work.encoder, weights=tuple(weights), intercept=bias)

    def report(self) -> None:
        work, options, banks = self._work, self._context.options, len(self._context.banks)
        if self._rota and AGGREGATORS[options.aggregator].is_robust and options.tolerance is None:
            asked = self._rota.per_round
            if (withstood := (asked - 1) // 3) < (banks - 1) // 3:
                self._context.note(
                    f"Each round of training asked {asked} of {banks} banks, and so withstood {withstood} dishonest, "
                    f"not {(banks - 1) // 3}. For the full tolerance, set training.client_fraction to 1."
                )
        if work.sparse:
            dense, sent = (8 * self._releases * size for size in (work.network.size, work.sparse.length))
            self._context.note(f"Top-k sent {sent:,} bytes of updates in place of {dense:,}, saving {dense - sent:,}.")
        if work.l1 and not work.network.layers(work.parameters)[0][0].any():
            self._context.note(f"The L1 penalty of {work.l1:g} left no weight on any feature; lower training.l1.")


def _moved(work: Train, update: Estimate) -> Floats:
    moved = work.parameters + update.mean
    if work.batch_rows is None:
        return work.network.shrink(moved, work.travel * work.l1)
    # Institutions apply the penalty themselves, and noise then hides their zeros.
    return np.where(np.abs(moved) < 2 * update.noise * work.network.penalised * bool(work.l1), 0.0, moved)


def _adapted(clip: float, bits: Estimate) -> float:
    """A geometric step towards the wanted percentile: the shorter, the noisier the count of updates within the clip."""
    excess = min(max((float(bits.mean[0]) + 1) / 2 - WITHIN_CLIP, -1.0), 1.0)
    return min(max(clip * math.exp(-excess / (1 + bits.noise**2)), 1e-4), 1e4)


def _check_size(context: Context) -> None:
    """Before anything is spent, so by the most terms that the schema could give."""
    terms = min(sum(2 if column.kind == "number" else column.levels + 1 for column in context.columns), MAX_TERMS)
    hidden = hidden_layers(context.options)
    if (size := Network(terms, hidden).size) > MAX_PARAMETERS:
        raise RunFailed(
            f"training.hidden {list(hidden)} could need {size:,} parameters, and the limit is {MAX_PARAMETERS:,}; "
            "choose narrower layers"
        )
