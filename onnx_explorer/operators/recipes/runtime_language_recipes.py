"""ONNX Runtime's own operators for language models."""

from onnx_explorer.operators.recipes.recipe import (
    ARROWS,
    COSINES,
    KEYS,
    QUERIES,
    SINES,
    VALUES,
    Recipes,
    counting,
    eye,
    floats,
    int32,
    int64,
    ones,
    recipe,
    zeros,
)

# Grouped attention takes only heads whose size is a multiple of 8.
_WIDE_KEYS = eye(8)[None, :3] * 9
_WIDE_VALUES = counting(1, 3, 1) * ones(8)

LANGUAGE: Recipes = {
    "Attention": [
        recipe(
            "each fetches its own",
            *(eye(2)[None], floats([[9, 0, 9, 0, 1, 2], [0, 9, 0, 9, 3, 4]]), zeros(6)),
            num_heads=1,
        )
    ],
    "MultiHeadAttention": [recipe("queries fetch values", QUERIES, KEYS, VALUES, num_heads=1)],
    "GroupQueryAttention": [
        recipe(
            "the mean so far",
            *(zeros(1, 3, 16), _WIDE_KEYS, _WIDE_VALUES),
            seqlens_k=int32([2]),
            total_sequence_length=int32(3),
            num_heads=2,
            kv_num_heads=1,
            outputs=3,
        )
    ],
    "DecoderMaskedMultiHeadAttention": [
        recipe("a query fetches one", QUERIES[:, :1], KEYS[None], VALUES[None], num_heads=1)
    ],
    "LinearAttention": [
        recipe(
            "the state adds up",
            *(ones(1, 3, 1), ones(1, 3, 1), counting(1, 3, 2)),
            q_num_heads=1,
            kv_num_heads=1,
            update_rule="linear",
        )
    ],
    "GatedDeltaNet": [
        recipe(
            "the state adds up",
            *(ones(3, 1, 1), ones(3, 1, 1), counting(3, 1, 2)),
            initial_state=zeros(1, 1, 2, 1),
            update_rule="linear",
            outputs=2,
        )
    ],
    "LinearAttentionGate": [recipe("−Softplus(a)", floats([[[-9], [0], [9]]]), zeros(1), -ones(1))],
    "EngramGate": [
        recipe(
            "a like key opens it",
            floats([[[[1, 1], [-1, -1]]]]),
            ones(1, 1, 2, 2),
            floats([[[10, 100]]]),
            ones(2, 2),
            ones(2, 2),
        )
    ],
    "CausalConvWithState": [recipe("plus the one before", counting(1, 1, 4), ones(1, 1, 2))],
    "VarlenCausalConvWithState": [
        recipe(
            "two, kept apart",
            counting(4, 1),
            ones(1, 1, 2),
            int32([0, 2, 4]),
            initial_state=zeros(2, 1, 1),
        )
    ],
    "RotaryEmbedding": [recipe("a quarter turn a step", ARROWS, int64([[0, 1, 2, 3]]), COSINES, SINES)],
    "MRotaryEmbedding": [
        recipe(
            "a quarter turn a step",
            ARROWS,
            int64([[[0, 1, 2, 3]]] * 3),
            COSINES,
            SINES,
            mrope_section=[1, 0, 0],
            num_heads=1,
        )
    ],
    "EmbedLayerNormalization": [
        recipe(
            "embed and normalise",
            int32([[1, 0]]),
            word_embedding=floats([[1, 3], [30, 10]]),
            position_embedding=ones(2, 2),
            gamma=ones(2),
            beta=zeros(2),
            outputs=2,
        )
    ],
    "NGramRepeatBlock": [recipe("no second 1, 2", int64([[1, 2, 1]]), ones(1, 4), ngram_size=2)],
    "NGramHashMapping": [
        recipe(
            "like pairs hash alike",
            int64([[1, 2, 1, 2]]),
            int64([3, 5]),
            int64([101]),
            max_ngram_size=2,
            n_head_per_ngram=1,
            pad_id=7,
        )
    ],
    "VarlenNGramHashMapping": [
        recipe(
            "both hash alike",
            int64([1, 2, 1, 2]),
            int64([3, 5]),
            int64([101]),
            int32([0, 2, 4]),
            max_ngram_size=2,
            n_head_per_ngram=1,
            pad_id=7,
        )
    ],
    "BifurcationDetector": [recipe("it goes on at 2", int64([5, 6, 7]), int64([6]), int64([0]))],
}
