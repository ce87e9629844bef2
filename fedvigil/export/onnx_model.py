"""Any model as an ONNX graph in float64, from one input for each raw column to `score` and `alert`."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper

from fedvigil.export.onnx_graph import Graph
from fedvigil.export.spellings import Spellings
from participant.scoring.scorer import Scorer
from participant.scoring.versions import version_name
from shared.models.edition import EditionModel
from shared.models.encoder import Encoder
from shared.models.encoder_terms import FAR, SLOPE_LIMIT, Blank, Level, Ramp, Slope
from shared.models.linear import LinearModel
from shared.models.mlp import MlpModel
from shared.models.registry import AnyModel
from shared.models.tree import Branch, Split
from shared.models.trees import TreeModel
from shared.version import __version__

_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10
_OUTPUTS = {"score": TensorProto.DOUBLE, "alert": TensorProto.BOOL}
_UNKNOWN = -1.0
_ABOVE, _EQUAL = 3, 4  # TreeEnsemble's BRANCH_GT and BRANCH_EQ


def to_onnx(scorer: Scorer, spellings: Mapping[int, Spellings]) -> bytes:
    op, model = Graph(), scorer.file.model
    inputs, columns, unknown = [], [], []
    for index, column in enumerate(model.inputs):
        name = f"input_{column.name}" if column.name in _OUTPUTS else column.name
        is_text = column.kind == "category"
        inputs.append(
            helper.make_tensor_value_info(name, TensorProto.STRING if is_text else TensorProto.DOUBLE, ["rows"])
        )
        cells = _codes(op, name, spellings[index]) if is_text else name
        if is_text:
            unknown.append(op("Equal", cells, _UNKNOWN))
        columns.append(op("Unsqueeze", cells, [1]))
    margins = op("Squeeze", _margins(op, model, op("Concat", *columns, axis=1)), [1])
    score = op("Div", 1.0, op("Add", 1.0, op("Exp", op("Min", op("Neg", margins), 700.0))))
    for rows in unknown:
        score = op("Where", rows, np.nan, score)
    op("GreaterOrEqual", op("Identity", score, output="score"), scorer.threshold, output="alert")

    outputs = [helper.make_tensor_value_info(name, kind, ["rows"]) for name, kind in _OUTPUTS.items()]
    proto = helper.make_model(
        helper.make_graph(op.nodes, version_name(scorer.file), inputs, outputs, op.constants),
        opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="fedvigil",
        producer_version=__version__,
        doc_string=scorer.file.notice or "",
    )
    checker.check_model(proto)
    return bytes(proto.SerializeToString())


def _codes(op: Graph, text: str, known: Spellings) -> str:
    def matches(texts: Sequence[str]) -> str:
        choices = "|".join(r"\s+".join(map(re.escape, one.split())) for one in texts)
        return op("RegexFullMatch", text, pattern=rf"(?i)\s*(?:{choices})\s*")

    codes = op("Where", matches(known.blanks), np.nan, _UNKNOWN if known.otherwise is None else float(known.otherwise))
    for code, texts in known.by_code.items():
        codes = op("Where", matches(texts), float(code), codes)
    return codes


def _margins(op: Graph, model: AnyModel | EditionModel, values: str) -> str:
    """Rows × 1."""
    match model:
        case LinearModel():
            weights = np.array(model.weights)[:, None]
            return op("Add", op("MatMul", _design(op, model.encoder, values), weights), model.intercept)
        case MlpModel():
            signal = _design(op, model.encoder, values)
            for depth, (weights, biases) in enumerate(model.layers()):
                signal = op("Add", op("MatMul", op("Max", signal, 0.0) if depth else signal, weights), biases)
            return signal
        case TreeModel():
            return op("Add", _forest(op, model, values), model.base)
        case EditionModel():
            shared = op("Mul", _margins(op, model.consortium, values), model.weight)
            return op("Add", shared, _margins(op, model.local, values))


def _design(op: Graph, encoder: Encoder, values: str) -> str:
    groups, places = [], []
    for kind in dict.fromkeys(type(term) for term in encoder.terms):
        chosen = [place for place, term in enumerate(encoder.terms) if type(term) is kind]
        groups.append(_terms(op, [encoder.terms[place] for place in chosen], values))
        places += chosen
    design = op("Gather", op("Concat", *groups, axis=1), np.argsort(places), axis=1)
    if encoder.reach is None:
        return design
    squares = op("ReduceSum", op("Mul", design, design), [1])
    return op("Div", design, op("Sqrt", op("Add", 1.0, op("Div", squares, encoder.reach**2))))


def _terms(op: Graph, terms: Sequence[Slope | Ramp | Level | Blank], values: str) -> str:
    """Terms of one kind, all at once."""

    def each(field: str) -> list[float]:
        return [float(getattr(term, field)) for term in terms]

    def clip(operand: str, low: float, high: float) -> str:
        return op("Min", op("Max", operand, low), high)

    cells = op("Gather", values, [term.input for term in terms], axis=1)
    blank = op("IsNaN", cells)
    match terms[0]:
        case Slope():
            z = clip(op("Div", op("Sub", cells, each("centre")), each("spread")), -FAR, FAR)
            shape = op("Div", z, op("Sqrt", op("Add", 1.0, op("Mul", op("Mul", z, z), SLOPE_LIMIT**-2))))
        case Ramp():
            shape = clip(op("Div", op("Sub", cells, each("start")), each("width")), 0.0, 1.0)
        case Level():
            shape = op("Cast", op("Equal", cells, each("code")), to=TensorProto.DOUBLE)
        case Blank():
            shape = op("Cast", blank, to=TensorProto.DOUBLE)
    at_blank = [term.values(np.array([np.nan]))[0] for term in terms]
    return op("Where", blank, at_blank, op("Mul", op("Sub", shape, each("offset")), each("scale")))


def _forest(op: Graph, model: TreeModel, values: str) -> str:
    nodes: list[dict[str, int]] = []
    thresholds: list[float] = []
    leaves: list[float] = []

    def add(node: Branch | float) -> int:
        if not isinstance(node, Branch):
            leaves.append(node)
            return len(leaves) - 1
        split, place = node.split, len(nodes)
        nodes.append({"featureids": split.input, "missing_value_tracks_true": int(split.blank_passes)})
        thresholds.append(split.threshold)
        for side, child in (("true", node.passed), ("false", node.failed)):
            nodes[place] |= {f"{side}nodeids": add(child), f"{side}leafs": int(not isinstance(child, Branch))}
        return place

    # The operator wants a split in every tree, and at least one tree.
    trees = [tree.nested() for tree in model.trees] or [0.0]
    roots = [add(tree if isinstance(tree, Branch) else Branch(Split(0, 0, 0.0), tree, tree)) for tree in trees]
    modes = [_EQUAL if model.inputs[node["featureids"]].kind == "category" else _ABOVE for node in nodes]
    return op(
        "TreeEnsemble",
        values,
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=roots,
        nodes_modes=numpy_helper.from_array(np.array(modes, dtype=np.uint8)),
        nodes_splits=numpy_helper.from_array(np.array(thresholds)),
        leaf_targetids=[0] * len(leaves),
        leaf_weights=numpy_helper.from_array(np.array(leaves)),
        **{f"nodes_{field}": [node[field] for node in nodes] for field in nodes[0]},
    )
