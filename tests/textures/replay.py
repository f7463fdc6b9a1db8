#!/usr/bin/env python3
"""Runs texture and surface instructions through libcuda.so.1, and compares them with an H100's results."""

import argparse
import json
import lzma
import sys
from pathlib import Path

from cases import all_cases
from device import Device, DriverError

_FORMAT = 1


def _first_difference(expected: bytes, got: bytes) -> str:
    at = next((at for at in range(0, len(got), 16) if got[at : at + 16] != expected[at : at + 16]), 0)
    return f"row {at // 16} is {got[at : at + 16].hex(' ', 4)}, not {expected[at : at + 16].hex(' ', 4)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recording", type=Path, default=Path(__file__).with_name("h100.xz"), metavar="FILE")
    parser.add_argument("--record", type=int, metavar="ROWS", help="write the recording, with this many rows a case")
    parser.add_argument("--case", default="", metavar="TEXT", help="only cases whose name contains TEXT")
    options = parser.parse_args()
    device, cases = Device(), [case for case in all_cases() if options.case in case.name]
    if options.record:
        results = {case.name: device.run(case, options.record).hex() for case in cases}
        recording = {"format": _FORMAT, "rows": options.record, "results": results}
        options.recording.write_bytes(lzma.compress(json.dumps(recording).encode()))
        return 0
    recording = json.loads(lzma.decompress(options.recording.read_bytes()))
    if recording["format"] != _FORMAT:
        sys.exit(f"{options.recording} has format {recording['format']}, not {_FORMAT}")
    matches = 0
    for case in cases:
        expected = bytes.fromhex(recording["results"][case.name])
        try:
            got = device.run(case, recording["rows"])
        except DriverError as error:
            print(f"FAIL {case.name}: {error}")
            continue
        matches += got == expected
        if got != expected:
            print(f"FAIL {case.name}: {_first_difference(expected, got)}")
    print(f"{matches} of {len(cases)} cases match")
    return int(matches != len(cases) or not cases)


if __name__ == "__main__":
    sys.exit(main())
