"""Runs the benchmarks, and prints their tables as Markdown."""

import argparse
from importlib import import_module

USUAL = ["requests", "models", "solver", "python", "commands", "load", "accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "part", nargs="?", choices=[*USUAL, "soak"], help="by default, all but soak"
    )
    parser.add_argument(
        "only",
        nargs="?",
        default="",
        help="part of a request's name, or soak's SECONDSxCLIENTS",
    )
    arguments = parser.parse_args()
    for part in [arguments.part] if arguments.part else USUAL:
        import_module(f"benchmarks.{part}").run(arguments.only)


if __name__ == "__main__":
    main()
