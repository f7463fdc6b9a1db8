"""Distributed shared memory, `st.async` and `red.async`."""

from collections.abc import Iterator

from case import SYNC, THREADS, TILE_BYTES, WAIT, Case, noise, staged
from families.barriers import restart

_REMOTE = """mad.lo.u32 s, thread, 32, tile; mapa.shared::cluster.u32 s, s, next;
    mapa.shared::cluster.u32 t, bar, next;
    mad.lo.u32 i, rank, 64, thread; mad.wide.u32 g, i, 16, memory;
    ld.global.v4.b32 {w0, w1, w2, w3}, [g]; mov.b64 x0, {w0, w1}; mov.b64 x1, {w2, w3};"""
_GENERIC = """cvt.u64.u32 x2, tile; cvta.shared.u64 x2, x2; mad.wide.u32 x2, thread, 32, x2; mapa.u64 x2, x2, next;
    cvt.u64.u32 x3, bar; cvta.shared.u64 x3, x3; mapa.u64 x3, x3, next;"""
_SIGNAL = "mbarrier::complete_tx::bytes"

_BODIES = {
    "special registers": """mov.u32 r0, %cluster_nctarank; mov.u32 r1, %cluster_ctaid.x; mov.u32 r2, %cluster_nctaid.x;
    mov.u32 r3, %clusterid.x; mov.u32 r4, %nclusterid.x; mov.pred p, %is_explicit_cluster; selp.u32 r5, 1, 0, p;""",
    "ranks and spaces": f"""{_GENERIC} getctarank.shared::cluster.u32 r0, s; getctarank.u64 r1, x2;
    getctarank.shared::cluster.u32 r2, tile; isspacep.shared::cluster p, x2; selp.u32 r3, 1, 0, p;
    isspacep.shared p, x2; selp.u32 r4, 1, 0, p; mapa.u64 x3, x2, rank; isspacep.shared p, x3; selp.u32 r5, 1, 0, p;
    cvta.to.shared::cluster.u64 x3, x2; cvt.u32.u64 r6, x3; sub.u32 r6, r6, s;""",
    "loads": f"{_GENERIC} ld.shared::cluster.v4.b32 {{r0, r1, r2, r3}}, [s]; ld.s8 r4, [x2+17]; ld.u32 r5, [x2+20];",
    "stores": f"{_GENERIC} st.shared::cluster.v2.b64 [s], {{x0, x1}}; st.u8 [x2+17], w0; st.u32 [x2+20], w1;",
    "atomics": f"""{_GENERIC} atom.shared::cluster.add.u32 r0, [s], w0; atom.max.s32 r1, [x2+4], w1;
    red.relaxed.cluster.shared::cluster.xor.b32 [s+8], w2; atom.shared::cluster.exch.b64 x0, [s+16], x1;
    mov.b64 {{r2, r3}}, x0;""",
    "each lane its own block": """rem.u32 t, thread, 4; mapa.shared::cluster.u32 s, s, t;
    ld.shared::cluster.u32 r0, [s];""",
    "remote arrivals": f"{restart(THREADS)} mbarrier.arrive.release.cluster.shared::cluster.b64 _, [t]; {WAIT}",
    "remote bytes": f"""@first mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [t], {THREADS}; {SYNC}
    mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [t], 1; {WAIT}""",
}
# The type, its bytes and the value.
_STORES = (
    ("b32", 4, "w0"),
    ("f32", 4, "w1"),
    ("u64", 8, "x1"),
    ("v2.b32", 8, "{w1, w0}"),
    ("v4.s32", 16, "{w3, w2, w1, w0}"),
    ("v2.f64", 16, "{x1, x0}"),
)
SHARED_REDUCTIONS = (
    *("add.u32", "add.s32", "add.u64", "min.u32", "min.s32", "max.u32", "max.s32"),
    *("inc.u32", "dec.u32", "and.b32", "or.b32", "xor.b32"),
)


def _case(name: str, body: str, blocks: int) -> Case:
    memory, tiles = noise("memory", 4096), noise("tiles", blocks * TILE_BYTES)
    return staged(name, f"{_REMOTE}\n    {body}", blocks=blocks, memory=memory, tiles=tiles)


def _signalled(name: str, size: int, line: str) -> Case:
    return _case(name, f"@first mbarrier.arrive.expect_tx.shared.b64 _, [bar], {size * THREADS}; {line} {WAIT}", 2)


def cases() -> Iterator[Case]:
    for name, body in _BODIES.items():
        yield _case(f"cluster: {name}", body, 4)
    for kind, size, value in _STORES:
        yield _signalled(f"st.async.{kind}", size, f"st.async.weak.shared::cluster.{_SIGNAL}.{kind} [s], {value}, [t];")
    yield _signalled("st.async, generic", 4, f"{_GENERIC} st.async.{_SIGNAL}.b32 [x2+4], w0, [x3];")
    for operation in SHARED_REDUCTIONS:
        size, value = (8, "x0") if operation.endswith("64") else (4, "w0")
        line = f"red.async.relaxed.cluster.shared::cluster.{_SIGNAL}.{operation} [s], {value}, [t];"
        yield _signalled(f"red.async.{operation}", size, line)
