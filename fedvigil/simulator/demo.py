"""Five banks train a money-laundering model from their raw transaction logs, while one of them cheats."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from coordinator.views import RunView
from fedvigil.simulator.simulation import Simulation, simulate
from fedvigil.simulator.synthetic import write_consortium
from participant.edition.ranking import rank
from participant.features import load
from shared.errors import SettingsError
from shared.models.file import ModelFile

ATTACK = "signflip"


@dataclass(frozen=True)
class Trial:
    """The model on generated accounts that no bank had. These figures are exact, since nobody's privacy is at stake."""

    accounts: int
    launderers: int
    average_precision: float
    roc_auc: float
    top_precision: float


def run_demo(out: Path, say: Callable[[str], None], on_round: Callable[[RunView], None]) -> tuple[Simulation, Trial]:
    data = out / "demo-data"
    if data.exists() and not (data / "held_back" / "held_back.toml").exists() and any(data.iterdir()):
        raise SettingsError(f"{data} exists, and no finished demo made it; remove it, or choose another --out folder")
    say("Generating the transaction logs of five banks, each with its own customers and laundering patterns.")
    banks = write_consortium(data)
    say("Starting a coordinator and five participants. The first bank will send poisoned releases.")
    logs = {f"bank-{number}": source for number, source in enumerate(banks.banks, 1)}
    result = simulate(
        logs, schema=banks.schema, out=out, attack=ATTACK, processes=True, editions=False, on_round=on_round
    )
    model, unseen = ModelFile.parse(result.model.read_bytes()).model, load(banks.held_back, banks.schema)
    ranking = rank(model.margins(unseen.matrix(model.inputs)), unseen.labels)
    figures = map(float, (ranking.average_precision, ranking.roc_auc, ranking.top_precision))
    return result, Trial(len(unseen), int(unseen.labels.sum()), *figures)
