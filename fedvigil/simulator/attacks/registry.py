"""The attacks, by the name that `--attack` gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fedvigil.simulator.attacks import forgeries, poisons
from participant.privacy.snapshot import Records
from shared.arrays import Floats


@dataclass(frozen=True)
class Attack:
    poison: Callable[[Records], Records] | None = None
    forge: Callable[[forgeries.Sight], Floats] | None = None
    needs_peers: bool = False  # it waits to see the honest banks' releases
    forges_counts: bool = False  # most give their true size, so as to keep their weight


ATTACKS: Mapping[str, Attack] = {
    "scale": Attack(forge=forgeries.scale),
    "signflip": Attack(forge=forgeries.flip_sign),
    "labelflip": Attack(poison=poisons.flip_labels),
    "hide": Attack(poison=poisons.hide_fraud),
    "ipm": Attack(forge=forgeries.inner_product, needs_peers=True),
    "alie": Attack(forge=forgeries.little_is_enough, needs_peers=True),
    "nan": Attack(forge=forgeries.not_a_number),
    "inflate": Attack(forge=forgeries.inflate, forges_counts=True),
    "backdoor": Attack(poison=poisons.plant_backdoor),
    "bins": Attack(forge=forgeries.poison_survey, forges_counts=True),
    "adaptive-drift": Attack(forge=forgeries.adaptive_drift, needs_peers=True),
    "adaptive-oppose": Attack(forge=forgeries.adaptive_oppose, needs_peers=True),
}


def poison_records(name: str, records: Records) -> Records:
    poison = ATTACKS[name].poison
    return poison(records) if poison else records
