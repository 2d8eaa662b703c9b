"""The figures that compare rows, and the results as text."""

from collections.abc import Iterator
from typing import Any

LEGEND = """\
cold: the first call at that size, or a command's first run. compile: the part of it spent in
tracing, lowering and XLA. builds: the programs compiled; past the first size they are
recompilations, and +n were compiled again when warm. warm: the best later call, or a command's
second run. MB: the process's peak. x10: the large size's time and memory over the usual one's.
peer: the fastest whose result agrees, and its time over ours."""
_HEADINGS = "call", "size", "cold s", "compile s", "builds", "warm s", "MB", "device MB"
_LINE = "  {:<38}{:>8}{:>9}{:>10}{:>7}{:>10}{:>7}{:>10}{:>12}  {}"


def add_ratios(rows: list[dict[str, Any]]) -> None:
    def running(row: dict[str, Any]) -> float:
        return row.get("warm_s") or row["cold_s"] - row["backend_s"]

    finished = [row for row in rows if row["status"] == "ok"]
    usual = {row["call"]: row for row in finished if row["size"] == "usual"}
    for row in finished:
        if row["size"] == "large" and (before := usual.get(row["call"])):
            row["time_growth"] = running(row) / running(before)
            row["memory_growth"] = row["peak_mb"] / before["peak_mb"]
        peers = row.get("peers", {})
        if seconds := {name: x["seconds"] for name, x in peers.items() if x["status"] == "ok"}:
            name = min(seconds, key=seconds.__getitem__)
            row["fastest_peer"] = {"name": name, "ratio": seconds[name] / row["warm_s"]}


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _lines(row: dict[str, Any]) -> Iterator[str]:
    start = row["call"], f"{row['count']:,}"
    if row["status"] != "ok":
        yield "  {:<38}{:>8}  {status}: {reason}".format(*start, **row)
        return
    again, growth, peer = row.get("warm_compilations"), "", ""
    if "time_growth" in row:
        growth = f"{row['time_growth']:.1f}, {row['memory_growth']:.1f}"
    if fastest := row.get("fastest_peer"):
        seconds = row["peers"][fastest["name"]]["seconds"]
        peer = f"{fastest['name']} {_figure(seconds)} s, {_figure(fastest['ratio'])}x"
    yield _LINE.format(
        *start,
        f"{row['cold_s']:.3f}",
        f"{row['compile_s']:.2f}" if "compile_s" in row else "",
        f"{row.get('compilations', '')}{f'+{again}' if again else ''}",
        *(_figure(row.get(key)) for key in ("warm_s", "peak_mb", "device_peak_mb")),
        growth,
        peer,
    ).rstrip()
    for name, each in row.get("peers", {}).items():
        if each["status"] == "failed":
            yield f"    {name} is left out: {each['reason']}"
    if "printed" in row:
        yield row["printed"]


def case_table(name: str, case: dict[str, Any]) -> str:
    unit = f", by {case['unit']}" if case["unit"] else ""
    reason = f": {case['reason']}" if case["reason"] else ""
    calls = list(dict.fromkeys(row["call"] for row in case["rows"]))
    rows = sorted(case["rows"], key=lambda row: calls.index(row["call"]))
    lines = [f"\n{name}{unit} ({case['status']} in {case['seconds']:.0f} s{reason})"]
    lines += [_LINE.format(*_HEADINGS, "x10", "peer")] if rows else []
    return "\n".join([*lines, *(line for row in rows for line in _lines(row))])


def heading(results: dict[str, Any]) -> str:
    hardware = results["hardware"]
    machine = f"{hardware['processor']}, {hardware['cores']} cores, {hardware['memory_gb']} GB"
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    return f"{machine}; JAX on {', '.join(hardware['devices'])}\n{versions}\n\n{LEGEND}"
