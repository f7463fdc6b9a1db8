#!/usr/bin/env python3
"""Check that all the PTX in some published wheels parses, validates, and survives printing and parsing.

The wheels are downloaded with pip into a temporary folder. Exits 0 if every module passes, 1 if one
does not or a wheel has no PTX, and 2 if the check could not be made.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PACKAGES = ["nvidia-curand", "nvidia-nvjpeg", "bitsandbytes"]
ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ["--quiet", "--release", "--package", "warpcheck-ptx", "--example", "round_trip"]


def download(package: str, folder: Path) -> Path:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:"]
    subprocess.run([*pip, "--dest", str(folder), package], check=True)
    return next(folder.glob("*.whl"))


def libraries(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".so" in Path(name).suffixes]
        return [archive.extract(name, wheel.parent) for name in names]


def check(package: str) -> bool:
    """Print the package's row of the table, and tell whether it passed."""
    with tempfile.TemporaryDirectory() as folder:
        wheel = download(package, Path(folder))
        command = ["cargo", "run", *EXAMPLE, "--", *libraries(wheel)]
        result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if result.returncode != 1:
        result.check_returncode()
    totals = json.loads(result.stdout)
    modules: int = totals["modules"]
    passed: int = modules - totals["failed"]
    megabytes = totals["bytes"] / 1e6
    speed = megabytes / totals["seconds"] if modules else 0
    name = " ".join(wheel.name.split("-")[:2])
    row = [name, f"{passed} of {modules}", f"{megabytes:.1f}", f"{totals['instructions']:,}", totals["unknown"]]
    print("", *row, f"{speed:.0f}", "", sep=" | ", flush=True)
    return passed == modules > 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", default=PACKAGES, help="requirements for pip (default: %(default)s)")
    packages = parser.parse_args().packages
    print(" | Wheel | Modules passed | MB of PTX | Instructions | Not in the table | MB/s |")
    print(" |---|---|---|---|---|---|", flush=True)
    try:
        results = [check(package) for package in packages]
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
