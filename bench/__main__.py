"""Chooses what to run."""

import argparse

from . import against, endurance, speed

parser = argparse.ArgumentParser(prog="scripts/bench")
parser.add_argument("words", nargs="*")
parser.add_argument("--plot", metavar="FILE")
options = parser.parse_args()
words = [word.lower() for word in options.words if word not in ("speed", "endurance", "against")]


def is_wanted(title: str) -> bool:
    return all(word in title.lower() for word in words)


if "endurance" in options.words:
    endurance.run(is_wanted)
elif "against" in options.words:
    against.run(is_wanted)
else:
    speed.run(is_wanted, options.plot)
