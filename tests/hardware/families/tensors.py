"""Tensor copies and reductions, and the maps that describe them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from case import COMMIT, WAIT, Case, TensorMap, staged
from families.copies import multicast, operands

# In the order of `CUtensorMapDataType`.
_TYPES = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32ftz", "tf32", "tf32ftz")
_BYTES = (1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4)
_U8, _U16, _U32, _F16 = map(_TYPES.index, ("u8", "u16", "u32", "f16"))
_LOAD = "shared::cluster.global{}.mbarrier::complete_tx::bytes"
_PLAIN = TensorMap(_U16, (100, 20), (208,), (16, 6))


def _place(rank: int) -> str:
    return f"[map, {{{', '.join(f'a{3 + n}' for n in range(rank))}}}]"


def _size(spec: TensorMap) -> int:
    """The bytes that a load delivers."""
    unit = (_BYTES[spec.data_type], 16, 32)[spec.interleave]
    if spec.corners:
        return spec.box[1] * (unit if spec.interleave else spec.box[0] * unit)
    counts = [-(-length // step) for length, step in zip(spec.box, spec.steps, strict=False)]
    if spec.interleave:
        return unit * math.prod(counts) // counts[-2]
    return unit * spec.box[0] * math.prod(counts[1:])


def _load_body(rank: int, im2col: bool) -> str:
    offsets = f", {{{', '.join(f'h{n}' for n in range(rank - 2))}}}" if im2col else ""
    copy = f"cp.async.bulk.tensor.{rank}d.{_LOAD.format('.im2col' * im2col)} [s], {_place(rank)}, [bar]{offsets};"
    unpack = "".join(f"bfe.u32 t, a2, {8 * n}, 8; cvt.u16.u32 h{n}, t;" for n in range(3))
    return f"""{unpack} add.u32 s, tile, a1;
    @first mbarrier.arrive.expect_tx.shared.b64 _, [bar], a0;
    @first {copy} {WAIT}"""


def _load(
    name: str,
    spec: TensorMap,
    at: Sequence[int],
    offsets: Sequence[int] = (),
    start: int = 0,
    memory: bytes | None = None,
) -> Case:
    arguments = (_size(spec), start, int.from_bytes(bytes(offsets), "little"), *at)
    body = _load_body(len(at), bool(spec.corners))
    return staged(f"tensor load, {name}", body, arguments, tensor_map=spec, memory=memory)


def _store(name: str, spec: TensorMap, at: Sequence[int], start: int = 0, operation: str = "", kind: str = "") -> Case:
    opcode, mode = ("cp.reduce", f".{operation}") if operation else ("cp", "")
    mode += ".im2col_no_offs" if spec.corners else ".tile"
    copy = f"{opcode}.async.bulk.tensor.{len(at)}d.global.shared::cta{mode}.bulk_group {_place(len(at))}, [s];"
    memory, tiles = operands(kind) if kind else (None, None)
    body, name = f"add.u32 s, tile, a1; @first {copy} {COMMIT}", f"tensor {operation or 'store'}, {name}"
    return staged(name, body, (0, start, 0, *at), tensor_map=spec, memory=memory, tiles=tiles)


def _both(name: str, spec: TensorMap, at: Sequence[int], start: int = 0) -> Iterator[Case]:
    yield _load(name, spec, at, start=start)
    if min(at) >= 0:
        yield _store(name, spec, at, start)


def _tiled() -> Iterator[Case]:
    dimensions, strides, box = (44, 5, 4, 3, 3), (96, 512, 2304, 7168), (16, 3, 2, 2, 2)
    for rank in range(1, 6):
        spec = TensorMap(_U16, dimensions[:rank], strides[: rank - 1], box[:rank], offset=32)
        places = {"inside": (8, 1, 2, 0, 1), "after": (32, 3, 3, 2, 2), "before": (-8, -1, -1, -1, -1)}
        for name, corner in (places | {"outside": (48, 0, 0, 0, 0)}).items():
            yield from _both(f"{rank}d {name}", spec, corner[:rank])
    yield from _both("odd bytes", TensorMap(_U8, (37, 5), (48,), (32, 4)), (16, 2))
    yield from _both("odd words", TensorMap(_U32, (9, 5), (48,), (8, 4)), (4, 2))
    yield from _both("box larger than tensor", TensorMap(_U16, (5, 2), (32,), (24, 4)), (0, 0))
    yield _load("overlapping rows", replace(_PLAIN, strides=(16,)), (8, 2))
    yield _load("stride 0", replace(_PLAIN, strides=(0,)), (8, 2))
    yield _load("far away", _PLAIN, (2**31 - 64, -(2**31)))
    for steps in ((1, 2, 1), (1, 3, 2), (1, 8, 1), (2, 1, 1), (3, 2, 1)):
        spec = TensorMap(_U16, (64, 9, 4), (128, 1280), (48, 7, 3), steps)
        for at in ((8, 1, 0), (40, 4, 2), (-8, -3, -1)):
            yield from _both(f"steps {steps} at {at}", spec, at)
    for swizzle in (1, 2, 3):
        for row in (16, 32, 48, 64, 128):
            spec = replace(_PLAIN, box=(row // 2, 11), swizzle=swizzle)
            yield from _both(f"swizzle {swizzle}, rows of {row}", spec, (8, 1))
        spec = replace(_PLAIN, box=(8 << swizzle, 11), swizzle=swizzle)
        yield from _both(f"swizzle {swizzle}, overhang", spec, (88, 13))
        yield from _both(f"swizzle {swizzle}, from byte 384", spec, (8, 1), 384)
    copy = f"cp.async.bulk.tensor.2d.{_LOAD.format('')}.multicast::cluster [tile+128], {_place(2)}, [bar], h0;"
    yield staged("tensor multicast", multicast(copy), (192, 0b1101, 0, 88, 16), blocks=4, tensor_map=_PLAIN)
    body = f"prefetch.tensormap [map]; @first cp.async.bulk.prefetch.tensor.2d.L2.global {_place(2)};"
    yield staged("tensor prefetch", body, tensor_map=_PLAIN)


def _types() -> Iterator[Case]:
    for data_type, (name, size) in enumerate(zip(_TYPES, _BYTES, strict=True)):
        kind = "f32" if "f32" in name else name
        spec = TensorMap(data_type, (128 // size, 32), (128,), (128 // size, 32))
        yield _load(name, spec, (0, 0), memory=operands(kind)[0])
        yield _store(name, spec, (0, 0), kind=kind)
        yield _load(f"{name}, NaN fill", replace(spec, fill=1), (64 // size, 3))
        operations = ["add"] * (name not in ("u8", "u16", "s64"))
        operations += ["min", "max"] * (name in ("u32", "s32", "u64", "s64", "f16", "bf16"))
        operations += ["inc", "dec"] * (name == "u32") + ["and", "or", "xor"] * (name in ("u32", "s32", "u64"))
        for operation in operations:
            yield _store(name, spec, (0, 0), operation=operation, kind=kind)
    spec = TensorMap(_U32, (29, 20), (128,), (16, 8), swizzle=2)
    yield _store("overhang", spec, (16, 15), operation="add", kind="u32")


def _interleaved() -> Iterator[Case]:
    for interleave, swizzle in ((1, 0), (1, 1), (1, 3), (2, 1), (2, 0)):
        label = f"interleave {interleave}, swizzle {swizzle}"
        spec = TensorMap(_U16, (10, 5, 4), (384, 2048), (8, 2, 2), interleave=interleave, swizzle=swizzle)
        for at in ((0, 0, 0), (8, 1, 1), (3, 4, 3), (-2, -1, 0)):
            yield from _both(f"{label} at {at}", spec, at)
        yield from _both(f"{label}, steps", replace(spec, steps=(2, 1, 1)), (1, 1, 1))
        yield from _both(f"{label}, box of 3", replace(spec, box=(3, 3, 2)), (1, 1, 1))
        yield from _both(f"{label}, many slices", replace(spec, box=(8, 33, 2), steps=(1, 2, 1)), (1, 1, 1))
        yield from _both(f"{label}, long rows", replace(spec, box=(24, 1, 2)), (1, 1, 1))
        yield from _both(f"{label}, words", replace(spec, data_type=_U32), (1, 1, 1))
        spec = replace(spec, dimensions=(10, 5, 4, 3), strides=(384, 2048, 8192), box=(8, 3, 2, 2))
        yield from _both(f"{label}, 4d", spec, (1, 1, 1, 1))
        spec = replace(spec, box=(8, 24), corners=((-1, -1), (-1, -1)))
        yield _load(f"{label}, im2col", spec, (2, 1, 1, 0), (1, 0))
        yield _load(f"{label}, im2col wraps", replace(spec, box=(16, 24)), (5, 3, 1, 1), (0, 1))


def _im2col() -> Iterator[Case]:
    for rank in (3, 4, 5):
        inner = rank - 2
        dimensions = (20, *(5, 4, 3)[:inner], 3)
        spec = TensorMap(_F16, dimensions, (48, 256, 1152, 3584)[: rank - 1], (16, 40))
        for lower, upper in ((0, 0), (-1, -1), (0, -2), (-2, 1), (1, -1)):
            boxed = replace(spec, corners=((lower,) * inner, (upper,) * inner))
            label, corner = f"{rank}d im2col {lower} to {upper}", (lower,) * inner
            yield _load(label, boxed, (0, *corner, 0))
            yield _load(f"{label}, offsets", boxed, (8, lower + 1, *corner[1:], 1), (2, 1, 1)[:inner])
            yield _load(f"{label}, steps", replace(boxed, steps=(1, 2, 3, 2, 1)[: rank - 1] + (1,)), (0, *corner, 0))
            if lower >= 0 >= upper:
                yield _store(label, boxed, (8, lower + 1, *corner[1:], 1))
    spec = TensorMap(_F16, (64, 5, 4, 6), (128, 640, 2560), (32, 30), corners=((-1, 0), (0, -1)))
    yield _load("im2col, swizzle", replace(spec, swizzle=2), (32, 1, 1, 0), (1, 1))
    yield _load("im2col, narrow swizzle", replace(spec, swizzle=3), (32, 1, 1, 0), (1, 1))
    yield _load("im2col, NaN fill", replace(spec, fill=1), (48, 3, 2, 5), (2, 0))
    yield _load("im2col, odd start", replace(spec, steps=(1, 2, 2, 1)), (0, 2, 1, 0), (0, 0))
    yield _load("im2col, image steps", replace(spec, steps=(1, 1, 1, 2)), (0, 2, 1, 0), (0, 0))
    yield _load("im2col, channel steps", replace(spec, steps=(2, 1, 1, 1)), (0, 2, 1, 0), (0, 0))
    yield _load("im2col, before", spec, (-8, 2, 1, -1), (0, 0))
    yield _store("im2col", replace(spec, corners=((0, 0), (0, 0))), (8, 1, 1, 0), operation="add")


def _replaced() -> Iterator[Case]:
    """Edits a map in shared memory, publishes it at the end of global memory, and loads through it."""
    scratch = [
        *(("global_address", "x2"), ("rank", "1"), ("elemtype", "1"), ("interleave_layout", "0")),
        *(("box_dim", "0, 16"), ("box_dim", "1, 6"), ("global_dim", "0, 100"), ("global_dim", "1, 20")),
        *(("global_stride", "0, 208"), ("element_stride", "0, 1"), ("element_stride", "1, 1")),
        *(("swizzle_mode", "0"), ("fill_mode", "0")),
    ]
    edits = {
        "nothing": (192, []),
        "from zeros": (192, scratch),
        "address": (192, [("global_address", "x2")]),
        "box": (96, [("box_dim", "1, 3")]),
        "dimension": (192, [("global_dim", "0, 13")]),
        "stride": (192, [("global_stride", "0, 416")]),
        "element stride": (96, [("element_stride", "1, 2")]),
        "swizzle": (192, [("swizzle_mode", "1")]),
        "type and fill": (384, [("elemtype", "7"), ("fill_mode", "1"), ("global_dim", "0, 13")]),
    }
    for name, (size, fields) in edits.items():
        source = "mov.u32 w0, 0;" if fields is scratch else "mad.wide.u32 g, thread, 4, map; ld.u32 w0, [g];"
        lines = "\n    ".join(
            f"@first tensormap.replace.tile.{field}.shared::cta.b1024"
            f".b{64 if field in ('global_address', 'global_stride') else 32} [draft], {value};"
            for field, value in fields
        )
        body = f""".shared .align 128 .b8 draft[128];
    setp.ge.u32 p, thread, 32; @p bra PUBLISHED;
    {source} mov.u32 s, draft; mad.lo.u32 s, thread, 4, s; st.shared.u32 [s], w0;
    bar.warp.sync -1; add.u64 x2, memory, 64;
    {lines}
    bar.warp.sync -1; add.u64 map, memory, 16384;
    tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [map], [draft], 128;
    fence.proxy.tensormap::generic.acquire.gpu [map], 128;
    bar.warp.sync -1;
PUBLISHED:
    {_load_body(2, False)}
    setp.lt.u32 p, thread, 32; mad.wide.u32 g, thread, 4, map; @p st.global.u32 [g], 0;"""
        yield staged(f"tensormap.replace {name}", body, (size, 0, 0, 8, 1), tensor_map=_PLAIN)


def _limits() -> Iterator[Case]:
    """Which maps the driver refuses."""
    im2col = TensorMap(_F16, (64, 5, 4, 6), (128, 640, 2560), (32, 30), corners=((0, 0), (0, 0)))
    woven = TensorMap(_U16, (16, 5, 4), (384, 2048), (16, 2, 2), interleave=2, swizzle=1)
    specs = [
        *(replace(_PLAIN, dimensions=(length, 20)) for length in (0, 2**32, 2**32 + 1)),
        *(replace(_PLAIN, strides=(stride,)) for stride in (200, 2**40 - 16, 2**40)),
        *(replace(_PLAIN, box=box) for box in ((0, 1), (4, 1), (256, 256), (256, 257), (264, 1), (256, 64))),
        *(replace(_PLAIN, steps=steps) for steps in ((0, 1), (1, 0), (9, 1), (1, 9))),
        *(replace(_PLAIN, offset=8), replace(_PLAIN, interleave=1), replace(_PLAIN, swizzle=4)),
        *(replace(_PLAIN, data_type=13), replace(_PLAIN, dimensions=())),
        *(TensorMap(_U8, (256,) * 3, (256, 65536), (256, 228, depth)) for depth in (3, 4, 5)),
        TensorMap(_U8, (256,) * 3, (256, 65536), (256, 229, 4)),
        *(TensorMap(_U8, (256,) * 3, (256, 65536), (256, 228, depth), (1, 1, 2)) for depth in (8, 9, 10)),
        TensorMap(_U8, (256,) * 3, (256, 65536), (256, 228, 8), (2, 1, 1)),
        *(replace(woven, box=(8, 2), corners=((n,), (0,))) for n in (4, 5, 15, 16)),
        *(woven, replace(woven, offset=16), replace(woven, strides=(400, 2048)), replace(woven, swizzle=3)),
        *(replace(im2col, box=box) for box in ((4, 8), (256, 8), (264, 8), (8, 1024), (8, 1025), (256, 1024))),
        *(replace(im2col, corners=((n, 0), (0, 0))) for n in (-129, -128, 4, 5)),
        *(replace(im2col, corners=((0, 0), (0, n))) for n in (-4, -3, 127, 128)),
    ]
    for number, spec in enumerate(specs):
        yield staged(f"tensor map limit {number}", "", tensor_map=spec)


def cases() -> Iterator[Case]:
    for part in (_tiled, _types, _interleaved, _im2col, _replaced, _limits):
        yield from part()
