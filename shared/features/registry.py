"""The features, by the name of their column, and in its order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from shared.arrays import Flags, Floats, Integers
from shared.features.formulas import flow, partners, structuring, timing, volume
from shared.features.statements import Statements

Values = Floats | Integers | Flags


@dataclass(frozen=True)
class Feature:
    formula: Callable[[Statements], Values]
    meaning: str  # as a score's reasons put it


# A column for each window, with one row per account or per transaction.
WINDOW_FEATURES: Mapping[str, Feature] = {
    "count": Feature(volume.count, "number of transactions"),
    "mean_amount": Feature(volume.mean_amount, "mean amount"),
    "night_share": Feature(timing.night_share, "share of transactions at night"),
    "counterparties": Feature(partners.counterparties, "number of counterparties"),
    "inflow_outflow_ratio": Feature(flow.inflow_outflow_ratio, "ratio of money in to money out"),
    "concentration": Feature(partners.concentration, "concentration on few counterparties"),
    "pass_through": Feature(flow.pass_through, "share of outflow that closely follows an inflow"),
    "round_share": Feature(structuring.round_share, "share of round amounts"),
    "near_threshold_share": Feature(
        structuring.near_threshold_share, "share of amounts just under the reporting threshold"
    ),
    "change": Feature(volume.change, "turnover against the account's own past"),
}
# One column, with one row per transaction.
TRANSACTION_FEATURES: Mapping[str, Feature] = {
    "transaction_amount": Feature(volume.transaction_amount, "amount"),
    "is_inflow": Feature(flow.is_inflow, "money coming in"),
    "is_night": Feature(timing.is_night, "made at night"),
    "is_round": Feature(structuring.is_round, "round amount"),
    "is_near_threshold": Feature(structuring.is_near_threshold, "just under the reporting threshold"),
    "is_new_counterparty": Feature(partners.is_new_counterparty, "first dealing with this counterparty"),
    "hours_since_previous": Feature(timing.hours_since_previous, "hours since the previous transaction"),
    "amount_to_usual": Feature(volume.amount_to_usual, "amount against the account's usual"),
}
