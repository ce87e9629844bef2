"""Scoring with each kind of trained model: from the command line, from Python and over the local API."""

import http.client
import json
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import fedvigil
from benchmarks.speed.measuring import FEDVIGIL, Bench, generated_table, seconds, show
from participant.scoring.versions import Versions
from participant.tables import read_table
from tests.hosted import Hosted

KINDS = ("scorecard", "logistic", "mlp", "trees")
TRAINING_ROWS, SMALL, MEDIUM, LARGE = 300_000, 1000, 1_000_000, 5_000_000
REQUESTS = {1: 2000, 100: 200, 10_000: 10}  # by rows in each


def measure(bench: Bench) -> None:
    models = _train(bench.folder)
    _from_files(bench, models)
    _from_python(bench, models)
    _over_http(bench.folder, models)


def _train(folder: Path) -> dict[str, Path]:
    models = {}
    for kind in KINDS:
        settings = {"label": "fraud", "banks": 3, "model": kind, "editions": kind == "scorecard"}
        result = fedvigil.simulate(generated_table(TRAINING_ROWS), out=folder / kind, **settings)  # type: ignore[arg-type]
        models[kind] = Path(result.model)
        if result.bank_models:
            models["bank edition"] = Path(result.bank_models[0])
    return models


def _from_files(bench: Bench, models: dict[str, Path]) -> None:
    def timed(kind: str, rows: int, given: str, written: str = "csv") -> None:
        words = ("score", models[kind], bench.folder / f"{rows}.{given}", "--out", bench.folder / f"scores.{written}")
        trials = (partial(seconds, (*FEDVIGIL, *words, "--reasons", reasons)) for reasons in (3, 0))
        _show_rates(f"score {rows:,} rows, {given} to {written}, {kind}", rows, bench.side_by_side(*trials))

    for rows in (SMALL, MEDIUM, LARGE):
        generated_table(rows, seed=1).write_parquet(bench.folder / f"{rows}.parquet")
    generated_table(MEDIUM, seed=1).write_csv(text := bench.folder / f"{MEDIUM}.csv")
    timed("scorecard", SMALL, "parquet")
    timed("scorecard", MEDIUM, "csv")
    timed("scorecard", LARGE, "parquet", "parquet")
    for kind in models:
        timed(kind, LARGE, "parquet")
    ours, bare = bench.side_by_side(partial(_seconds, read_table, text), partial(_seconds, pl.read_csv, text))
    show(f"Reading {MEDIUM:,} rows of CSV", ours, "s", f"{ours / bare:.2f} × bare Polars")


def _from_python(bench: Bench, models: dict[str, Path]) -> None:
    table = generated_table(MEDIUM, seed=2)
    for kind, path in models.items():
        model = fedvigil.load_model(path)
        times = bench.side_by_side(*(partial(_seconds, call, table) for call in (model.explain, model.predict_proba)))
        _show_rates(f"Python, {MEDIUM:,} rows, {kind}", MEDIUM, times)


def _over_http(folder: Path, models: dict[str, Path]) -> None:
    """A real participant in a process of its own, and one client that keeps its connection."""
    rows = generated_table(max(REQUESTS), seed=3).drop("fraud").to_dicts()
    with Hosted(folder / "hosted") as hosted:
        home = hosted.join("north")
        service = hosted.enter_context(
            subprocess.Popen([*FEDVIGIL, "participant", "serve", "--home", home.folder], stderr=subprocess.DEVNULL)
        )
        hosted.callback(service.terminate)
        seconds((*FEDVIGIL, "participant", "health", "--wait", 60, "--home", home.folder))
        token, versions = (home.folder / "scoring.token").read_text().strip(), Versions(home.folder / "models")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        client = hosted.enter_context(closing(http.client.HTTPConnection("127.0.0.1", home.settings.api.port)))

        def post(path: str, body: bytes) -> None:
            client.request("POST", path, body, headers)
            response = client.getresponse()
            if (content := response.read()) and response.status != 200:
                raise RuntimeError(content)

        for kind, path in models.items():
            versions.adopt(versions.add(path.read_text(encoding="utf-8")).stem)
            for size, count in REQUESTS.items():
                times = []
                for number in range(count):
                    some = rows[number * size % len(rows) :][:size]
                    route, request = ("/v1/score", {"row": some[0]}) if size == 1 else ("/v1/scores", {"rows": some})
                    times.append(1000 * _seconds(post, route, json.dumps(request).encode()))
                median, p99 = np.percentile(times, [50, 99]).tolist()
                remark = f"median {median:.3g} ms, {1000 * size / median:,.0f} rows/s"
                show(f"HTTP, {size:,} in a request, {kind}, p99 of {count}", p99, "ms", remark)


def _seconds(call: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def _show_rates(what: str, rows: int, times: list[float]) -> None:
    explained, bare = times
    show(what, rows / explained, "rows/s", f"{explained:.2f} s; without reasons {rows / bare:,.0f} rows/s")
