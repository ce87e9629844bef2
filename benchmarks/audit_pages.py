"""Time a page of each audit endpoint over HTTP, with every combination of filters, on a log of a million events.

    python benchmarks/audit_pages.py DATABASE [--events N]

DATABASE is a new SQLite file or the URL of an empty PostgreSQL database. It is filled with rows shaped like a
consortium's, but unsigned. Each request counts with the best of up to three tries, so the cache is warm.
"""

import argparse
import statistics
import threading
import time
from itertools import combinations

import httpx
from sqlalchemy import func, select, text

from coordinator.access.principals import add_principal
from coordinator.api.app import create_app
from coordinator.audit.log import timestamp
from coordinator.database.opening import open_database
from coordinator.database.tables import audit_events
from coordinator.server import Server, listen
from shared.options.run import RunOptions
from shared.protocol.terms import Terms
from shared.schema import Column, Schema
from shared.signing import Signer

BANKS, ROUNDS, LONG_RUN = 10, 20, 1000
PER_ROUND = BANKS + 3  # an opening, the releases, an aggregation and a version
START = 4_000_000_000  # after the events that opening the database writes
FIRST = 100  # the first generated event's sequence

_AT = {
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%S.000Z', {}, 'unixepoch')",
    "postgresql": """to_char(to_timestamp({}) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24\\:MI\\:SS.MS"Z"')""",
}


def fill(database, events):
    """Runs of 20 rounds, and a last one of 1,000. Half-way, one bank of the ten gives its place to a new one."""
    rounds = events // PER_ROUND + 1
    short = rounds - LONG_RUN - (rounds - LONG_RUN) % ROUNDS
    half = short // 2 // ROUNDS * ROUNDS
    terms = Terms(
        run="0" * 16,
        agreed_schema=Schema(label="fraud", columns=tuple(Column(name=f"feature_{it}") for it in range(30))),
        options=RunOptions(),
        banks=tuple(f"bank-{it}" for it in range(BANKS)),
    )
    plan = f"""
        WITH RECURSIVE steps(n) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM steps WHERE n < {rounds - 1}),
        seats(seat) AS (SELECT 0 UNION ALL SELECT seat + 1 FROM seats WHERE seat < {PER_ROUND - 1}),
        turns AS (
            SELECT n, {START} + n * {PER_ROUND} AS moment,
                CAST({10**15} + CASE WHEN n < {short} THEN n / {ROUNDS} ELSE {short // ROUNDS} END AS TEXT) AS run,
                CASE WHEN n < {short} THEN n % {ROUNDS} ELSE n - {short} END AS round
            FROM steps),
        places AS (
            SELECT *, {FIRST} + n * {PER_ROUND} + seat AS event, CASE WHEN seat BETWEEN 1 AND {BANKS} THEN
                'bank-' || CASE WHEN seat = {BANKS} AND n < {half} THEN 0 ELSE seat END END AS bank
            FROM turns, seats)"""
    statements = [
        """INSERT INTO runs (id, state, round, revision, created_by, created_at, terms)
           SELECT run, 'finished', 0, 0, 'operator', moment, :terms FROM turns WHERE round = 0 ORDER BY n""",
        """INSERT INTO run_banks (run, bank, state, absent, flagged)
           SELECT run, bank, 'joined', false, false FROM places WHERE round = 0 AND bank IS NOT NULL""",
        """INSERT INTO versions (run, number, round, state, created_at, epsilon, file_hash, file)
           SELECT run, round + 1, round, 'accepted', moment, 1, :hash, :file FROM turns ORDER BY n""",
        """INSERT INTO contributions (run, round, bank, state, received_at, event, sequence, training_mu2,
               holdout_mu2, sharers, weight, anomaly, suspicion, signature, body)
           SELECT run, round, bank, 'accepted', moment + seat, event, n + 1, 4e-5 + n * 1e-11, 0, 1,
               0.1, 1, 0, :hash, :body
           FROM places WHERE bank IS NOT NULL ORDER BY event""",
        f"""INSERT INTO audit_events (sequence, at, kind, actor, run, round, bank, version, details, previous_hash,
               hash, signature)
           SELECT event, {_AT[database.dialect].format("moment + seat")},
               CASE WHEN seat = 0 THEN 'round.opened' WHEN seat = {BANKS + 1} THEN 'round.aggregated'
                   WHEN seat = {BANKS + 2} THEN 'version.created' WHEN seat = 1 THEN 'release.refused'
                   ELSE 'release.accepted' END,
               coalesce(bank, 'coordinator'), run, round, bank, CASE WHEN seat = {BANKS + 2} THEN round + 1 END,
               :details, :hash, :hash, :hash || :hash
           FROM places ORDER BY event""",
    ]
    filler = {"hash": "a" * 64, "file": "f" * 4000, "body": "b" * 500, "details": f'{{"body_hash":"{"a" * 64}"}}'}
    with database.write() as transaction:
        for number in range(BANKS + 2):
            token = add_principal(transaction, "operator", f"bank-{number}", "member", Signer().public_key)
            if number == BANKS:
                tokens = {"member": token}
        tokens["auditor"] = add_principal(transaction, "operator", "auditor", "auditor")
        for statement in statements:
            transaction.connection.execute(text(f"{plan} {statement}"), filler | {"terms": terms.model_dump_json()})
        if database.dialect == "postgresql":
            transaction.connection.exec_driver_sql("ANALYZE")  # as autovacuum would have
    return tokens, str(10**15 + short // ROUNDS)


def requests(events, last_run):
    """Each set of values is awkward in its own way: matches come late, or early, or each filter matches but not all."""

    def moment(share):
        return timestamp(START + share * events)

    awkward = [
        (last_run, f"bank-{BANKS}", 900, "release.accepted", moment(0.99), moment(1)),
        (str(10**15), "bank-0", 1, "version.created", moment(0), moment(0.01)),
        (last_run, "bank-2", 1, "release.refused", moment(0.3), moment(0.7)),
        (last_run, "bank-1", 20, "release.accepted", moment(0.01), moment(0.995)),
        (str(10**15), f"bank-{BANKS + 1}", 5000, "run.failed", moment(2), moment(-1)),
    ]
    for table in ("events", "contributions", "versions", "epsilon"):
        for values in awkward:
            filters = dict(zip(("run", "bank", "version", "kind", "since", "until"), values, strict=True))
            names = [name for name in filters if name != "kind" or table == "events"]
            for chosen in (some for size in range(len(names) + 1) for some in combinations(names, size)):
                if "version" in chosen and "run" not in chosen and table in ("contributions", "epsilon"):
                    continue  # refused: a version's number means nothing without its run
                for newest_first in (False, True):
                    yield table, {name: filters[name] for name in chosen} | {"newest_first": newest_first}


def measure(client, tokens, events, last_run):
    times = {}
    for table, asked in requests(events, last_run):
        # A member's own name is its bank filter.
        for role in ("auditor",) if "bank" in asked else ("auditor", "member"):
            best, own = float("inf"), times.setdefault(table, [])
            for _ in range(3):
                started = time.perf_counter()
                headers = {"Authorization": f"Bearer {tokens[role]}"}
                client.get(f"/v1/audit/{table}", params=asked, headers=headers).raise_for_status()
                if (best := min(best, time.perf_counter() - started)) < 0.03:
                    break
            own.append((best * 1000, role, str(asked)))
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("database")
    parser.add_argument("--events", type=int, default=1_000_000)
    arguments = parser.parse_args()
    database = open_database(arguments.database, Signer())
    tokens, last_run = fill(database, arguments.events)
    with database.read() as connection:
        print(f"{database.dialect}, {connection.scalar(select(func.count()).select_from(audit_events)):,} events")

    server, listener = Server(create_app(database)), listen("127.0.0.1", 0)
    server.config.lifespan = "off"  # no run is under way, so there is nothing to schedule
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False, timeout=60) as client:
        times = measure(client, tokens, arguments.events, last_run)
    print("| Endpoint | Requests | Median, ms | Slowest, ms | The slowest |\n|---|---|---|---|---|")
    for table, own in times.items():
        slowest, role, asked = max(own)
        median = statistics.median(milliseconds for milliseconds, *_ in own)
        print(f"| {table} | {len(own)} | {median:.0f} | {slowest:.0f} | {role}: {asked} |")


if __name__ == "__main__":
    main()
