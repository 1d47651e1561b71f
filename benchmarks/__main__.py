"""Run with `python -m benchmarks DATA [PART...]`, where DATA is the folder of data sets and samples."""

import argparse
import os
import platform
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import relviz
from benchmarks import fidelity, search, speed, tracking

PARTS = {
    "clips": speed.clips,
    "photo": speed.photo,
    "length": speed.length,
    "fidelity": fidelity.tracks_and_triplets,
    "tracking": tracking.idf1,
    "verbs": fidelity.verbs,
    "search": search.questions,
    "search-videos": search.videos,
    "search-start": search.start_up,
}
USUAL = ["clips", "photo", "length", "fidelity", "tracking"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: the first five)")
    parser.add_argument("--device")
    parser.add_argument("--backbone")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part called {min(unknown)}")
    detector = relviz.load(device=args.device, backbone=args.backbone)
    print(f"{platform.machine()}, {os.cpu_count()} cores, {detector.device}, {detector.perceiver.clip.name}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.parts or USUAL:
            print(f"\n{name}", flush=True)
            before = _others()
            for line in PARTS[name](detector, args.data, Path(scratch)):
                print(f"  {line}", flush=True)
            others, elapsed = _others() - before
            print(f"  other programs used {others / elapsed:.2f} cores meanwhile")


def _others() -> np.ndarray:
    """CPU seconds that other programs have used, and the clock."""
    machine = psutil.cpu_times()
    return np.array([machine.user + machine.system - sum(os.times()[:4]), time.perf_counter()])


main()
