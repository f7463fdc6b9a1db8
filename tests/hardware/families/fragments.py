"""Which lane and register holds which element, for the instructions that move fragments."""

import itertools
from collections.abc import Iterator

from case import TILE_BYTES, Case, noise, staged
from model import numbered, vector, width_of

Shape = tuple[int, int, int]

_WIDE: list[Shape] = [(16, 16, 16), (8, 32, 16), (32, 8, 16)]
# The types of A and B, the accumulators that go with them, and their shapes.
WMMA: list[tuple[str, tuple[str, ...], list[Shape]]] = [
    ("f16", ("f16", "f32"), _WIDE),
    ("bf16", ("f32",), _WIDE),
    ("s8", ("s32",), _WIDE),
    ("u8", ("s32",), _WIDE),
    ("tf32", ("f32",), [(16, 16, 8)]),
    ("f64", ("f64",), [(8, 8, 4)]),
    ("s4", ("s32",), [(8, 8, 32)]),
    ("u4", ("s32",), [(8, 8, 32)]),
    ("b1", ("s32",), [(8, 8, 128)]),
]


def shape_name(shape: Shape) -> str:
    return "m{}n{}k{}".format(*shape)


def registers(role: str, kind: str, shape: Shape) -> int:
    if kind == "f16" and role in "ab":
        return 8
    m, n, k = shape
    return {"a": m * k, "b": k * n}.get(role, m * n) * width_of(kind) // 32 // max(32, width_of(kind))


def _wmma(role: str, kind: str, shape: Shape, layout: str, padded: bool) -> Case:
    """A padded matrix is in shared memory, with 128 bytes to a line. Any other is in global memory."""
    held = vector(numbered("x" if kind == "f64" else "r", registers(role, kind, shape)))
    space, place, stride = (".shared", "[tile]", ", a0") if padded else ("", "[memory+256]", "")
    opcode = f"{role}.sync.aligned.{layout}.{shape_name(shape)}{space}.{kind}"
    if role == "d":
        body = f"""mad.wide.u32 g, thread, 32, memory; ld.global.v2.b64 {{x0, x1}}, [g+4096];
    ld.global.v4.b32 {{r0, r1, r2, r3}}, [g+4096]; ld.global.v4.b32 {{r4, r5, r6, r7}}, [g+4112];
    wmma.store.{opcode} {place}, {held}{stride};"""
    else:
        body = f"mov.b64 x1, 0; wmma.load.{opcode} {held}, {place}{stride};"
        body += " mov.b64 {r0, r1}, x0; mov.b64 {r2, r3}, x1;" if kind == "f64" else ""
    body = f"setp.ge.u32 p, thread, 32; @p bra END;\n    {body}\nEND:"
    memory, tiles = noise("memory", 8192), noise("tile", TILE_BYTES)
    return staged(f"wmma {opcode}", body, [1024 // width_of(kind)], memory=memory, tiles=tiles)


def _moves() -> Iterator[Case]:
    """The instruction oracle has rows that all differ. Here they repeat, and unused lanes have wild addresses."""
    for count, transpose in itertools.product((1, 2, 4), ("", ".trans")):
        held, form = vector(numbered("r", count)), f"sync.aligned.m8n8.x{count}{transpose}.shared.b16"
        unused = f"and.b32 t, thread, 31; setp.ge.u32 p, t, {8 * count}; @p mov.u32 s, 0x7ffff3;"
        body = f"rem.u32 t, thread, 11; mad.lo.u32 s, t, 80, tile; {unused} ldmatrix.{form} {held}, [s+16];"
        yield staged(f"ldmatrix.{form}", body + "movmatrix.sync.aligned.m8n8.trans.b16 r7, r0;")
        values = "mad.wide.u32 g, thread, 16, memory; ld.global.v4.b32 {r0, r1, r2, r3}, [g];"
        body = f"{values} mad.lo.u32 s, thread, 48, tile; {unused} stmatrix.{form} [s+16], {held};"
        yield staged(f"stmatrix.{form}", body)


def cases() -> Iterator[Case]:
    yield from _moves()
    matrices = [(role, kind, shape) for kind, _, shapes in WMMA for shape in shapes for role in "ab"]
    matrices += [(role, c, shape) for _, sums, shapes in WMMA for c in sums for shape in shapes for role in "cd"]
    forms = itertools.product(dict.fromkeys(matrices), ("row", "col"), (False, True))
    for (role, kind, shape), layout, padded in forms:
        if width_of(kind) >= 8 or (role, layout) in (("a", "row"), ("b", "col")):
            yield _wmma(role, kind, shape, layout, padded)
