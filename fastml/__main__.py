"""The command line: `python -m fastml demo`."""

import argparse


def main() -> None:
    """Run the command that the arguments name."""
    parser = argparse.ArgumentParser(prog="python -m fastml")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="race each algorithm against scikit-learn")
    parser.parse_args()
    from ._demo import run_demo

    run_demo()


if __name__ == "__main__":
    main()
