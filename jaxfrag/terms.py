"""Terms: the columns, made from intensities and covariates, on which a model has slopes."""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import equinox as eqx
import numpy as np

from jaxfrag.arrays import Array, namespace, require, safe_log
from jaxfrag.inputs import Inputs

type Feature = str | Callable[[Array, Mapping[str, Array]], Array]
"""Arithmetic on `im` (or `im1` and `im2`) and covariates, or a function of `(im, covariates)`."""
type Features = Sequence[str] | Mapping[str, Feature]

MOST_TERMS = 50
_INTENSITIES = ("im", "im1", "im2")
_OPERATORS: dict[type, Any] = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Pow: operator.pow}
_OPERATORS |= {ast.Mult: operator.mul, ast.Div: operator.truediv, ast.USub: operator.neg}
_FUNCTIONS = ("abs", "exp", "log", "sqrt")


@cache
def _parsed(text: str) -> ast.expr:
    try:
        if len(text) > 300:
            raise SyntaxError("it is longer than 300 characters")
        return ast.parse(text.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"cannot read the feature {text[:300]!r}: {error.msg}") from None


def _value(node: ast.expr, columns: Mapping[str, Array]) -> Array:
    """Interpret arithmetic and nothing else, since features also come from files."""
    match node:
        case ast.Constant(int() | float() as number):
            return np.float64(number)
        case ast.Name(name) if name in columns:
            return columns[name]
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left, columns), _value(right, columns))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(operand, columns))
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            inner = _value(argument, columns)
            return safe_log(inner) if name == "log" else getattr(namespace(inner), name)(inner)
    raise ValueError(
        f"cannot read {ast.unparse(node)!r} in a feature. It may hold numbers, + - * / **, "
        f"{', '.join(_FUNCTIONS)} and the columns {list(columns)}"
    )


class Terms(eqx.Module):
    """Named features, less `centre` and over `scale`. `needs` names the covariates they read."""

    centre: Array
    scale: Array
    names: tuple[str, ...] = eqx.field(static=True)
    features: tuple[Feature | None, ...] = eqx.field(static=True)
    """None stands for the covariate of the term's name."""
    needs: tuple[str, ...] = eqx.field(static=True)

    @classmethod
    def of_covariates(cls, names: Sequence[str]) -> "Terms":
        return cls._raw(dict.fromkeys(names), names)

    @classmethod
    def of_features(cls, features: Features, covariates: Sequence[str] = ()) -> "Terms":
        """Functions are given all of `covariates`; text needs only those that it names."""
        features = [features] if isinstance(features, str) else features
        named = features if isinstance(features, Mapping) else {text: text for text in features}
        if not named or not all(isinstance(name, str) for name in named):
            raise ValueError("features must be a list of expressions, or a dict with names as keys")
        found: dict[str, Feature | None] = {}
        needs: list[str] = []
        for name, feature in named.items():
            found[name] = None if feature == name and name in covariates else feature
            if found[name] is None:
                needs.append(name)
            elif isinstance(feature, str):
                words = [x.id for x in ast.walk(_parsed(feature)) if isinstance(x, ast.Name)]
                needs += [word for word in words if word not in _INTENSITIES + _FUNCTIONS]
            else:
                needs += covariates
        return cls._raw(found, needs)

    @classmethod
    def _raw(cls, features: Mapping[str, Feature | None], needs: Sequence[str]) -> "Terms":
        if len(features) > MOST_TERMS:
            raise ValueError(f"a model takes at most {MOST_TERMS} terms, not {len(features)}")
        zeros, needs = np.zeros(len(features)), tuple(dict.fromkeys(map(str, needs)))
        texts = tuple(str(x) if isinstance(x, str) else x for x in features.values())
        return cls(zeros, zeros + 1, tuple(map(str, features)), texts, needs)

    def __len__(self) -> int:
        return len(self.names)

    def __call__(self, inputs: Inputs) -> Array:
        return (self.values(inputs) - self.centre) / self.scale

    def values(self, inputs: Inputs, checked: bool = True) -> Array:
        """`[n, terms]`, in the user's units."""
        if missing := [name for name in self.needs if name not in inputs.covariates]:
            raise ValueError(f"no covariate {missing[0]!r} among {list(inputs.covariates)}")
        xp, im = namespace(inputs.im, inputs.covariates), inputs.im
        ims = {"im": im[:, 0]} if im.shape[1] == 1 else {"im1": im[:, 0], "im2": im[:, 1]}
        columns = [xp.zeros((len(im), 0))]
        for name, feature in zip(self.names, self.features, strict=True):
            with np.errstate(all="ignore"):
                if feature is None:
                    column = inputs.covariates[name]
                elif isinstance(feature, str):
                    column = _value(_parsed(feature), {**inputs.covariates, **ims})
                else:
                    column = feature(ims.get("im", im), inputs.covariates)
            column = xp.broadcast_to(column, len(im))
            if checked:
                require(f"the feature {name!r}", column, abs(column) < np.inf, "be finite")
            columns.append(column[:, None])
        return xp.concatenate(columns, axis=1)

    def standardised(self, inputs: Inputs, count: Array, swing: float = 1.6) -> "Terms":
        """With zero mean and unit spread over the rows that met some intensity.

        Priors act on standardised slopes. So the spread includes a `swing` of the intensity, or
        a survey of one intensity would leave its slope with no prior either.
        """
        values, weight = self.values(inputs), count * (inputs.im > 0).any(1)
        xp = namespace(values, weight)
        weight = (weight / xp.maximum(weight.sum(), 1e-30))[:, None]
        centre = (weight * values).sum(0)
        variance = (weight * (values - centre) ** 2).sum(0)
        if any(self.features):
            low, high = (
                self.values(inputs._replace(im=inputs.im * s), False) for s in (1 / swing, swing)
            )
            variance += (weight * xp.nan_to_num((high - low) / 2, posinf=0, neginf=0) ** 2).sum(0)
        scale = xp.sqrt(
            xp.where(variance > 1e-13 * centre**2, variance, xp.maximum(centre**2, 1.0))
        )
        return Terms(centre, scale, self.names, self.features, self.needs)

    def take(self, indices: Sequence[int]) -> "Terms":
        names = tuple(self.names[i] for i in indices)
        features = tuple(self.features[i] for i in indices)
        kept = np.array(indices, int)
        dropped = {n for n, f in zip(self.names, self.features, strict=True) if f is None}
        needs = tuple(name for name in self.needs if name in names or name not in dropped)
        return Terms(self.centre[kept], self.scale[kept], names, features, needs)

    def followed_by(self, other: "Terms") -> "Terms":
        xp = namespace(self, other)
        return Terms(
            xp.concatenate([self.centre, other.centre]),
            xp.concatenate([self.scale, other.scale]),
            self.names + other.names,
            self.features + other.features,
            tuple(dict.fromkeys(self.needs + other.needs)),
        )
