"""One very large bank, and very many banks."""

import shutil
import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.speed.measuring import FEDVIGIL, Bench, generated_table, peak_memory, show
from coordinator.access.principals import add_principal
from coordinator.api.app import create_app
from coordinator.audit.verify import verify_database
from coordinator.database.opening import open_database
from coordinator.server import listen
from coordinator.views import RunRequest, RunView
from participant.bank import Bank
from participant.client import Client
from participant.holdings import Holdings
from participant.http_link import Connection, HttpLink
from participant.privacy.ledger import Ledger
from participant.privacy.policy import Policy
from participant.privacy.snapshot import Records
from shared.schema import Column, Schema
from shared.signing import Signer
from tests.conftest import Postgres
from tests.hosted import serving

PART_ROWS = 500_000
BANKS, FEATURES = 200, 30
SCHEMA = Schema(label="fraud", columns=tuple(Column(name=f"x{place}") for place in range(FEATURES)))


def many_rows(bench: Bench) -> None:
    (table := bench.folder / "table").mkdir()
    for rows in (2_000_000, 20_000_000):
        for part in range(len(list(table.iterdir())), rows // PART_ROWS):
            generated_table(PART_ROWS, FEATURES, part).write_parquet(table / f"{part:03}.parquet", compression="lz4")
        for model in ("scorecard", "logistic", "trees"):
            started = time.perf_counter()
            words = ("simulate", table, "--label", "fraud", "--model", model, "--out", bench.folder / "run")
            peaks = peak_memory((*FEDVIGIL, *words, "--no-editions"))
            show(f"One bank of {rows:,} × {FEATURES}, {model}", time.perf_counter() - started, "s")
            show("  its peak memory, with the coordinator", peaks[0], "MiB")


def many_banks(bench: Bench) -> None:
    """The coordinator has this process to itself. The banks are threads of one other, each with its own ledger."""
    signers = {f"bank-{number}": Signer() for number in range(BANKS)}
    with ExitStack() as exits:
        postgres = Postgres()
        exits.callback(shutil.rmtree, postgres.folder)
        exits.callback(postgres.stop)
        location = postgres.new_database()
        database = exits.enter_context(closing(open_database(location, Signer())))
        with database.write() as transaction:
            add = partial(add_principal, transaction, "operator")
            token = add("operator", "operator")
            members = [(name, add(name, "member", it.public_key), it.pem()) for name, it in signers.items()]
        listener = exits.enter_context(listen("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        exits.enter_context(serving(create_app(database), listener))
        banks = get_context("spawn").Process(target=_run_banks, args=(bench.folder, url, members))
        banks.start()
        exits.callback(banks.kill)

        api = exits.enter_context(Connection(url, token))
        run = api.ask("POST", "/v1/runs", RunRequest(agreed_schema=SCHEMA), RunView)
        run = api.ask("GET", f"/v1/runs/{run.id}?wait=25&after_round=0", None, RunView)
        started, cpu = time.perf_counter(), time.process_time()
        while run.state == "running":
            run = api.ask("GET", f"/v1/runs/{run.id}?wait=25", None, RunView)
        elapsed, cpu = time.perf_counter() - started, time.process_time() - cpu
        joined = sum(bank.state == "joined" for bank in run.banks)
        show(f"A default run of {joined} banks on PostgreSQL: {run.state}", elapsed, "s", f"{run.round} rounds")
        show("  the coordinator's processor time for each round", cpu / run.round, "s")
        started = time.perf_counter()
        faults = verify_database(location).faults
        show("  verifying its log", time.perf_counter() - started, "s", f"{len(faults)} faults")


def _run_banks(folder: Path, url: str, members: list[tuple[str, str, bytes]]) -> None:
    for seed, (name, token, key) in enumerate(members):
        table = generated_table(2000, FEATURES, seed)
        records = Records(table.drop("fraud").to_numpy(), table["fraud"].to_numpy() == 1)
        holdings = Holdings(SCHEMA, partial(lambda records, columns: records, records))
        bank = Bank(name, holdings, Policy(population="all"), Ledger(folder / f"{name}.db"), Signer.from_pem(key))
        threading.Thread(target=Client(bank, HttpLink(url, token)).run, args=[threading.Event()]).start()
