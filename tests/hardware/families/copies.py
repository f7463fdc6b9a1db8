"""`cp.async`, and bulk copies and reductions."""

from collections.abc import Iterator

from case import COMMIT, THREADS, TILE_BYTES, WAIT, Case, noise, staged
from families.barriers import restart
from families.clusters import SHARED_REDUCTIONS
from float_inputs import float_operands
from prng import Rng

_OWN = "mad.lo.u32 s, thread, 32, tile; xor.b32 t, thread, 5; mad.wide.u32 g, t, 48, memory;"
_POLICY = "createpolicy.fractional.L2::evict_first.b64 x3, 1.0;"
_SIGNAL = "mbarrier::complete_tx::bytes"
_EXPECT = "@first mbarrier.arrive.expect_tx.shared.b64 _, [bar], a0;"
_GLOBAL_REDUCTIONS = (
    *SHARED_REDUCTIONS,
    *("min.u64", "max.u64", "min.s64", "max.s64", "and.b64", "or.b64", "xor.b64", "add.f32", "add.f64"),
    *(f"{operation}.{kind}" for operation in ("add.noftz", "min", "max") for kind in ("f16", "bf16")),
)


def operands(kind: str) -> tuple[bytes, bytes]:
    """A tile of each side of a reduction."""
    if kind not in ("f16", "bf16", "f32", "f64"):
        return noise("left", TILE_BYTES), noise("right", TILE_BYTES)
    size = int(kind[-2:]) // 8
    rows = float_operands(kind, 2).rows(Rng(1, kind), TILE_BYTES // size)
    left, right = (b"".join(value.to_bytes(size, "little") for value in side) for side in zip(*rows, strict=True))
    return left, right


def _small() -> Iterator[Case]:
    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        copy = f"cp.async.{cache}.shared.global [s], [g], {size}"
        wild = f"setp.lt.u32 p, thread, 9; selp.u32 t, 0, {size}, p; @p mov.u64 g, 48;"
        variants = {
            "whole": f"{copy};",
            "each length": f"rem.u32 t, thread, {size + 1}; {copy}, t;",
            "constant length": f"{copy}, 3;",
            "ignored source": f"setp.lt.u32 p, thread, 21; {copy}, p;",
            "no length, wild source": f"{wild} {copy}, t;",
        }
        for name, line in variants.items():
            yield staged(f"cp.async.{cache} {size}, {name}", f"{_OWN} {line} cp.async.wait_all;")
    copy = "cp.async.cg.shared::cta.global.L2::cache_hint.L2::128B [s], [g], 16"
    yield staged("cp.async, hint", f"{_OWN} {_POLICY} {copy}, x3; cp.async.wait_all;")
    yield staged("cp.async, hint and length", f"{_OWN} {_POLICY} {copy}, 5, x3; cp.async.wait_all;")
    groups = "".join(f"cp.async.ca.shared.global [s+{at}], [g+{at}], 8; cp.async.commit_group;" for at in (0, 8, 16))
    waits = "".join(f"cp.async.wait_group {2 - n}; ld.shared.u32 r{n}, [s+{8 * n}];" for n in range(3))
    yield staged("cp.async, groups", _OWN + groups + waits)
    for modifier, arrival in (("", "mbarrier.arrive.shared.b64 _, [bar];"), (".noinc", "")):
        body = f"cp.async.ca.shared.global [s], [g], 16; cp.async.mbarrier.arrive{modifier}.shared.b64 [bar];"
        yield staged(f"cp.async.mbarrier.arrive{modifier}", f"{restart(THREADS)} {_OWN} {body} {arrival} {WAIT}")


def _bulk() -> Iterator[Case]:
    remote = "mapa.shared::cluster.u32 s, tile, next; mapa.shared::cluster.u32 t, bar, next;"
    load = f"cp.async.bulk.shared::cluster.global.{_SIGNAL}"
    for size in (16, 1008, 2048):
        body = f"{_EXPECT} @first {load} [tile+48], [memory+112], a0, [bar]; {WAIT}"
        yield staged(f"bulk load of {size}", body, [size])
        body = f"@first cp.async.bulk.global.shared::cta.bulk_group [memory+112], [tile+48], a0; {COMMIT}"
        yield staged(f"bulk store of {size}", body, [size])
    own = f"cp.async.bulk.shared::cta.global.{_SIGNAL}.L2::cache_hint [s], [g], 32, [bar], x3;"
    yield staged("bulk load by each thread", f"{_OWN} {_POLICY} {_EXPECT} {own} {WAIT}", [32 * THREADS])
    body = f"{remote} mad.wide.u32 g, rank, 512, memory; {_EXPECT} @first {load} [s+16], [g], a0, [t]; {WAIT}"
    yield staged("bulk load into another block", body, [256], blocks=2)
    copy = f"cp.async.bulk.shared::cluster.shared::cta.{_SIGNAL} [s+2048], [tile+32], a0, [t];"
    yield staged("bulk copy between blocks", f"{remote} {_EXPECT} @first {copy} {WAIT}", [528], blocks=4)
    for mask in (0b1111, 0b1010, 0b0001):
        copy = f"{load}.multicast::cluster [tile+64], [memory+32], a0, [bar], h0;"
        yield staged(f"bulk multicast {mask:04b}", multicast(copy), [320, mask], blocks=4)
    yield staged("bulk prefetch", "@first cp.async.bulk.prefetch.L2.global [memory+16], 256;")
    for operation in _GLOBAL_REDUCTIONS:
        body = f"@first cp.reduce.async.bulk.global.shared::cta.bulk_group.{operation} [memory], [tile], a0; {COMMIT}"
        memory, tiles = operands(operation.rpartition(".")[2])
        yield staged(f"bulk {operation} to global", body, [TILE_BYTES], memory=memory, tiles=tiles)
    for operation in SHARED_REDUCTIONS:
        copy = f"cp.reduce.async.bulk.shared::cluster.shared::cta.{_SIGNAL}.{operation} [s+2048], [tile], a0, [t];"
        body, tiles = f"{remote} {_EXPECT} @first {copy} {WAIT}", noise("tiles", 2 * TILE_BYTES)
        yield staged(f"bulk {operation} to shared", body, [512], blocks=2, tiles=tiles)


def multicast(copy: str) -> str:
    """Block 1 sends `a0` bytes to the blocks in mask `a1`, which `copy` finds in `h0`."""
    return f"""shr.u32 t, a1, rank; and.b32 t, t, 1; mul.lo.u32 t, t, a0;
    @first mbarrier.arrive.expect_tx.shared.b64 _, [bar], t;
    cvt.u16.u32 h0, a1; setp.eq.and.u32 p, rank, 1, first;
    @p {copy} {WAIT}"""


def cases() -> Iterator[Case]:
    yield from _small()
    yield from _bulk()
