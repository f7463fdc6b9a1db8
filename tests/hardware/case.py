"""What a case is, and the kernel that most cases share."""

import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass

ARGUMENTS = 8
THREADS = 64
GLOBAL_BYTES = 32768
TILE_BYTES = 4096
RESULTS = 8


@dataclass(frozen=True)
class TensorMap:
    """The arguments of `cuTensorMapEncode*`, for a tensor in the case's first buffer."""

    data_type: int
    dimensions: Sequence[int]
    strides: Sequence[int]
    box: Sequence[int]
    """For im2col: channels per pixel, and pixels per column."""
    steps: Sequence[int] = (1,) * 5
    interleave: int = 0
    swizzle: int = 0
    fill: int = 0
    offset: int = 0
    corners: tuple[Sequence[int], Sequence[int]] | None = None
    """Lower and upper. They make it an im2col map."""


@dataclass(frozen=True)
class Case:
    """One launch. Its parameters are the buffers, the arguments and the map; its result is the buffers."""

    name: str
    ptx: str
    buffers: Sequence[bytes]
    arguments: Sequence[int] = ()
    tensor_map: TensorMap | None = None
    entry: str = "run"
    grid: int = 1
    block: int = THREADS

    def fingerprint(self) -> str:
        """Changes with anything that would make a recording of this case stale."""
        return digest(repr(self).encode())[:8]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def noise(label: str, size: int) -> bytes:
    return hashlib.shake_128(label.encode()).digest(size)


def counting(first: int, size: int) -> bytes:
    """16-bit values that tell where they came from."""
    return struct.pack(f"<{size // 2}H", *range(first, first + size // 2))


SYNC = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"

WAIT = f"""{SYNC}
    mov.u32 i, 0;
POLL:
    mbarrier.test_wait.parity.acquire.cluster.shared::cta.b64 p, [bar], 0;
    @p bra POLLED;
    nanosleep.u32 1000;
    add.u32 i, i, 1;
    setp.lt.u32 q, i, 2000;
    @q bra POLL;
POLLED:
    selp.u32 r7, 1, 0, p;"""
"""Waits for the first phase of `bar`, but never for ever. `r7` says whether it completed."""

COMMIT = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"


def _tile_loop(label: str, copy: str) -> str:
    return f"""mul.lo.u32 i, thread, 16;
{label}:
    add.u32 s, tile, i;
    cvt.u64.u32 g, i;
    add.u64 g, g, image;
    {copy}
    add.u32 i, i, {16 * THREADS};
    setp.lt.u32 p, i, {TILE_BYTES};
    @p bra {label};"""


def _kernel(body: str, blocks: int, has_map: bool, declarations: str) -> str:
    arguments = "".join(f", .param .u32 argument{n}" for n in range(ARGUMENTS))
    return f""".version 8.7
.target sm_90a
.address_size 64
{declarations}
.visible .entry run(.param .u64 memory_start, .param .u64 images, .param .u64 results{arguments}
    {", .param .align 64 .b8 map_bytes[128]" if has_map else ""})
.reqnctapercluster {blocks}, 1, 1
{{
    .shared .align 1024 .b8 tile_bytes[{TILE_BYTES}];
    .shared .align 8 .b64 barrier_word;
    .reg .pred first, p, q;
    .reg .b16 h<4>;
    .reg .b32 thread, rank, next, tile, bar, i, s, t, a<{ARGUMENTS}>, r<{RESULTS}>, w<4>;
    .reg .b64 memory, image, map, g, x<4>;
    mov.u32 thread, %tid.x;
    mov.u32 rank, %cluster_ctarank;
    add.u32 next, rank, 1;
    rem.u32 next, next, {blocks};
    setp.eq.u32 first, thread, 0;
    mov.u32 tile, tile_bytes;
    mov.u32 bar, barrier_word;
    ld.param.u64 memory, [memory_start];
    ld.param.u64 image, [images];
    mad.wide.u32 image, rank, {TILE_BYTES}, image;
    {" ".join(f"ld.param.u32 a{n}, [argument{n}];" for n in range(ARGUMENTS))}
    {" ".join(f"mov.u32 r{n}, 0;" for n in range(RESULTS))}
    {"mov.u64 map, map_bytes; cvta.param.u64 map, map;" if has_map else ""}
    {_tile_loop("FILL", "ld.global.v2.b64 {x0, x1}, [g]; st.shared.v2.b64 [s], {x0, x1};")}
    @first mbarrier.init.shared::cta.b64 [bar], 1;
    fence.proxy.async;
    {SYNC}

    {body}

    {SYNC}
    {_tile_loop("SAVE", "ld.shared.v2.b64 {x0, x1}, [s]; st.global.v2.b64 [g], {x0, x1};")}
    ld.param.u64 g, [results];
    mad.lo.u32 i, rank, {THREADS}, thread;
    mad.wide.u32 g, i, {4 * RESULTS}, g;
    st.global.v4.b32 [g], {{r0, r1, r2, r3}};
    st.global.v4.b32 [g+16], {{r4, r5, r6, r7}};
    ret;
}}
"""


def staged(
    name: str,
    body: str,
    arguments: Sequence[int] = (),
    *,
    blocks: int = 1,
    tensor_map: TensorMap | None = None,
    memory: bytes | None = None,
    tiles: bytes | None = None,
    declarations: str = "",
) -> Case:
    """Runs `body` in one cluster, and keeps the global `memory`, each block's shared `tile` and each thread's `r<8>`.

    The body also finds its arguments in `a<8>`, an mbarrier for one arrival at `bar`, the tensor map at `map`, and
    `thread`, `first`, `rank` and `next`, the rank of the following block. Other registers are scratch.
    """
    buffers = (
        memory or counting(1, GLOBAL_BYTES),
        tiles or counting(0x8000, blocks * TILE_BYTES),
        bytes(blocks * THREADS * 4 * RESULTS),
    )
    padded = (*arguments, *[0] * (ARGUMENTS - len(arguments)))
    ptx = _kernel(body, blocks, tensor_map is not None, declarations)
    return Case(name, ptx, buffers, padded, tensor_map, grid=blocks)
