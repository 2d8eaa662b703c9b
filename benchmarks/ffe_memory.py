"""Resident memory of a study and of its worker over 1,000 realisations. Linux only."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import ffe
import jaxmlper as jm
from benchmarks.timing import report


def megabytes(process: int | str) -> float:
    return (
        int(Path(f"/proc/{process}/statm").read_text().split()[1])
        * os.sysconf("SC_PAGE_SIZE")
        / 1e6
    )


class Watching(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(1)
        self.seen: list[tuple[float, float]] = []

    def submit(self, *call: Any) -> Future[Any]:
        future = super().submit(*call)
        future.add_done_callback(self.look)
        return future

    def look(self, _: Any) -> None:
        # This runs in the thread that starts the workers, so they are its children.
        children = Path("/proc/thread-self/children").read_text().split()
        self.seen.append((megabytes("self"), sum(map(megabytes, children))))


if __name__ == "__main__":
    # A portal frame and three seconds of each record keep this to a minute or two.
    section = ffe.WideFlange(0.16, 0.006, 0.15, 0.009)
    frame = ffe.Frame.regular(1, 1, columns=section, beams=section, line_load=20e3, bay_width=4.0)
    motions = [jm.GroundMotion(each.accel[500:800], 0.01) for each in jm.far_field()]
    with Watching() as executor:
        print(
            ffe.run_monte_carlo(
                frame, [0.5, 1, 2, 4], [0, 400], 250, motions=motions, executor=executor
            )
        )
    peaks = [part.max(0) for part in np.array_split(np.array(executor.seen), 5)]
    rows = [
        {"runs": 200 * n, "study (MB)": own, "worker (MB)": child}
        for n, (own, child) in enumerate(peaks, 1)
    ]
    report("Peak resident memory", rows)
