"""Single nodes with random attributes, of the operators whose output sizes take arithmetic."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_BOUNDS = (2**31 - 1, -(2**31), 2**63 - 1, -(2**63), 10**9, -(10**9))
_SCALES = (0.1, 0.3, 0.5, 0.6, 0.7, 0.9, 1, 1.1, 1.3, 1.5, 1 / 3, 2 / 3, 2, 2.3, 3)
_AUTO_PADS = ("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


@dataclass
class Case:
    """A node whose first input is fed. Its sizes on the `free` axes may vary."""

    op_type: str
    opset: int
    shape: list[int]
    free: range
    constants: list[np.ndarray | None] = field(default_factory=list)
    attributes: dict[str, object] = field(default_factory=dict)
    outputs: int = 1
    domain: str = ""
    element: int = TensorProto.FLOAT
    smallest: int = 1  # of the free sizes

    def model(self, shape: list[int] | list[int | str]) -> onnx.ModelProto:
        names = ["" if each is None else f"c{at}" for at, each in enumerate(self.constants)]
        stored = [
            numpy_helper.from_array(each, name)
            for each, name in zip(self.constants, names, strict=True)
            if name
        ]
        outputs = [f"y{at}" for at in range(self.outputs)]
        node = helper.make_node(self.op_type, ["x", *names], outputs, domain=self.domain, **self.attributes)
        graph = helper.make_graph(
            [node],
            "g",
            [helper.make_tensor_value_info("x", self.element, shape)],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            stored,
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    @property
    def named_shape(self) -> list[int | str]:
        return [f"n{axis}" if axis in self.free else size for axis, size in enumerate(self.shape)]

    def other_shape(self, rng: random.Random) -> list[int]:
        limits = self.smallest, rng.choice((4, 12, 50))
        return [rng.randint(*limits) if axis in self.free else size for axis, size in enumerate(self.shape)]

    def feeds(self, shape: list[int]) -> dict[str, np.ndarray]:
        return {"x": np.zeros(shape, helper.tensor_dtype_to_np_dtype(self.element))}


def _ints(rng: random.Random, count: int, least: int, most: int) -> list[int]:
    return [rng.randint(least, most) for _ in range(count)]


def _axes(rng: random.Random, rank: int) -> list[int]:
    return [axis - rng.choice((0, rank)) for axis in rng.sample(range(rank), rng.randint(1, rank))]


def _windowed(rng: random.Random, op_type: str, opset: int, is_dilated: bool = True) -> Case:
    rank = rng.choice((1, 1, 2))
    kernel = _ints(rng, rank, 1, 4)
    attributes = {"kernel_shape": kernel, "strides": _ints(rng, rank, 1, 4)}
    auto_pad = rng.choice(_AUTO_PADS)
    if auto_pad == "NOTSET":
        attributes["pads"] = [rng.randrange(size) for size in kernel * 2]
    else:
        attributes["auto_pad"] = auto_pad
    if is_dilated and rng.random() < 0.4:
        attributes["dilations"] = _ints(rng, rank, 1, 3)
    return Case(op_type, opset, [1, 2, *_ints(rng, rank, 1, 12)], range(2, 2 + rank), [], attributes)


def pool(rng: random.Random) -> Case:
    op_type = rng.choice(("MaxPool", "AveragePool", "LpPool"))
    opset = rng.choice((9, 11, 18, 19, 22))
    known = onnx.defs.get_schema(op_type, opset).attributes
    case = _windowed(rng, op_type, opset, "dilations" in known)
    if "ceil_mode" in known:
        case.attributes["ceil_mode"] = rng.randint(0, 1)
    if op_type == "MaxPool":
        case.outputs = rng.randint(1, 2)
    return case


def quantised_pool(rng: random.Random) -> Case:
    case = _windowed(rng, "QLinearAveragePool", 18, is_dilated=False)
    case.attributes["ceil_mode"] = rng.randint(0, 1)
    case.constants = [np.array(1, np.float32), np.array(0, np.uint8)] * 2
    case.domain, case.element = "com.microsoft", TensorProto.UINT8
    case.smallest = 4  # ONNX Runtime crashes where this window does not fit.
    case.shape = case.other_shape(rng)
    if rng.random() < 0.3:
        case.attributes["channels_last"] = 1
        case.shape.append(case.shape.pop(1))
        case.free = range(1, len(case.shape) - 1)
    return case


def convolution(rng: random.Random) -> Case:
    op_type = rng.choice(("Conv", "Conv", "ConvInteger", "QLinearConv", "FusedConv"))
    case = _windowed(rng, op_type, rng.choice((10, 11, 22)))
    group = case.attributes["group"] = rng.randint(1, 2)
    weight = np.ones((4, 2 // group, *case.attributes["kernel_shape"]), np.float32)
    if rng.random() < 0.5:
        del case.attributes["kernel_shape"]
    if op_type in ("ConvInteger", "QLinearConv"):
        weight, case.element = weight.astype(np.uint8), TensorProto.UINT8
    case.constants = [weight]
    if op_type == "QLinearConv":
        scaling = [np.array(1, np.float32), np.array(0, np.uint8)]
        case.constants = [*scaling, weight, *scaling, *scaling]
    if op_type == "FusedConv":
        case.domain, case.attributes["activation"] = "com.microsoft", "Relu"
    return case


def transposed_convolution(rng: random.Random) -> Case:
    case = _windowed(rng, "ConvTranspose", rng.choice((10, 11, 22)))
    attributes = case.attributes
    attributes["group"] = rng.randint(1, 2)
    case.constants = [np.ones((2, 3, *attributes["kernel_shape"]), np.float32)]
    if rng.random() < 0.5:
        attributes["output_padding"] = [rng.randrange(stride) for stride in attributes["strides"]]
    if rng.random() < 0.2:
        pairs = zip(case.shape[2:], attributes["strides"], strict=True)
        attributes["output_shape"] = [size * stride + rng.randint(-1, 1) for size, stride in pairs]
    if rng.random() < 0.5:
        del attributes["kernel_shape"]
    return case


def _plain(rng: random.Random, op_type: str, *opsets: int) -> Case:
    rank = rng.randint(1, 3)
    return Case(op_type, rng.choice(opsets), _ints(rng, rank, 1, 12), range(rank))


def resize(rng: random.Random) -> Case:
    case = _plain(rng, "Resize", 7, 9, 10, 11, 13, 18, 19)
    count = rank = len(case.shape)
    case.shape[-1] = rng.choice((case.shape[-1], 10, 20, 30))
    if case.opset >= 18 and rng.random() < 0.5:
        case.attributes["axes"] = _axes(rng, rank)
        count = len(case.attributes["axes"])
    scales = np.float32(rng.choices(_SCALES, k=count))
    region = np.float32([])
    if case.opset >= 11 and rng.random() < 0.2:
        case.attributes["coordinate_transformation_mode"] = "tf_crop_and_resize"
        region = np.float32([0.25] * count + [0.75] * count)
    if case.opset < 10:
        case.op_type, scales = "Upsample", np.maximum(scales, 1)
    if case.opset < 9:
        case.attributes["scales"] = scales.tolist()
    elif case.opset < 11:
        case.constants = [scales]
    elif rng.random() < 0.6:
        case.constants = [region, scales]
    else:
        case.constants = [
            region,
            np.float32([]) if case.opset < 13 else None,
            np.int64(_ints(rng, count, 1, 15)),
        ]
        if case.opset >= 18:
            case.attributes["keep_aspect_ratio_policy"] = rng.choice(("stretch", "not_larger", "not_smaller"))
    return case


def slicing(rng: random.Random) -> Case:
    case = _plain(rng, "Slice", 9, 10, 11, 13, 13)
    axes = _axes(rng, len(case.shape))

    def bounds() -> list[int]:
        return [rng.choice(_BOUNDS) if rng.random() < 0.3 else rng.randint(-14, 14) for _ in axes]

    if case.opset < 10:
        case.attributes = {"starts": bounds(), "ends": bounds(), "axes": axes}
    else:
        steps = rng.choices((1, 1, 2, 3, -1, -1, -2, -5), k=len(axes))
        case.constants = list(map(np.int64, (bounds(), bounds(), axes, steps)))
    return case


def pad(rng: random.Random) -> Case:
    case = _plain(rng, "Pad", 10, 11, 13, 18, 19)
    case.attributes["mode"] = rng.choice(("constant", "constant", "edge", "reflect"))
    pads = _ints(rng, 2 * len(case.shape), -2, 4)
    if case.opset < 11:
        case.attributes["pads"] = pads
    elif case.opset >= 18 and rng.random() < 0.5:
        axes = _axes(rng, len(case.shape))
        case.constants = [np.int64(pads[: 2 * len(axes)]), None, np.int64(axes)]
    else:
        case.constants = [np.int64(pads)]
    return case


def split(rng: random.Random) -> Case:
    case = _plain(rng, "Split", 11, 13, 18, 18)
    axis = case.attributes["axis"] = _axes(rng, len(case.shape))[0]
    case.outputs = rng.randint(1, 4)
    parts = _ints(rng, case.outputs, 0, 4)
    if rng.random() < 0.4 and sum(parts):
        case.shape[axis] = sum(parts)
        if case.opset < 13:
            case.attributes["split"] = parts
        else:
            case.constants = [np.int64(parts)]
    elif case.opset >= 18:
        case.attributes["num_outputs"] = case.outputs
    return case


def rearrangement(rng: random.Random) -> Case:
    op_type = rng.choice(
        ("Tile", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Expand", "ReduceSum", "TopK")
    )
    case = _plain(rng, op_type, 14, 21)
    rank = len(case.shape)
    case.shape = [rng.choice((1, size)) for size in case.shape]
    match op_type:
        case "Tile":
            case.constants = [np.int64(_ints(rng, rank, 0, 3))]
        case "Flatten":
            case.attributes["axis"] = rng.randint(-rank, rank)
        case "Reshape":
            case.constants = [np.int64(rng.sample((0, 0, -1, 1, 2), rng.randint(1, 3)))]
        case "Squeeze" | "Unsqueeze":
            case.constants = rng.choice(([np.int64(_axes(rng, rank))], [np.int64([])], []))
        case "Expand":
            case.constants = [np.int64(rng.choices((0, 1, 1, case.shape[-1]), k=rng.randint(1, 4)))]
        case "ReduceSum":
            case.attributes = {"keepdims": rng.randint(0, 1), "noop_with_empty_axes": rng.randint(0, 1)}
            case.constants = rng.choice(([np.int64(_axes(rng, rank))], [np.int64([])], []))
        case "TopK":
            case.attributes["axis"] = _axes(rng, rank)[0]
            case.constants, case.outputs = [np.int64([rng.randint(1, 3)])], 2
    return case


def picture(rng: random.Random) -> Case:
    op_type = rng.choice(("DepthToSpace", "SpaceToDepth", "CenterCropPad", "GlobalMaxPool", "GridSample"))
    case = Case(op_type, 20, [1, 4, 2 * rng.randint(1, 5), 2 * rng.randint(1, 5)], range(2, 4))
    match op_type:
        case "DepthToSpace" | "SpaceToDepth":
            case.attributes["blocksize"] = rng.randint(1, 2)
        case "CenterCropPad":
            axes = case.attributes["axes"] = _axes(rng, 4)
            case.constants = [np.int64(_ints(rng, len(axes), 1, 9))]
        case "GridSample":
            case.constants = [np.zeros((1, *_ints(rng, 2, 1, 5), 2), np.float32)]
    return case


def spectrum(rng: random.Random) -> Case:
    case = Case(rng.choice(("DFT", "STFT")), rng.choice((17, 20)), [1, rng.randint(4, 20), 1], range(1, 2))
    if rng.random() < 0.7:
        case.attributes["onesided"] = rng.randint(0, 1)
    length = np.array(rng.randint(2, 8), np.int64)
    if case.op_type == "STFT":
        window = rng.choice((None, np.ones(length, np.float32)))
        case.constants = [np.array(rng.randint(1, 4), np.int64), window, length]
    elif rng.random() < 0.5:
        case.constants = [length]
    if case.op_type == "DFT" and rng.random() < 0.4:
        case.attributes["inverse"], case.shape[-1] = 1, 2
    return case


def fused_product(rng: random.Random) -> Case:
    flags = {name: rng.randint(0, 1) for name in ("transA", "transB", "transBatchA", "transBatchB")}
    rows, summed, columns, *batch = rng.sample(range(2, 9), rng.randint(4, 5))

    def stored(side: str, first: int, second: int) -> list[int]:
        if flags[f"trans{side}"]:
            first, second = second, first
        return [first, *batch, second] if flags[f"transBatch{side}"] else [*batch, first, second]

    shape, weight = stored("A", rows, summed), np.ones(stored("B", summed, columns), np.float32)
    if not (flags["transBatchA"] or flags["transBatchB"]) and rng.random() < 0.5:
        if rng.random() < 0.5:
            shape = [summed]
        else:
            weight = np.ones(summed, np.float32)
    return Case("FusedMatMul", 18, shape, range(len(shape)), [weight], flags, domain="com.microsoft")


KINDS: list[Callable[[random.Random], Case]] = [
    pool,
    quantised_pool,
    convolution,
    transposed_convolution,
    resize,
    slicing,
    pad,
    split,
    rearrangement,
    picture,
    spectrum,
    fused_product,
]
