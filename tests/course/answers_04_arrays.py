from tests.course.marking import Answers

RELABELLED = """
answer = ox.to_tensor_proto(np.float16([1, 2, 3]))
answer.data_type = TensorProto.BFLOAT16
"""

ANSWERS = {
    "bfloat16 tensor": Answers(
        right=[
            'helper.make_tensor("t", TensorProto.BFLOAT16, [3], [1, 2, 3])',
            'numpy_helper.from_array(np.array([[1, 2, 3]], ml_dtypes.bfloat16), "row")',
        ],
        wrong={
            "ox.to_tensor_proto(np.float16([1, 2, 3]))": "Its type is FLOAT16",
            "np.array([1, 2, 3], ml_dtypes.bfloat16)": "still an array",
            "ox.to_tensor_proto(np.arange(3).astype(ml_dtypes.bfloat16))": "It holds 0, 1, 2",
            RELABELLED: "converts nothing",
        },
    ),
    "packed bytes": Answers(
        right=["np.ceil(9 / 2)", "np.array([5])"],
        wrong={"4.5": "half bytes", "9": "two share one", "9 // 2": "ninth", "bytes(5)": "Count them"},
    ),
}
