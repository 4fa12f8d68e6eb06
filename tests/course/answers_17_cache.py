from tests.course.marking import Answers

CARRIED = 'ox.feeds(model, {"input_ids": encode("kes")}, previous=start)'
MENDED = 'export.replace("Range(zero, new, one)", "Range(old, both, one)")'

ANSWERS = {
    "next feeds": Answers(
        right=[CARRIED, f"{{name: array.tolist() for name, array in {CARRIED}.items()}}"],
        wrong={
            f'{CARRIED} | {{"position_ids": [3, 4, 5]}}': "refuse these feeds",
            'whole("snakes")': "leave those letters out",
            f'{CARRIED} | {{"position_ids": [[0, 1, 2]]}}': "where it ends",
            'whole("kes") | {"position_ids": [[3, 4, 5]]}': "past is empty",
            '{"input_ids": encode("kes")}': "also needs position_ids",
        },
    ),
    "cache bytes": Answers(
        right=["23.04e6", "np.zeros((30, 2, 3, 1000, 64), np.float16).nbytes"],
        wrong={"30 * 3 * 1000 * 64 * 2": "a key and a value", "2 * 3 * 1000 * 64 * 2": "one layer"},
    ),
    "mask with a past": Answers(
        right=[
            'ox.parse(export.replace("column = Unsqueeze(asking,", "on = Add(asking, old) column = Unsqueeze(on,"))',
            f"ox.parse({MENDED}).to_proto()",
        ],
        wrong={
            "ox.parse(export)": "still numbered from 0",
            'ox.parse(export.replace("Range(zero, new,", "Range(zero, both,"))': "past needs no rows",
            f'ox.parse({MENDED}.replace("LessOrEqual", "Less"))': "see itself",
        },
    ),
}
