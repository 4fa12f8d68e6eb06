"""Layers of a network: convolution, pooling, normalisation, recurrence and attention."""

from onnx_explorer.operators.recipes.recipe import (
    ARROWS,
    COSINES,
    KEYS,
    LIKE_ROWS,
    PULSE,
    QUERIES,
    SINES,
    VALUES,
    Recipes,
    bools,
    counting,
    floats,
    int64,
    ones,
    recipe,
    uint8,
    zeros,
)

_IMAGE = counting(1, 1, 4, 4)
_CHANNELS = LIKE_ROWS[None]
_POOLING = [recipe("one from each 2 × 2", _IMAGE, kernel_shape=[2, 2], strides=[2, 2])]
_GLOBAL_POOLING = [recipe("one for each channel", counting(1, 2, 2, 2))]


LAYERS: Recipes = {
    "Conv": [
        recipe("sums of 3 × 3", counting(1, 1, 5, 5), ones(1, 1, 3, 3), strides=[1, 1], pads=[0, 0, 0, 0]),
        recipe("an edge detector", floats([[[[0, 0, 9, 9, 0]] * 3]]), floats([[[[-1, 1]]]])),
        recipe("a filter per channel", counting(1, 2, 2, 2), floats([1, 10]).reshape(2, 1, 1, 1), group=2),
    ],
    "ConvTranspose": [
        recipe("each pixel stamps W", floats([[[[1, 10], [100, 0]]]]), counting(1, 1, 2, 2), strides=[2, 2])
    ],
    "ConvInteger": [
        recipe("sums of 2 × 2", uint8(counting(1, 1, 3, 3)), uint8(ones(1, 1, 2, 2))),
    ],
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _POOLING),
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool"), _GLOBAL_POOLING),
    "MaxRoiPool": [
        recipe("the top left 4 × 4", counting(1, 1, 5, 5), floats([[0, 0, 0, 3, 3]]), pooled_shape=[2, 2])
    ],
    "BatchNormalization": [
        recipe(
            "(X − mean) / √var",
            *(_CHANNELS, ones(2), zeros(2), floats([2, 200]), floats([1, 10000])),
            epsilon=0,
        )
    ],
    "LRN": [
        recipe("neighbours damp it", floats([1, 1, 9]).reshape(1, 3, 1, 1), size=3, alpha=3, beta=1, bias=1)
    ],
    "InstanceNormalization": [recipe("channels end alike", _CHANNELS, ones(2), zeros(2), epsilon=0)],
    "LayerNormalization": [recipe("both rows end alike", LIKE_ROWS, ones(4), zeros(4), epsilon=0)],
    "RMSNormalization": [recipe("both rows end alike", floats([[1, 7], [100, 700]]), ones(2), epsilon=0)],
    "Dropout": [
        recipe(
            "dropped or doubled",
            ones(2, 4),
            ratio=floats(0.5),
            training_mode=bools(1),
            seed=1,
            outputs=2,
        ),
        recipe("idle in inference", counting(2, 4)),
    ],
    # The gates are input, output, forget and cell. A bias of 20 holds the first three open.
    "LSTM": [
        recipe(
            "it remembers step 1",
            *(PULSE, floats([[[0], [0], [0], [20]]]), zeros(1, 4, 1), floats([[20, 20, 20, 0, 0, 0, 0, 0]])),
            hidden_size=1,
            outputs=3,
        ),
        recipe(
            "forgetting by halves",
            *(PULSE, floats([[[0], [0], [0], [20]]]), zeros(1, 4, 1), floats([[20, 20, 0, 0, 0, 0, 0, 0]])),
            hidden_size=1,
            outputs=3,
        ),
    ],
    "GRU": [
        recipe(
            "fading by halves",
            PULSE,
            floats([[[0], [0], [20]]]),
            zeros(1, 3, 1),
            hidden_size=1,
            outputs=2,
        )
    ],
    "RNN": [recipe("step 1 echoes", PULSE, ones(1, 1, 1), ones(1, 1, 1) / 2, hidden_size=1, outputs=2)],
    "Attention": [recipe("queries fetch values", QUERIES[None], KEYS[None], VALUES[None])],
    "RotaryEmbedding": [recipe("a quarter turn a step", ARROWS[None], COSINES, SINES, int64([[0, 1, 2, 3]]))],
}
