"""Time every public call and command: cold and warm, small to large, and beside its peers.

Each case has a new process. Results are saved after each, and the same command resumes.
"""

import argparse
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks import cases
from benchmarks.harness import report, results, running
from benchmarks.harness.case import SIZES, Case


def parsed(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "patterns",
        nargs="*",
        metavar="PATTERN",
        help="cases, areas or wildcards: fire 'dynamics.tall*' (default: all but the areas "
        "headline and study, whose scripts take minutes each)",
    )
    add("--sizes", nargs="+", choices=SIZES, default=SIZES, help="(default: all)")
    add("--list", action="store_true", help="name the cases, and run none")
    add("--report", action="store_true", help="print the saved results, and run none")
    add("--out", type=Path, default=Path("output/benchmarks.json"), help="(default: %(default)s)")
    add("--overwrite", action="store_true", help="discard the saved results")
    add("--limit", type=float, default=600, help="seconds for a case (default: %(default)s)")
    add(
        "--jobs",
        type=int,
        default=1,
        help="cases side by side. Warm timings take turns, but share the machine with the "
        "others' cold calls, so leave cores to spare (default: 1)",
    )
    options = parser.parse_args(arguments)
    if options.jobs < 1 or options.limit <= 0:
        parser.error("--jobs and --limit must be positive")
    return options


def chosen(patterns: Sequence[str], everything: bool) -> dict[str, Case]:
    known = cases.all_cases()
    if not patterns:
        return {name: case for name, case in known.items() if everything or not case.on_request}
    found = {}
    for pattern in patterns:
        names = [x for x in known if fnmatchcase(x, pattern) or x.startswith(f"{pattern}.")]
        if not names:
            raise ValueError(f"no case matches {pattern!r}: see --list")
        found |= {name: known[name] for name in names}
    return found


def run(options: argparse.Namespace) -> int:
    selection = chosen(options.patterns, everything=options.list or options.report)
    if options.list:
        for name, case in selection.items():
            counts = ", ".join(f"{count:,}" for count in case.counts.values())
            print(f"{name:<36}{counts} {case.unit}" if case.unit else name)
        return 0
    out = options.out
    saved = results.read(out) if options.report else results.resumed(out, options.overwrite)
    print(report.heading(saved), flush=True)
    done, to_run = saved["cases"], {}
    for name, case in selection.items():
        sizes, before = [size for size in case.counts if size in options.sizes], done.get(name)
        is_complete = before and before["status"] == "ok" and set(sizes) <= set(before["sizes"])
        if sizes and not is_complete and not options.report:
            to_run[name] = sizes
        elif before:
            print(report.case_table(name, before))
    for name, result in running.run_cases(to_run, options.jobs, options.limit):
        report.add_ratios(result["rows"])
        done[name] = result
        results.write(out, saved)
        print(report.case_table(name, result), flush=True)
    failed = [name for name in selection if name in done and done[name]["status"] == "failed"]
    print(f"\nThe results are in {out}.", f"Failed: {', '.join(failed)}" if failed else "")
    return int(bool(failed))


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return run(parsed(arguments))
    except (ValueError, OSError) as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
