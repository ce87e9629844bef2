"""Train a model with a simulated consortium."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from coordinator.views import Decision, RunRequest, RunView, VersionView
from fedvigil.simulator.folder import Folder
from fedvigil.simulator.launch import Launch
from fedvigil.simulator.setup import Setup, sort_out
from shared.errors import RunFailed
from shared.models.file import ModelFile
from shared.options.run import RunOptions
from shared.schema import Schema
from shared.signing import Signer

if TYPE_CHECKING:
    from fedvigil.simulator.consortium import Consortium
    from fedvigil.simulator.data import BankData
    from fedvigil.simulator.members import Member

Reviewer = Callable[[VersionView], Decision | None]


@dataclass(frozen=True)
class Simulation:
    model: Path
    bank_models: list[Path]  # each bank's edition, in the order of the data
    bank_reports: list[Path]
    database: Path
    epsilon: float | None  # the most that any honest bank spent; None with privacy off
    rounds: int  # of training; the offer, counts, bins and evaluations come on top
    attackers: list[str]
    held: list[VersionView]  # the versions that a review rule stopped on the way
    run: RunView


def approve_sign_flips(version: VersionView) -> Decision | None:
    """Nobody is there to review a simulation, so it carries on past the built-in rule, and stops at the user's own."""
    if all(hit.check == "sign_flip" for hit in version.hits):
        return Decision(verdict="approve", reason="A simulation approves sign flips by itself.")
    return None


def simulate(
    data: Any,
    *,
    out: str | os.PathLike[str],
    label: str | None = None,
    schema: Schema | str | os.PathLike[str] | None = None,
    unit: str | None = None,
    ignore: str | Sequence[str] = (),
    banks: int | None = None,
    concentration: float = 1.0,
    attack: str | None = None,
    attackers: int | None = None,
    processes: bool = False,
    editions: bool = True,
    reviewer: Reviewer = approve_sign_flips,
    on_round: Callable[[RunView], None] = lambda run: None,
    **options: Any,
) -> Simulation:
    """Run the real coordinator and participants on this machine, and leave all that they make in `out`.

    `data` is a file or a pandas or Polars frame for each bank, as a list or by name; or a single one, which is split
    into `banks` banks, more unevenly the lower the `concentration`. `unit` names the customer column. The first
    `attackers` banks make the `attack`. `report` is a dictionary of options for the banks' own reports. Every other
    keyword is a run option, such as `epsilon` or `model`.
    """
    settings: dict[str, Any] = {"label": label, "unit": unit, "ignore": ignore, "banks": banks}
    settings |= {"concentration": concentration, "attack": attack, "attackers": attackers}
    settings |= {"processes": processes, "editions": editions}
    return run_simulation(data, Path(out), schema, {}, settings | options, reviewer, on_round)


def run_simulation(
    data: Any,
    out: Path,
    schema: Schema | str | os.PathLike[str] | None,
    reading: dict[str, Any],
    settings: dict[str, Any],
    reviewer: Reviewer,
    on_round: Callable[[RunView], None],
    launch: Launch | None = None,
) -> Simulation:
    """`launch` is for a caller that knew early that it would need processes. It stays the caller's to close."""
    setup, options = sort_out(settings)
    folder = Folder(out.resolve())
    with TemporaryDirectory(prefix="fedvigil-") as scratch:
        with ExitStack() as exits:
            if setup.processes and launch is None:
                launch = exits.enter_context(closing(Launch()))
            consortium = exits.enter_context(closing(_consortium(launch)))
            from coordinator.runs.drawing import draw_terms
            from fedvigil.simulator.data import load_banks

            schema, tables = load_banks(data, schema, reading, setup, options.seed, Path(scratch))
            draw_terms(schema, options, list(tables))  # a run that would be refused leaves nothing behind
            dishonest = setup.dishonest(list(tables))
            members, public_keys = _members(tables, schema, setup, options, folder)
            folder.prepare()
            consortium.start(folder, members, public_keys)
            del members  # a second copy of all the records
            run, held = _train(consortium, RunRequest(agreed_schema=schema, options=options), reviewer, on_round)
            text = consortium.model_file(run.id)
            folder.model.write_text(text, encoding="utf-8")
            rounds = sum(it.stage == "training" and it.state == "committed" for it in consortium.rounds(run.id))

        built = []
        if setup.editions:
            from fedvigil.simulator.editions import build_editions

            built = build_editions(tables, ModelFile.parse(text), folder)
    spent = [bank.privacy.epsilon or 0.0 for bank in run.banks if bank.bank not in dishonest]
    return Simulation(
        model=folder.model,
        bank_models=[model for model, _ in built],
        bank_reports=[report for _, report in built],
        database=folder.database,
        epsilon=max(spent) if options.privacy else None,
        rounds=rounds,
        attackers=dishonest,
        held=held,
        run=run,
    )


def _consortium(launch: Launch | None) -> Consortium:
    if launch:
        from fedvigil.simulator.processes import Processes

        return Processes(launch)
    from fedvigil.simulator.in_process import InProcess

    return InProcess()


def _members(
    tables: dict[str, BankData], schema: Schema, setup: Setup, options: RunOptions, folder: Folder
) -> tuple[list[Member], dict[str, str]]:
    from fedvigil.simulator.members import Member, policy_for

    signers = {name: Signer() for name in tables}
    public_keys = {name: signer.public_key for name, signer in signers.items()}
    policy = policy_for(options, setup.unit, public_keys)
    dishonest = setup.dishonest(list(tables))
    members = []
    for name, table in tables.items():
        own_attack = setup.attack if name in dishonest else None
        records = table.records(schema.columns, own_attack)
        key = signers[name].pem()
        members.append(Member(name, schema, records, policy, folder.bank(name), key, own_attack, tuple(dishonest)))
    return members, public_keys


def _train(
    consortium: Consortium, request: RunRequest, reviewer: Reviewer, on_round: Callable[[RunView], None]
) -> tuple[RunView, list[VersionView]]:
    run = consortium.submit(request)
    held = []
    while run.state in ("running", "held"):
        if run.state == "held":
            held.append(version := consortium.held(run.id))
            if (decision := reviewer(version)) is None:
                evidence = "; ".join(hit.evidence for hit in version.hits)
                raise RunFailed(f"version {version.number} is held for review, so nothing is published: {evidence}")
            run = consortium.decide(version, decision)
            continue
        before, run = run, consortium.follow(run)
        if (run.round, run.state) != (before.round, before.state):
            on_round(run)
    if run.state != "finished":
        raise RunFailed(f"the run {run.state}: {run.reason}")
    return run, held
