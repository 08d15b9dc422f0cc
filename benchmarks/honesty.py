"""What the package promises, simulated against the truth. Every simulation is seeded.

    python benchmarks/honesty.py [TOPIC ...] [--scale 0.2]

Each file of simulations/ is a topic. It prints one table for each, with every miss in bold, and exits with 1 if a miss
is not one of those that docs/honesty.md explains.
"""

import argparse
import sys
import warnings
from importlib import import_module
from pathlib import Path

TOPICS = sorted(file.stem for file in (Path(__file__).parent / "simulations").glob("[!_]*.py"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the number of runs.")
    arguments, broken = parser.parse_args(), 0
    warnings.simplefilter("ignore")
    for topic in arguments.topics or TOPICS:
        module = import_module(f"simulations.{topic}")
        print(f"\n## {module.TITLE}\n\n| Case | Runs | Promised | Found |\n|---|--:|--:|--:|")
        for row in module.simulate(arguments.scale):
            broken += row.is_new_miss
            print(row, flush=True)
    return int(broken > 0)


if __name__ == "__main__":
    sys.exit(main())
