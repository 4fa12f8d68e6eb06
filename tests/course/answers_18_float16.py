from tests.course.marking import Answers


def length_by(body):
    return f'ox.parse("g (float16[n] x, float16[n] y) => (float16[n] length) {{ {body} }}")'


BY_THE_LONGER_SIDE = """
longer = b.op.Max(abs(x), abs(y))
divisor = {}
u, v = x / divisor, y / divisor
b.output(longer * b.op.Sqrt(u * u + v * v), "length")
answer = b.build()
"""
WIDE_SUM = "u = Cast<to = 1>(x) v = Cast<to = 1>(y) uu = Mul(u, u) vv = Mul(v, v) s = Add(uu, vv)"

ANSWERS = {
    "largest square": Answers(
        right=["255", "np.floor(np.sqrt(np.float32([65504])))"],
        wrong={"256": "just too large", "65504": "its square", "65504**0.5": "whole number"},
    ),
    "first overflow": Answers(
        right=['"total"', 'shares.node("total")'],
        wrong={'"grow"': "just fits", '"share"': "earlier node", '"sum"': "the value"},
    ),
    "safe length": Answers(
        right=[
            length_by(f"{WIDE_SUM} r = Sqrt(s) length = Cast<to = 10>(r)"),
            BY_THE_LONGER_SIDE.format("b.op.Max(longer, np.float16(1e-6))"),
        ],
        wrong={
            "b.output(b.op.Sqrt(x * x + y * y), 'length'); answer = b.build()": "too large",
            length_by(f"{WIDE_SUM} h = Cast<to = 10>(s) length = Sqrt(h)"): "too large",
            BY_THE_LONGER_SIDE.format("longer"): "0 divided by 0",
            "u, v = x / 256, y / 256; b.output(b.op.Sqrt(u * u + v * v) * 256, 'l'); answer = b.build()": "underflows",
            "b.output(b.op.Cast(x, to=1), 'length'); answer = b.build()": "should be float16",
        },
    ),
}
