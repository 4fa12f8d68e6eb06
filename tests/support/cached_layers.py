"""A small decoder with a cache for each layer, a mask and rotary tables."""

import itertools

from onnx import TensorProto, helper


def cached_layers(layers=6, past="past_key_values.{layer}.{part}", present="present.{layer}.{part}"):
    """In `past` and `present`, `{number}` counts through the keys and values of all layers."""
    counter = itertools.count()
    nodes = [
        helper.make_node("Neg", ["mask"], ["bias"], "/mask/Neg"),
        helper.make_node("Cos", ["positions"], ["cos"], "/cos/Cos"),
        helper.make_node("Sin", ["positions"], ["sin"], "/sin/Sin"),
    ]
    inputs, outputs = [_float(name, 1, 4) for name in ("x", "mask", "positions")], []
    hidden = "x"
    for layer in range(layers):

        def add(operator, name, *takes, layer=layer, output=None, **attributes):
            path = f"/layers.{layer}/{name}"
            nodes.append(helper.make_node(operator, takes, [output or f"{path}_out"], path, **attributes))
            return nodes[-1].output[0]

        turned = add("Add", "turn", add("Mul", "by_cos", hidden, "cos"), add("Mul", "by_sin", hidden, "sin"))
        caches = []
        for part in ("key", "value"):
            fields = {"layer": layer, "part": part, "number": next(counter)}
            inputs.append(_float(past.format(**fields), "past", 4))
            outputs.append(_float(present.format(**fields), "total", 4))
            caches.append(add("Concat", part, inputs[-1].name, turned, output=outputs[-1].name, axis=0))
        scores = add("Add", "masked", add("Mul", "scores", *caches), "bias")
        hidden = add("ReduceMean", "mean", scores, axes=[0])
    nodes.append(helper.make_node("Tanh", [hidden], ["logits"], "/head/Tanh"))
    graph = helper.make_graph(nodes, "decoder", inputs, [_float("logits", 1, 4), *outputs])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def _float(name, *shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
