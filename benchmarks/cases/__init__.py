"""The cases, a module for each area. Their inputs are in `benchmarks.inputs`."""

from importlib import import_module

from benchmarks.harness.case import Case

# The longest come first, so that parallel jobs end together.
AREAS = (
    *("fire", "commands", "transfer", "mlper", "analysis", "identify", "dynamics", "motions"),
    *("fragility", "surfaces", "headline", "study"),
)


def in_area(area: str) -> dict[str, Case]:
    members = vars(import_module(f"{__name__}.{area}"))
    return {f"{area}.{name}": each for name, each in members.items() if isinstance(each, Case)}


def named(name: str) -> Case:
    """It imports one area, so that the others add nothing to a case's memory."""
    return in_area(name.partition(".")[0])[name]


def all_cases() -> dict[str, Case]:
    return {name: case for area in AREAS for name, case in in_area(area).items()}
