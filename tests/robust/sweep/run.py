"""Calls every driver function with bad arguments and in bad states, and compares the results with NVIDIA's.

    run.py [PATTERN]           compare the functions of nvidia.txt, or those whose names match
    run.py --record [-j N]     on NVIDIA's driver: write nvidia.txt anew, for the functions that it lists

A case that crashes or hangs ends only its worker, and another goes on from the next case.
"""

import argparse
import fnmatch
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
RECORDED = HERE / "nvidia.txt"
# The results that say only that the call was not survived.
FATAL = ("crash", "hang")


def work(names, skipped, is_recording):
    """Prints each case before it runs, and then its result."""
    from api import Refused, must
    from cases import cases
    from sequences import SEQUENCES

    must("cuInit", 0)
    for name in names:
        for label, case in list(SEQUENCES.get(name) or cases(name))[skipped:]:
            print(name, label, end=" ", flush=True)
            signal.alarm(8 if is_recording else 300)
            try:
                print("crash" if is_recording and label.endswith("=stale") else case(), flush=True)
            except Refused as refused:
                print(f"after:{refused}", flush=True)
                sys.exit(1)
        skipped = 0


def sweep(names, is_recording):
    results = {name: {} for name in names}
    while names:
        skipped = len(results[names[0]])
        command = [sys.executable, "-B", __file__, *["--record"] * is_recording, "--worker", str(skipped), *names]
        worker = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        lines = [line.split() for line in worker.stdout.splitlines()]
        if worker.returncode and (not lines or "Traceback" in worker.stderr):
            print(f"{names[0]} and later: {worker.stdout[-200:]}\n{worker.stderr[-1500:]}", file=sys.stderr)
            names = names[names.index(lines[-1][0]) + 1 if lines else 1 :]
        else:
            names = names[names.index(lines[-1][0]) :] if worker.returncode else []
        for name, label, *answer in lines:
            results[name][label] = answer[0] if answer else FATAL[worker.returncode == -signal.SIGALRM]
    return results


def agrees(label, ours, theirs):
    if ours in FATAL:
        return False
    if label.endswith("=stale"):
        return ours != "0"
    return ours == theirs or theirs in (*FATAL, "unrecorded") or theirs.startswith("after:")


def compare(results, recorded, is_whole):
    lines = (HERE / "differences.txt").read_text().splitlines()
    allowed = {line: 0 for line in lines if line and not line.startswith("#")}
    problems = []
    for name, answers in results.items():
        if not answers:
            problems.append(f"{name} has no result")
        for label in recorded[name] | answers:
            ours, theirs = answers.get(label, "missing"), recorded[name].get(label, "unrecorded")
            if not agrees(label, ours, theirs):
                case = f"{name} {label} {ours}"
                pattern = next((pattern for pattern in allowed if fnmatch.fnmatchcase(case, pattern)), None)
                if pattern:
                    allowed[pattern] += 1
                else:
                    problems.append(f"{case}, not {theirs}")
    problems += [f"no case differs as `{pattern}`" for pattern, uses in allowed.items() if is_whole and not uses]
    total, known = sum(map(len, results.values())), sum(len(recorded[name]) for name in results)
    summary = f"{total} cases, {known} recorded, {sum(allowed.values())} listed differences, {len(problems)} problems"
    print(*problems, summary, sep="\n")
    return bool(problems)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("-j", type=int, default=1)
    parser.add_argument("--worker", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options.worker[1:], int(options.worker[0]), options.record)
    rows = [line.split() for line in RECORDED.read_text().splitlines()]
    recorded = {name: dict(case.split(":", 1) for case in cases) for name, *cases in rows}
    names, results = [name for name in recorded if re.search(options.pattern, name)], {}
    with ThreadPoolExecutor(options.j) as pool:
        for part in pool.map(lambda first: sweep(names[first :: options.j], options.record), range(options.j)):
            results |= part
    if not options.record:
        return compare(results, recorded, not options.pattern)
    lines = [[name, *map(":".join, answers.items())] for name, answers in (recorded | results).items()]
    RECORDED.write_text("".join(" ".join(line) + "\n" for line in lines))
    return 0


if __name__ == "__main__":
    sys.exit(main())
