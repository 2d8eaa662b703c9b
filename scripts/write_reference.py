"""Write docs/reference/ from the docstrings of the public names: `make reference`.

A page has each name in a package's `__all__`, then the classes that those return or inherit
from.
"""

import importlib
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
PACKAGES = ["jaxmlper", "jaxmlper.mlper", "jaxmlper.plot", "jaxfrag", "ffe"]
# Members and classes that other modules need, and users do not.
INTERNAL = """
    AbstractPeakOriented AbstractPinched AbstractSolver Labels advance backbone check_curves
    check_strength checked clusters cold_springs compressed conformed damage_per_cycle design
    ending_at fibres flattened form from_forest from_json heating hottest_by in_steps inputs mesh of
    plate_factors reach read remaining_strain resampled_counts series springs start step_for
    tail_shares time_at to_bytes too_weak_at velocity with_counts with_terms with_vector
    Exposure.uniform GroundMotion.requirements Scores.summary ShearBuilding.requirements
"""
SECTIONS = {
    "Args:": "Arguments",
    "Attributes:": "Attributes",
    "Returns:": "Returns",
    "Raises:": "Raises",
}


def is_ours(item: Any) -> bool:
    return getattr(item, "__module__", "").partition(".")[0] in PACKAGES


def parameters(function: Any) -> str:
    """Without annotations, which the docstrings put in words, and without long defaults."""
    shown = []
    for each in inspect.signature(function).parameters.values():
        default = each.default if len(repr(each.default)) < 50 else ...
        if each.name not in ("self", "cls"):
            shown.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(shown))[1:-1].replace("=Ellipsis", "=...")


def signature(name: str, arguments: str) -> str:
    lines = textwrap.wrap(f"{name}({arguments})", 96, subsequent_indent="    ")
    return "\n".join(["```text", *lines, "```"])


def escaped(text: str) -> str:
    """Outside code spans, Markdown would take these for emphasis or tags."""
    return re.sub(r"(`[^`]*`)|([*<])", lambda found: found[1] or "\\" + found[2], text)


def markdown(docstring: str | None) -> Iterator[str]:
    for paragraph in inspect.cleandoc(docstring or "").split("\n\n"):
        first, _, rest = paragraph.partition("\n")
        if first.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif first in SECTIONS:
            items = re.sub(
                r"(?m)^( *)(\w+(?:, \w+)*): ", r"\1- `\2`: ", escaped(textwrap.dedent(rest))
            )
            yield f"**{SECTIONS[first]}**\n\n{items}"
        else:
            yield escaped(paragraph)


def members(kind: type) -> dict[str, Any]:
    """Each one's function, and whether it is a property. An override needs its own docstring."""
    found = {}
    for name, member in vars(kind).items():
        function = member.func if isinstance(member, cached_property) else member
        function = inspect.unwrap(getattr(function, "fget", function))
        if not (inspect.isfunction(function) and is_ours(function)):
            continue
        hidden = name.startswith("_") or any(hasattr(base, name) for base in kind.__bases__)
        if function.__doc__ and (name in ("__call__", "__getitem__") or name[0] != "_"):
            hidden = False
        if not hidden and not {name, f"{kind.__name__}.{name}"} & {*INTERNAL.split()}:
            found[name] = function, isinstance(member, property | cached_property)
    return found


def bases(kind: type) -> Iterator[type]:
    """The nearest of ours that are not internal."""
    for base in filter(is_ours, kind.__bases__):
        hidden = base.__name__.startswith("_") or base.__name__ in INTERNAL.split()
        yield from bases(base) if hidden else [base]


def related(item: Any, classes: dict[str, type]) -> Iterator[type]:
    """Our classes that a function returns; or that a class inherits or its members return."""
    if inspect.isclass(item):
        yield from bases(item)
        for name in re.findall(r"See `([A-Z]\w+)`", item.__doc__ or ""):
            yield vars(sys.modules[item.__module__])[name]
        for function, _ in members(item).values():
            yield from related(function, classes)
    else:
        found = item.__annotations__.get("return")
        if isinstance(found, str):
            found = vars(sys.modules[item.__module__]).get(found, classes.get(found))
        if inspect.isclass(found) and is_ours(found):
            yield found


def entry(item: Any, prefix: str | None, listed: dict[str, Any]) -> Iterator[str]:
    """`prefix` is None for a class that users do not construct."""

    def link(kind: type) -> str:
        name = kind.__name__
        return f"[`{name}`](#{name.lower()})" if name in listed else f"`{name}`"

    name, is_class = item.__name__, inspect.isclass(item)
    yield f"### `{name}`"
    if is_class and issubclass(item, Enum):
        yield "One of " + ", ".join(f"`{each.name}`" for each in item) + "."
    elif prefix and not (is_class and issubclass(item, Exception)):
        has_init = is_class and not issubclass(item, tuple)
        yield signature(f"{prefix}.{name}", parameters(item.__init__ if has_init else item))
    if not (item.__doc__ or "").startswith(f"{name}("):  # which a dataclass makes up
        yield from markdown(item.__doc__)
    if not is_class:
        yield from (f"It returns {link(kind)}." for kind in related(item, listed))
        return
    fields = [f"`{field}`" for field in inspect.get_annotations(item) if field[0] != "_"]
    if len(fields) > 1 and not prefix and "Attributes:" not in (item.__doc__ or ""):
        yield f"Its fields are {', '.join(fields)}."
    if inherited := [link(base) for base in bases(item)]:
        yield f"It also has the members of {' and '.join(inherited)}."
    if members(item):
        yield "**Members**"
    for member, (function, is_property) in members(item).items():
        call = member if is_property else f"{member}({parameters(function)})"
        text = "\n\n".join(markdown(function.__doc__))
        yield f"- **`{call}`** {textwrap.indent(text, '  ').lstrip()}".rstrip()


def page(package: str) -> str:
    module = importlib.import_module(package)
    exported = {name: inspect.unwrap(getattr(module, name)) for name in sorted(module.__all__)}
    listed = {name: item for name, item in exported.items() if not inspect.ismodule(item)}
    queue = list(listed.values())
    for item in queue:
        for kind in related(item, listed):
            shown = kind.__name__ in listed or kind.__name__ in INTERNAL.split()
            if kind.__module__.startswith(package) and not shown:
                listed[kind.__name__] = kind
                queue.append(kind)
    groups: dict[str, list[str]] = {"Functions": [], "Classes": [], "Results and base classes": []}
    for name, item in sorted(listed.items()):
        title = "Classes" if inspect.isclass(item) else "Functions"
        groups[title if name in exported else "Results and base classes"].append(name)
    groups = {title: names for title, names in groups.items() if names}

    parts = [f"# `{package}`", "<!-- `make reference` writes this page from the docstrings. -->"]
    parts += markdown(module.__doc__)
    parts.append("The examples use the package's names without a prefix, NumPy as `np`, and `jnp`.")
    for title, names in groups.items():
        parts.append(f"**{title}:** " + ", ".join(f"[`{n}`](#{n.lower()})" for n in names))
    for title, names in groups.items():
        parts.append(f"## {title}")
        for name in names:
            parts += entry(listed[name], package if name in exported else None, listed)
    return "\n\n".join(filter(None, parts)) + "\n"


def pages() -> dict[Path, str]:
    return {FOLDER / f"{package}.md": page(package) for package in PACKAGES}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
