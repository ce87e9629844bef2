"""A scorecard or logistic model as one SQL expression over a table with the alias `t`.

It keeps to what SQLite and PostgreSQL share. Extreme values are settled by comparison before any arithmetic, as
PostgreSQL stops a query at an overflow or underflow.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import batched

import numpy as np

from fedvigil.export.spellings import Spellings
from shared.models.encoder_terms import FAR, SLOPE_LIMIT, AnyTerm, Blank, Level, Ramp, Slope
from shared.models.linear import LinearModel

_TINY = 1e-12  # spreads from the centre within which a value is the centre
_ADDENDS = 30  # SQLite bounds how deeply an expression nests, and each + nests


def to_sql(model: LinearModel, spellings: Mapping[int, Spellings], table: str | None = None) -> str:
    """The score's expression; with a `table`, a query that adds it to that table's columns."""
    # Cast even where the column is typed: 32-bit floats and integers would round the arithmetic.
    cells = [
        f"LOWER(TRIM(CAST(t.{_name(column.name)} AS VARCHAR)))"
        if index in spellings
        else f"NULLIF(CAST(t.{_name(column.name)} AS DOUBLE PRECISION), 'NaN')"
        for index, column in enumerate(model.inputs)
    ]
    terms = [_term(term, cells[term.input], spellings.get(term.input)) for term in model.encoder.terms]
    total = _sum([f"{_number(weight)} * {term}" for weight, term in zip(model.weights, terms, strict=True)])
    if model.encoder.reach is not None:
        squares = _sum([f"POWER({term}, 2)" for term in terms])
        total = f"{total} / SQRT(1 + {squares} / {_number(model.encoder.reach**2)})"
    # The logistic function, in a form that cannot overflow.
    score = f"0.5 + 0.5 * TANH(0.5 * ({_number(model.intercept)} + {total}))"
    unknown = [
        f"NOT {_among(cells[index], [*known.blanks, *_coded(known)])}"
        for index, known in spellings.items()
        if known.otherwise is None
    ]
    if unknown:
        score = f"CASE WHEN {' OR '.join(unknown)} THEN NULL ELSE {score} END"
    if table is None:
        return f"({score})\n"
    return f"SELECT t.*, {score} AS score\nFROM {'.'.join(map(_name, table.split('.')))} AS t\n"


def _term(term: AnyTerm, cell: str, known: Spellings | None) -> str:
    def value(shape: float) -> str:
        return _number((shape - term.offset) * term.scale)

    def at(raw: float) -> str:
        return _number(term.values(np.array([raw]))[0])

    def scaled(shape: str) -> str:
        return f"({shape} - {_number(term.offset)}) * {_number(term.scale)}"

    if known is not None:
        usual = at(np.nan if known.otherwise is None else known.otherwise)
        cases = [(f"{cell} IS NULL OR {_among(cell, known.blanks)}", at(np.nan))]
        cases += [(_among(cell, texts), at(code)) for code, texts in known.by_code.items() if at(code) != usual]
        return _case(cases, usual)
    blank = (f"{cell} IS NULL", at(np.nan))
    match term:
        case Blank():
            return _case([blank], value(0))
        case Level():
            return _case([blank, (f"{cell} = {term.code}", value(1))], value(0))
        case Ramp():
            low, high = _number(term.start + _TINY * term.width), _number(term.start + term.width)
            between = scaled(f"({cell} - {_number(term.start)}) / {_number(term.width)}")
            return _case([blank, (f"{cell} <= {low}", value(0)), (f"{cell} > {high}", value(1))], between)
        case Slope():
            z = f"(({cell} - {_number(term.centre)}) / {_number(term.spread)})"
            low, below, above, high = (_number(term.centre + step * term.spread) for step in (-FAR, -_TINY, _TINY, FAR))
            ends = [(f"{cell} < {low}", at(-np.inf)), (f"{cell} > {high}", at(np.inf))]
            middle = (f"{cell} BETWEEN {below} AND {above}", value(0))
            return _case([blank, *ends, middle], scaled(f"{z} / SQRT(1 + POWER({z} / {_number(SLOPE_LIMIT)}, 2))"))


def _coded(known: Spellings) -> list[str]:
    return [text for texts in known.by_code.values() for text in texts]


def _case(cases: Iterable[tuple[str, str]], otherwise: str) -> str:
    return f"(CASE {' '.join(f'WHEN {test} THEN {value}' for test, value in cases)} ELSE {otherwise} END)"


def _sum(addends: Sequence[str]) -> str:
    if len(addends) > _ADDENDS:
        return _sum([_sum(some) for some in batched(addends, _ADDENDS, strict=False)])
    return "(\n  " + "\n  + ".join(addends) + "\n)"


def _among(cell: str, texts: Sequence[str]) -> str:
    # Some databases lower only the letters A to Z.
    cased = {form for text in texts for form in (text, text.upper(), text.title()) if form.lower() == text.lower()}
    lowered = {form.lower() for form in cased} | {form.encode().lower().decode() for form in cased}
    return f"{cell} IN ({', '.join(map(_text, sorted(lowered)))})"


def _text(text: str) -> str:
    return "'" + text.replace("\0", "").replace("'", "''") + "'"


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _number(value: float) -> str:
    return f"({float(value)!r})" if np.signbit(value) else repr(float(value))
