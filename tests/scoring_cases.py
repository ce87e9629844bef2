"""Models with every kind of term and split, and raw rows that try each of them."""

import socket
from contextlib import contextmanager
from threading import Thread

import httpx
import numpy as np
import polars as pl
import uvicorn
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse

from participant.scoring.routes import adoption_routes, scoring_routes
from shared.errors import Refused
from shared.models.edition import EditionModel
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Blank, Level, Ramp, Slope
from shared.models.file import ModelFile
from shared.models.flat import Network
from shared.models.linear import LinearModel
from shared.models.mlp import MlpModel
from shared.models.tree import Split, Tree
from shared.models.trees import TreeModel
from shared.schema import Column, Schema

CITIES = ("Köln", "New York", "O'Hare'); --", "NA", "12", "北京", "a.c")
INPUTS = (
    Column(name="amount"),
    Column(name='age "in" years'),
    Column(name="online", kind="boolean"),
    Column(name="city", kind="category", categories=CITIES),
    Column(name="shop", kind="category"),
)
SHOPS = ("Acme", "Bäcker", "7")


def rows(count=200):
    rng = np.random.default_rng(0)
    odd = [None, 0.0, 1e-200, 1e300, -1e300, 50.0]
    choices = {
        "online": ["yes", "No", "TRUE", "0", None],
        "city": [*CITIES, "KÖLN", " new york ", "12.0", "abc", "Oslo", "n/a", None],
        "shop": [*SHOPS, "ACME", "7.0", "null", None],
    }
    return pl.DataFrame(
        {
            "amount": odd + list(rng.lognormal(3, 2, count - len(odd))),
            'age "in" years': [None if age < 20 else int(age) for age in rng.integers(15, 80, count)],
        }
        | {name: [cells[index] for index in rng.integers(len(cells), size=count)] for name, cells in choices.items()}
    )


def models():
    rng = np.random.default_rng(1)
    terms = [
        Slope(input=0, centre=0, spread=30, offset=0.2, scale=1.5),
        Level(input=2, code=1, offset=0.4),
        Ramp(input=0, start=0, width=100, offset=0.5, scale=2),
        Blank(input=0, offset=0.1),
        Slope(input=1, centre=45, spread=12),
        *(Level(input=3, code=code, offset=0.1) for code in range(len(CITIES) + 1)),
        *(Blank(input=index) for index in (1, 2, 3, 4)),
        *(Level(input=4, code=code) for code in range(INPUTS[4].levels)),
    ]
    encoder = Encoder(terms=terms, reach=4)
    linear = LinearModel(inputs=INPUTS, encoder=encoder, weights=list(rng.normal(0, 0.6, len(terms))), intercept=-1)
    parameters = list(rng.normal(0, 0.6, Network(len(terms), (8, 6)).size))
    splits = [
        [Split(0, 0, 50.0), Split(0, 3, 2.0), Split(1, 1, 40.0, True)],
        [Split(0, 4, INPUTS[4].code("acme"), True), Split(0, 2, 0.5), Split(2, 3, len(CITIES))],
        [Split(0, 3, 1.0), Split(0, 3, 4.0), Split(0, 3, 5.0)],
        [],
    ]
    grown = [Tree(splits=own, values=list(rng.normal(size=len(own) + 1))) for own in splits]
    trees = TreeModel(inputs=INPUTS, base=-1, trees=grown, typical=(20, 45, 0, 0, None))
    return {
        "scorecard": linear,
        "logistic": linear.model_copy(update={"encoder": Encoder(terms=terms)}),
        "mlp": MlpModel(inputs=INPUTS, encoder=encoder, hidden=(8, 6), parameters=parameters),
        "trees": trees,
        "edition": EditionModel(inputs=INPUTS, consortium=linear, weight=1.5, local=trees),
    }


def model_text(model, version=1, recipe=None):
    schema = Schema(label="fraud", columns=model.inputs, recipe=recipe)
    bank = "north" if isinstance(model, EditionModel) else None
    fields = {"run": "0" * 16, "version": version, "edition_of": bank, "privacy": None, "threshold": 0.3}
    return ModelFile(**fields, agreed_schema=schema, model=model).text()


def expected_scores(model, frame):
    """Straight from the model's own definition, without the product's reader."""
    answers = {"yes": 1, "no": 0, "true": 1, "0": 0}

    def value(column, cell):
        if cell is None or cell in ("n/a", "null"):
            return np.nan
        return {"number": float, "boolean": lambda text: answers[text.lower()], "category": column.code}[column.kind](
            cell
        )

    values = np.array([[value(column, row[column.name]) for column in INPUTS] for row in frame.to_dicts()])
    return 1 / (1 + np.exp(-model.margins(values)))


@contextmanager
def serving(versions):
    """A client of the scoring and adoption routes, on a real server."""
    app = FastAPI(exception_handlers={Refused: lambda request, error: PlainTextResponse(str(error), error.status)})
    app.include_router(scoring_routes(versions))
    app.include_router(adoption_routes(versions))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
