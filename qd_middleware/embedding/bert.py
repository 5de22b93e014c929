"""A BERT encoder's safetensors weights as an 8-bit ONNX graph, so that PyTorch is not needed."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

_OPSET, _IR_VERSION = 20, 9
_RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's fused operators."""
_WEIGHT_RANGE = 63
"""Seven bits: on processors without VNNI, sums of products of eight-bit weights saturate."""
_TINY = np.float32(1e-12)


def to_onnx(config_file: Path, weights_file: Path) -> bytes:
    """The graph takes the `input_ids` of one text, and gives a state for each token.

    A cross-encoder's also takes `token_type_ids`, and gives one score.
    """
    config = json.loads(config_file.read_bytes())
    kind = config.get("model_type"), config.get("hidden_act")
    if kind != ("bert", "gelu") or config.get("position_embedding_type", "absolute") != "absolute":
        raise ValueError(
            f'only BERT models load from safetensors, and this is "{kind[0]}". '
            "Export it to ONNX, or serve it at an embeddings endpoint."
        )
    weights = {name.removeprefix("bert."): value for name, value in load_file(weights_file).items()}
    graph = _Graph(weights, config["layer_norm_eps"])
    states = graph.embeddings()
    for number in range(config["num_hidden_layers"]):
        states = graph.layer(f"encoder.layer.{number}", states, config["num_attention_heads"])
    return graph.serialized(graph.score(states) if graph.scores_pairs else states)


class _Graph:
    """Each method appends nodes, and returns the name of their output."""

    def __init__(self, weights: dict[str, NDArray[np.floating]], epsilon: float) -> None:
        self._weights = weights
        self._epsilon = epsilon
        self.scores_pairs = "classifier.weight" in weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def embeddings(self) -> str:
        table = self._weight("embeddings.word_embeddings.weight")
        scales = np.maximum(np.abs(table).max(axis=1, keepdims=True), _TINY) / 127
        rows = self._constant(np.round(table / scales).astype(np.int8))
        words = self._node(
            "Mul",
            self._node("Cast", self._node("Gather", rows, "input_ids"), to=TensorProto.FLOAT),
            self._node("Gather", self._constant(scales), "input_ids"),
        )
        positions = self._weight("embeddings.position_embeddings.weight")
        types = self._weight("embeddings.token_type_embeddings.weight")
        if self.scores_pairs:
            typed = self._node("Gather", self._constant(types), "token_type_ids")
            words = self._node("Add", words, typed)
        else:
            positions += types[0]
        length = self._node("Shape", "input_ids", start=1)
        used = self._node("Slice", self._constant(positions), self._constant(np.array([0])), length)
        return self._norm("embeddings.LayerNorm", words, used)

    def layer(self, name: str, states: str, heads: int) -> str:
        projected = [
            self._dense(f"{name}.attention.self.{part}", states)
            for part in ("query", "key", "value")
        ]
        attended = self._node("MultiHeadAttention", *projected, domain=_RUNTIME, num_heads=heads)
        mixed = self._dense(f"{name}.attention.output.dense", attended)
        states = self._norm(f"{name}.attention.output.LayerNorm", mixed, states)
        widened = self._dense(f"{name}.intermediate.dense", states)
        narrowed = self._dense(f"{name}.output.dense", self._node("Gelu", widened, domain=_RUNTIME))
        return self._norm(f"{name}.output.LayerNorm", narrowed, states)

    def score(self, states: str) -> str:
        first = self._node("Gather", states, self._constant(np.array(0)), axis=1)
        return self._dense("classifier", self._node("Tanh", self._dense("pooler.dense", first)))

    def serialized(self, output: str) -> bytes:
        names = ["input_ids", "token_type_ids"] if self.scores_pairs else ["input_ids"]
        inputs = [helper.make_tensor_value_info(n, TensorProto.INT64, [1, "tokens"]) for n in names]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _dense(self, name: str, states: str) -> str:
        matrix = self._weight(f"{name}.weight").T
        scales = np.maximum(np.abs(matrix).max(axis=0), _TINY) / _WEIGHT_RANGE
        return self._node(
            "DynamicQuantizeMatMul",
            states,
            self._constant(np.round(matrix / scales).astype(np.int8)),
            self._constant(scales),
            "",  # The weights have no zero point.
            self._constant(self._weight(f"{name}.bias")),
            domain=_RUNTIME,
        )

    def _norm(self, name: str, states: str, residual: str) -> str:
        scale, bias = (self._constant(self._weight(f"{name}.{p}")) for p in ("weight", "bias"))
        total = self._node("Add", states, residual)
        return self._node("LayerNormalization", total, scale, bias, epsilon=self._epsilon)

    def _weight(self, name: str) -> NDArray[np.float32]:
        return self._weights[name].astype(np.float32)

    def _constant(self, value: NDArray[np.generic]) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)

    def _node(self, operator: str, *inputs: str, domain: str = "", **attributes: float) -> str:
        output = f"node{len(self._nodes)}"
        node = helper.make_node(operator, inputs, [output], domain=domain)
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self._nodes.append(node)
        return output
