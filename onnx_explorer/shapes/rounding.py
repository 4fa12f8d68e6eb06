"""Write a size that is rounded several times with one rounding: `floor(floor(h/2)/2)` is `floor(h/4)`."""

import sympy
from sympy import Expr, ceiling, floor


def simplified(size: Expr) -> Expr:
    """An equal size. SymPy does none of this itself, so each strided layer would make a size longer."""
    return size.replace(ceiling, _as_floor).replace(floor, _floored_once)


def _as_floor(argument: Expr) -> Expr:
    """The ceiling of this. onnx-shape-inference cannot read one, and a floor merges with the others."""
    numerator, denominator = sympy.fraction(sympy.together(argument))
    if numerator.is_integer and denominator.is_Integer and denominator > 0:
        return floor(argument + (denominator - 1) / denominator)
    return ceiling(argument)


def _floored_once(argument: Expr) -> Expr:
    argument = sympy.expand(argument)
    for term in sympy.Add.make_args(argument):
        share, inner = term.as_coeff_Mul()
        if not (isinstance(inner, floor) and share.is_Rational and share.p == 1):
            continue
        # For whole numbers k and n > 0, floor((k + floor(x))/n) is floor((k + x)/n).
        rest = argument - term
        if sympy.expand(rest / share).is_integer:
            argument = sympy.expand(rest + share * inner.args[0])
    # With the whole part of the constant outside, equal sizes are written alike.
    whole = floor(argument.as_coeff_Add()[0])
    return floor(argument - whole) + whole
