"""Just enough of a builder to write ONNX graphs as nested calls."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add a node, and give the name of its `output`. An operand is such a name, or else a constant."""
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        output: str = attributes.pop("output", f"fedvigil/{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"fedvigil/constant/{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
