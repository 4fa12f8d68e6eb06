from tests.course.marking import Answers

ANSWERS = {
    "channels first": Answers(
        right=["[0, -1, 1, 2]", "np.argsort([0, 2, 3, 1])"],
        wrong={
            "(0, 2, 3, 1)": "the way back",
            "(0, 3, 2, 1)": "[batch, channel, width, height]",
            "(1, 4, 2, 3)": "each of 0, 1, 2 and 3",
        },
    ),
    "swapped value": Answers(
        right=["ox.to_ort_value(table.T)", "onnxruntime.OrtValue.ortvalue_from_numpy(table.T.copy())"],
        wrong={
            "ox.to_ort_value(table.reshape(3, 2))": "old order",
            "ox.to_ort_value(table)": "not swapped",
            "table.T": "still an array",
        },
    ),
}
