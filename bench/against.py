"""The speed rows beside those of an earlier commit, in one run."""

from __future__ import annotations

import os
import statistics
from collections.abc import Callable
from unittest.mock import patch

from . import contenders
from .clients import expect
from .speed import ROWS, Row, measure, summary

TOLERANCE = 1.15


def earlier() -> dict[str, str]:
    """The variables that put the earlier commit's programs in place of ours."""
    built, image = os.environ["SANDBRIDGE_EARLIER"], os.environ["SANDBRIDGE_EARLIER_IMAGE"]
    return {
        "SANDBRIDGE_TEST_BIN": f"{built}/sandbridge",
        "SANDBRIDGE_TEST_IMAGE": image,
        "WORKER_DIRECTORY": f"{built}/worker",
        "WORKER_IMAGE": image,
    }


def compare(row: Row) -> float:
    times: dict[bool, list[float]] = {True: [], False: []}
    # In this order, a machine that grows steadily slower favours neither.
    for is_earlier in True, False, False, True:
        with patch.dict(os.environ, earlier() if is_earlier else {}):
            times[is_earlier] += measure(row.ours(()), row)
    theirs, ours = sorted(times[True]), sorted(times[False])
    ratio = statistics.median(ours) / statistics.median(theirs)
    print(f"| {row.title} | {summary(theirs)} | {summary(ours)} | {ratio:.2f} |", flush=True)
    return ratio


def run(is_wanted: Callable[[str], bool]) -> None:
    print("| Work | Earlier | Now | Ratio |\n|---|---|---|---|")
    # The Python package always starts the program of its own wheel, so its row would be compared with itself.
    rows = [row for row in ROWS if row.target and row.ours(()) is not contenders.package and is_wanted(row.title)]
    expect([row.title for row in rows if compare(row) > TOLERANCE], [])
