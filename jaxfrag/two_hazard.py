"""The two-hazard form P = E·Zⁿ/(1 + Zⁿ), with Z = x/A + y/B + C·(x/A)(y/B)."""

from jaxfrag.arrays import Array, namespace, safe_log, special


def two_hazard_logit(x: Array, y: Array, a: Array, b: Array, c: Array, exponent: Array) -> Array:
    """n·log Z. A negative `c` can take Z below zero, which counts as zero."""
    first, second = x / a, y / b
    index = first + second + c * first * second
    return exponent * safe_log(namespace(index).maximum(index, 0.0))


def two_hazard_probability(
    x: Array, y: Array, a: Array, b: Array, c: Array, exponent: Array, ceiling: Array = 1.0
) -> Array:
    """P at intensities `x` and `y`. All arguments broadcast.

    >>> float(two_hazard_probability(2.0, 0.0, a=2.0, b=1.0, c=0.5, exponent=4.0))
    0.5
    """
    logit = two_hazard_logit(x, y, a, b, c, exponent)
    return ceiling * special(logit).expit(logit)
