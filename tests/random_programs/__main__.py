"""Captures random programs at one size, and compares their models with eager PyTorch at several others.

A program counts under the worst finding of its runs. The first five kinds are defects, and make the exit status 1.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from helpers import JOBS

from .score import DEFECTS, KINDS, score_saved, worst
from .search import capture_missing, default_cache, describe, search


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m random_programs",
        description=__doc__,
        epilog="\n".join(f"{kind:12}{meaning}" for kind, meaning in KINDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("seeds", type=int, nargs="*", help="instead of --first and --count")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--cache", type=Path, default=default_cache(), help="keeps the captured programs")
    parser.add_argument("--capture-only", action="store_true", help="fill the cache, and score nothing")
    parser.add_argument("--live", action="store_true", help="capture each program anew, with opweave.export")
    parser.add_argument("--reduce", action="store_true", help="shorten each program that is printed")
    parser.add_argument("--show", nargs="+", choices=KINDS, default=DEFECTS, metavar="KIND", help="what to print")
    parser.add_argument("--jobs", type=int, default=JOBS)
    return parser.parse_args()


def main():
    args = parse_arguments()
    seeds, score = args.seeds or range(args.first, args.first + args.count), score_saved
    capture_missing(seeds, args.cache, args.jobs)
    if args.capture_only:
        return 0
    if args.live or args.reduce:
        from .capture import warm_up
        from .live import score_live
        from .reduce import reduce

        warm_up()
        score = score_live if args.live else score
    programs, runs = Counter(), Counter()
    for program, findings in search(seeds, args.cache, score, args.jobs):
        finding = worst(findings)
        programs[finding.kind] += 1
        runs.update(each.kind for each in findings)
        if finding.kind in args.show:
            if args.reduce and finding.kind != "crash":
                program, finding = reduce(args.cache / str(program.seed), score)
            print(describe(program, finding), flush=True)
    for name, counts in (("programs", programs), ("runs", runs)):
        print(f"{counts.total()} {name}: " + ", ".join(f"{counts[kind]} {kind}" for kind in KINDS))
    return int(any(programs[kind] for kind in DEFECTS))


if __name__ == "__main__":
    sys.exit(main())
