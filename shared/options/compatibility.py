"""The one check of which options go together. The coordinator runs it at submission, and each bank at the offer."""

import math
from collections.abc import Callable, Iterator

from shared.errors import SettingsError
from shared.options.registry import AGGREGATORS, MODELS, ModelEntry
from shared.protocol.terms import Terms
from shared.schema import fold

SMALLEST_GROUP = 3  # with two, each bank could subtract its own part from the sum and read the other's


def check_terms(terms: Terms) -> None:
    """Refuse a run that could not keep its promises, with every reason."""
    if terms.options.aggregator not in AGGREGATORS:
        raise SettingsError(
            f"there is no aggregator {terms.options.aggregator!r}; choose from {', '.join(AGGREGATORS)}"
        )
    if conflicts := [*_general(terms), *_training(terms), *_masking(terms)]:
        raise SettingsError("; ".join(conflicts))


def _general(terms: Terms) -> Iterator[str]:
    options, banks = terms.options, len(terms.banks)
    if len(set(terms.banks)) < banks:
        yield "a bank is named twice"
    if options.quorum and options.quorum > banks:
        yield f"the quorum is {options.quorum} but the run has {banks} banks; lower it"
    if options.tolerance and not AGGREGATORS[options.aggregator].is_robust:
        yield (
            f"the {options.aggregator} withstands no dishonest bank, let alone {options.tolerance}; "
            "choose a robust aggregator"
        )
    if options.tolerance and not options.secure_aggregation and banks <= 2 * options.tolerance:
        yield f"a tolerance of {options.tolerance} needs {2 * options.tolerance + 1} banks, and the run has {banks}"
    kinds = {fold(column.name): column.kind for column in terms.agreed_schema.columns}
    for rule in options.review.rules:
        if fold(rule.feature) not in kinds:
            yield f"a review rule names {rule.feature!r}, which the schema does not have"
        elif kinds[fold(rule.feature)] == "category" or not MODELS[options.model].has_coefficients:
            yield (
                f"the review rule for {rule.feature!r} could never hit: only the numbers and booleans of "
                f"{_models(lambda entry: entry.has_coefficients)} have a coefficient"
            )


def _training(terms: Terms) -> Iterator[str]:
    options, training = terms.options, terms.options.training
    if not MODELS[options.model].trains_locally:
        others = _models(lambda entry: entry.trains_locally)
        if given := training.model_dump(exclude_defaults=True):
            yield f"training.{next(iter(given))} is for {others}, and the model is {options.model}"
        if options.evaluation.early_stopping:
            yield f"early stopping is for {others}, and the model is {options.model}"
        return
    if training.hidden and not MODELS[options.model].has_hidden_layers:
        others = _models(lambda entry: entry.has_hidden_layers)
        yield f"training.hidden is for {others}, and the model is {options.model}"
    if training.top_k and AGGREGATORS[options.aggregator].is_coordinate_wise:
        yield f"most of a top_k update is zeros, which is all that the {options.aggregator} would keep; use the default"
    if training.adaptive_clip and not options.protects_institution:
        yield "training.adaptive_clip is for private runs whose unit is the institution"
    if training.clip and not options.privacy:
        yield "training.clip has no effect with privacy off; drop one of the two"
    if training.client_fraction:
        sampled = math.ceil(training.client_fraction * len(terms.banks) - 1e-9)
        if sampled < (needed := max(options.quorum or 1, 2 * (options.tolerance or 0) + 1)):
            yield f"a round asks {sampled} banks, and the quorum and tolerance need {needed}; raise client_fraction"


def _masking(terms: Terms) -> Iterator[str]:
    options, groups = terms.options, terms.groups
    if not options.secure_aggregation:
        if groups:
            yield "the run has masking groups but no secure aggregation"
        return
    if sorted(bank for group in groups for bank in group) != sorted(terms.banks):
        yield "each bank must be in exactly one masking group"
    if any(len(group) < SMALLEST_GROUP for group in groups):
        yield f"secure aggregation needs at least {SMALLEST_GROUP} banks in a sum"
    if options.training.top_k:
        yield "top_k sends other positions from each bank, so its masks would not cancel; drop one of the two"
    if (options.training.client_fraction or 1) < 1:
        yield "a secure sum needs its whole group in every round; set training.client_fraction to 1"
    tolerance = options.tolerance
    if tolerance is None and options.aggregator != "default" and AGGREGATORS[options.aggregator].is_robust:
        tolerance = 1  # whoever names a robust rule must not get a mean in its place
    if tolerance and len(groups) <= 2 * tolerance:
        yield (
            f"masks hide what a robust rule inspects, so withstanding {tolerance} dishonest takes {2 * tolerance + 1} "
            f"groups of {SMALLEST_GROUP}, and the run has {len(terms.banks)} banks; add banks, or use aggregator `mean`"
        )


def _models(fits: Callable[[ModelEntry], bool]) -> str:
    *others, last = (name for name, entry in MODELS.items() if fits(entry))
    return f"the models {', '.join(others)} and {last}" if others else f"the model {last}"
