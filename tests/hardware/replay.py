#!/usr/bin/env python3
"""Runs memory, copy, barrier and matrix cases through libcuda.so.1 and compares them with an H100's results."""

import argparse
import json
import multiprocessing
import re
import sys
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

# The matrix cases take their kernels and inputs from the instruction oracle.
sys.path.append(str(Path(__file__).resolve().parents[1] / "isa"))

from case import Case, digest
from device import Device, DriverError
from families import FAMILIES

_FORMAT = 1
_EMPTY = json.dumps({"format": _FORMAT, "cases": {}})


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only cases whose name matches this expression")
    parser.add_argument("--family", action="append", choices=FAMILIES, help="only this family; may be repeated")
    parser.add_argument("--recording", type=Path, default=Path(__file__).with_name("h100.json"), metavar="FILE")
    parser.add_argument("--record", action="store_true", help="update the recording; on a real GPU only")
    parser.add_argument("--save", type=Path, metavar="DIR", help="also write each case's PTX and resulting buffers")
    return parser.parse_args()


def _serve(pipe: Connection, cases: Sequence[Case], folder: Path | None) -> None:
    try:
        device = Device()
        for case in cases:
            result = device.run(case)
            if folder:
                stem = re.sub(r"[^\w.-]+", "_", case.name)
                (folder / f"{stem}.ptx").write_text(case.ptx)
                (folder / f"{stem}.bin").write_bytes(result or b"")
            pipe.send("refused" if result is None else digest(result))
    except (DriverError, OSError) as error:
        pipe.send(error)


def _outcomes(cases: Sequence[Case], folder: Path | None) -> Iterator[str | Exception]:
    """A failure may spoil the context, so the cases after it get a new process."""
    done = 0
    while done < len(cases):
        ours, theirs = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=_serve, args=(theirs, cases[done:], folder))
        child.start()
        theirs.close()
        outcome: str | Exception = ""
        while done < len(cases) and isinstance(outcome, str):
            try:
                outcome = ours.recv()
            except EOFError:
                outcome = DriverError("the process died")
            done += 1
            yield outcome
        child.join()


def main() -> int:
    options = _parse()
    families = [FAMILIES[name] for name in options.family or FAMILIES]
    cases = [case for family in families for case in family() if re.search(options.pattern, case.name)]
    stored = json.loads(options.recording.read_text() if options.recording.exists() else _EMPTY)
    if stored["format"] != _FORMAT or not cases or len({case.name for case in cases}) < len(cases):
        print("replay.py: wrong recording format, no case selected, or two cases with one name", file=sys.stderr)
        return 2
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
    recorded, passed = stored["cases"], 0
    for case, outcome in zip(cases, _outcomes(cases, options.save), strict=True):
        entry = f"{case.fingerprint()} {outcome}"
        if isinstance(outcome, Exception):
            print(f"FAIL {case.name}: {outcome}", flush=True)
        elif options.record or recorded.get(case.name) == entry:
            recorded[case.name] = entry
            passed += 1
        elif recorded.get(case.name, "").startswith(case.fingerprint()):
            print(f"FAIL {case.name}: got {outcome}, but the H100 gave {recorded[case.name].split()[1]}", flush=True)
        else:
            print(f"FAIL {case.name}: not recorded in this form", flush=True)
    if options.record:
        options.recording.write_text(json.dumps(stored, indent=0) + "\n")
    print(f"{passed} of {len(cases)} cases {'recorded' if options.record else 'match'}")
    return int(passed < len(cases))


if __name__ == "__main__":
    sys.exit(main())
