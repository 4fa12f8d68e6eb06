"""Write a size that is rounded several times with one rounding: `floor(floor(h/2)/2)` is `floor(h/4)`."""

import sympy
from sympy import Expr, ceiling, floor


def simplified(size: Expr) -> Expr:
    """An equal size. SymPy does none of this itself, so each strided layer would make a size longer."""
    return size.replace(lambda each: isinstance(each, floor | ceiling), _rounded_once)


def _rounded_once(rounded: Expr) -> Expr:
    direction, argument = rounded.func, sympy.expand(rounded.args[0])
    for term in sympy.Add.make_args(argument):
        share, inner = term.as_coeff_Mul()
        if not (isinstance(inner, floor | ceiling) and share.is_Rational and share.p == 1):
            continue
        # Rounding (whole + rounded x) / n gives what rounding (whole + x) / n does, in the same direction.
        rest = argument - term
        unrounded = _argument_for(direction, inner)
        if unrounded is not None and sympy.expand(rest / share).is_integer:
            argument = sympy.expand(rest + share * unrounded)
    # With the whole part of the constant outside, equal sizes are written alike.
    whole = direction(argument.as_coeff_Add()[0])
    return direction(argument - whole) + whole


def _argument_for(direction: type[Expr], rounded: Expr) -> Expr | None:
    """What gives `rounded` when it is rounded in this direction."""
    argument = rounded.args[0]
    if rounded.func is direction:
        return argument
    numerator, denominator = sympy.fraction(sympy.together(argument))
    if not (numerator.is_integer and denominator.is_Integer and denominator > 0):
        return None
    shift = (denominator - 1) / denominator
    return argument + shift if direction is floor else argument - shift
