"""The command line: `python -m fastml demo`, `info` and `warmup`."""

import argparse
import sys

from . import __version__


def _print_info() -> None:
    import numba

    from ._core.cache import cache_folders, writable_folder
    from ._core.simd import REGISTER_BYTES
    from ._core.threads import thread_count

    print(f"fastml {__version__}, Numba {numba.__version__}, Python {sys.version.split()[0]}")
    print(f"processor: {numba.core.registry.cpu_target.target_context.codegen().magic_tuple()[1]}")
    print(f"vector width: {8 * REGISTER_BYTES} bits")
    print(f"threads: {thread_count(None)}")
    print(
        f"cache: {writable_folder() or 'nowhere to write, so what it lacks is compiled each time'}"
    )
    for folder in cache_folders():
        print(f"kernels in {folder}: {len(list(folder.glob('*.kernel')))}")


def main() -> None:
    """Run the command that the arguments name."""
    parser = argparse.ArgumentParser(prog="python -m fastml")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="race each algorithm against scikit-learn")
    commands.add_parser("info", help="print the vector width, the threads and the cache's place")
    warmup = commands.add_parser("warmup", help="fill the compile cache")
    warmup.add_argument("names", nargs="*", help="estimators or saved models; by default, all")
    arguments = parser.parse_args()
    if arguments.command == "info":
        _print_info()
    elif arguments.command == "demo":
        from ._demo import run_demo

        run_demo()
    else:
        from ._core.cache import writable_folder
        from ._warmup import warm_up

        if writable_folder() is None:
            parser.exit(1, "There is nowhere to write the cache. Set NUMBA_CACHE_DIR.\n")
        try:
            warm_up(arguments.names)
        except ValueError as error:
            parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
