"""The counts and phases of an mbarrier."""

from collections.abc import Iterator

from case import SYNC, Case, staged

_ARRIVE = "mbarrier.arrive.shared.b64 x0, [bar]"
_EXPECT = "mbarrier.expect_tx.relaxed.cta.shared.b64 [bar]"
_COMPLETE = "mbarrier.complete_tx.relaxed.cta.shared.b64 [bar]"
_PENDING = "mbarrier.pending_count.b64 t, x0; mad.lo.u32 r3, r3, 37, t"

# The count that the barrier starts with, and the steps of one thread.
_SCRIPTS: dict[str, tuple[int, list[str]]] = {
    "phases": (3, [_ARRIVE] * 10),
    "counted arrivals": (7, [f"{_ARRIVE}, {count}" for count in (3, 4, 7, 1, 5, 1)]),
    "the largest count": (2**20 - 1, [f"{_ARRIVE}, {2**20 - 2}", _ARRIVE, _ARRIVE]),
    "drops": (4, [_ARRIVE, "mbarrier.arrive_drop.shared.b64 x0, [bar]", *[_ARRIVE] * 6]),
    "counted drops": (5, ["mbarrier.arrive_drop.shared.b64 x0, [bar], 3", *[_ARRIVE] * 5]),
    "the last arrival drops": (2, [_ARRIVE, "mbarrier.arrive_drop.shared.b64 x0, [bar]", _ARRIVE, _ARRIVE]),
    "pending counts": (
        9,
        [
            f"mbarrier.arrive.noComplete.shared.b64 x0, [bar], 2; {_PENDING}",
            f"mbarrier.arrive_drop.noComplete.shared.b64 x0, [bar], 3; {_PENDING}",
            f"{_ARRIVE}, 4",
            f"mbarrier.arrive.noComplete.shared.b64 x0, [bar], 1; {_PENDING}",
        ],
    ),
    "bytes after the arrival": (
        1,
        ["mbarrier.arrive.expect_tx.shared.b64 x0, [bar], 96", f"{_COMPLETE}, 32", f"{_COMPLETE}, 64", _ARRIVE],
    ),
    "bytes before they are expected": (
        2,
        [_ARRIVE, f"{_COMPLETE}, 48", "mbarrier.arrive.expect_tx.shared.b64 x0, [bar], 48", _ARRIVE],
    ),
    "too many bytes": (2, [_ARRIVE, f"{_EXPECT}, 16", _ARRIVE, f"{_COMPLETE}, 32", f"{_EXPECT}, 16"]),
    "no bytes": (1, ["mbarrier.arrive.expect_tx.shared.b64 x0, [bar], 0"] * 3),
    "bytes and a drop": (
        2,
        ["mbarrier.arrive_drop.expect_tx.shared.b64 x0, [bar], 8", _ARRIVE, f"{_COMPLETE}, 8", _ARRIVE],
    ),
    "relaxed": (2, ["mbarrier.arrive.relaxed.cluster.shared.b64 x0, [bar]"] * 5),
    "generic address": (2, ["cvt.u64.u32 g, bar; cvta.shared.u64 g, g; mbarrier.arrive.b64 x0, [g]"] * 5),
}

_OBSERVE = """mbarrier.test_wait.parity.shared.b64 p, [bar], 0; selp.u32 t, 1, 0, p; mad.lo.u32 r0, r0, 2, t;
    mbarrier.try_wait.parity.shared.b64 p, [bar], 1, 100; selp.u32 t, 1, 0, p; mad.lo.u32 r1, r1, 2, t;
    mbarrier.test_wait.shared.b64 p, [bar], x0; selp.u32 t, 1, 0, p; mad.lo.u32 r2, r2, 2, t;"""


def restart(count: int) -> str:
    return f"@first mbarrier.inval.shared.b64 [bar]; @first mbarrier.init.shared.b64 [bar], {count}; {SYNC}"


def cases() -> Iterator[Case]:
    for name, (count, steps) in _SCRIPTS.items():
        script = "\n    ".join(f"{step};\n    {_OBSERVE}" for step in steps)
        yield staged(f"mbarrier: {name}", f"{restart(count)} @!first bra END;\n    {script}\nEND:")
    for count in (64, 65):
        yield staged(f"mbarrier: 64 threads of {count}", f"{restart(count)} {_ARRIVE}; {SYNC} {_OBSERVE}")
    own = "mad.lo.u32 s, thread, 8, tile; and.b32 t, thread, 3; add.u32 t, t, 1; mbarrier.init.shared.b64 [s], t;"
    twice = (f"{_ARRIVE}; {_OBSERVE}" * 2).replace("[bar]", "[s]")
    # An mbarrier's bytes are opaque, so these are outside the tile that is kept.
    array = ".shared .align 8 .b64 own[64]; mov.u32 tile, own;"
    yield staged("mbarrier: one for each thread", f"{array} {own} {twice} mov.u32 tile, tile_bytes;")
