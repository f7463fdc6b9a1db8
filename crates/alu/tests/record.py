#!/usr/bin/env python3
"""Prints what a GPU computes for each per-lane form, as this crate's tests read it.

PYTHONPATH=tests/isa crates/alu/tests/record.py --seed 2 > crates/alu/tests/h100.txt
"""

import argparse
import random
import sys

import more_forms

import kernel
import runner
from forms import all_forms
from kernel import Case

_ROWS = 12
_FORMS_PER_OPCODE = 8


def _sample(cases: list[Case], rng: random.Random) -> list[Case]:
    """A few forms of each opcode, and more of those that have many."""
    by_opcode: dict[str, list[Case]] = {}
    for case in cases:
        by_opcode.setdefault(case.form.name.split(".")[0], []).append(case)
    chosen = []
    for opcode, group in by_opcode.items():
        count = 4 if opcode.startswith("v") else _FORMS_PER_OPCODE + len(group) // 8
        chosen += rng.sample(group, min(count, len(group)))
    return chosen


def _show(case: Case, results: bytes, threads: list[int]) -> None:
    form = case.form
    print(*form.body.splitlines())
    operands = dict(zip(form.operands, form.inputs.widths, strict=True))
    for mark, registers, data in (("<", operands, case.operands), (">", dict(form.results), results)):
        rows = kernel.unpack(data, list(registers.values()), form.threads)
        for column, (name, width) in enumerate(registers.items()):
            values = " ".join([f"{rows[thread][column]:x}" for thread in threads])
            print(mark, "pred" if width == 1 else f"b{width}", name, values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--all", action="store_true", help="print every form and thread, not a sample")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    usual = [form for form in all_forms() if form.group not in ("warp", "atomic", "matrix", "wgmma")]
    forms = {form.name: form for form in (*usual, *more_forms.forms(options.seed))}
    cases = [Case.generate(form, options.seed) for form in forms.values()]
    cases = cases if options.all else _sample(cases, rng)
    print("format 1")
    for case, outcome in zip(cases, runner.run(cases, timeout=60), strict=True):
        if isinstance(outcome, runner.Failure):
            sys.exit(f"{case.form.name}: {outcome.reason}")
        threads = list(range(case.form.threads))
        _show(case, outcome, threads if options.all else rng.sample(threads, _ROWS))


if __name__ == "__main__":
    main()
