"""Matrix products that the instruction oracle leaves out, with its inputs: sparse forms, and `wmma` on registers."""

import itertools
from collections.abc import Iterator, Sequence

import kernel
from case import Case
from families.fragments import WMMA, registers, shape_name
from inputs import Values, beside, scatter
from matrix_inputs import EXACT, ROUNDED, Fragment, Scene, product_inputs
from model import Form, numbered, vector, width_of
from prng import Rng

_FP8 = tuple(itertools.product(("e4m3", "e5m2"), repeat=2))
_ORDERED = (0x4, 0x8, 0x9, 0xC, 0xD, 0xE)
_UNORDERED = (*_ORDERED, 0x1, 0x2, 0x3, 0x6, 0x7, 0xB)


def _metadata(kind: str, nibbles: Sequence[int]) -> Values:
    def random(rng: Rng) -> int:
        return sum(rng.pick((0x4, 0xE) if kind == "tf32" else nibbles) << shift for shift in range(0, 32, 4))

    return Values(32, [0x44444444], [0xEEEEEEEE], random)


def _fragment(kind: str, count: int) -> Fragment:
    return Fragment(kind, count * max(32, width_of(kind)) // width_of(kind))


def _case(
    name: str,
    lines: Sequence[str],
    parts: Sequence[Fragment],
    team: int,
    scenes: tuple[Scene, ...],
    nibbles: Sequence[int] = (),
) -> Case:
    """`parts` are A, B, C and D. With `nibbles` to choose from, there is metadata in `e`."""
    a, b, c, d = parts
    inputs = product_inputs(a, b, c, scenes, team)
    names = [name for letter, part in zip("abc", parts, strict=False) for name in numbered(letter, part.registers)]
    if nibbles:
        inputs, names = beside(inputs, scatter(_metadata(a.kind, nibbles))), [*names, "e"]
    results = dict.fromkeys(numbered("d", d.registers), d.width)
    form = Form(name, "\n".join(lines), names, inputs, results, team * len(scenes), team)
    buffers = (kernel.Case.generate(form, 1).operands, bytes(kernel.result_size(form)), bytes(16))
    return Case(name, kernel.module([form]), buffers, entry=kernel.entry_name(form), grid=len(scenes), block=team)


def _syntax(parts: Sequence[Fragment]) -> str:
    a, b, c, d = (vector(numbered(letter, part.registers)) for letter, part in zip("abcd", parts, strict=True))
    return f"{d}, {a}, {b}, {c}"


def _scenes(accumulator: str) -> tuple[Scene, ...]:
    return EXACT * 2 if accumulator == "s32" else EXACT + ROUNDED


def _wmma() -> Iterator[Case]:
    """The copies within an f16 fragment differ here, which shows the ones that count."""
    for kind, sums, shapes in WMMA:
        for shape, d, c in itertools.product(shapes, sums, sums):
            kinds = f"{d}.{c}" if kind == "f16" else f"{d}.{kind}.{kind}.{c}"
            form = f"sync.aligned.row.col.{shape_name(shape)}"
            if kind == "b1":
                forms = [f"{operation}.popc.{form}.{kinds}" for operation in ("and", "xor")]
            elif kind == "f64":
                forms = [f"{form}.{rounding}.{kinds}" for rounding in ("rn", "rz", "rm", "rp")]
            else:
                forms = [f"{form}.{kinds}{clamp}" for clamp in ("", ".satfinite")[: 1 + (c == "s32")]]
            if width_of(kind) >= 8 and d == c:
                forms.append(forms[0].replace("row.col", "col.row"))
            roles = zip("abcd", (kind, kind, c, d), strict=True)
            parts = [_fragment(each, registers(role, each, shape)) for role, each in roles]
            for form in forms:
                yield _case(f"wmma.mma.{form}", [f"wmma.mma.{form} {_syntax(parts)};"], parts, 32, _scenes(c))


def _quad_pairs() -> Iterator[Case]:
    """The order of these sums shows only in the rare result that is close to a tie."""
    for a, b, (d, c) in itertools.product(("row", "col"), ("row", "col"), (("f16", "f16"), ("f32", "f16"))):
        opcode = f"mma.sync.aligned.m8n8k4.{a}.{b}.{d}.f16.f16.{c}"
        parts = [Fragment("f16", 4), Fragment("f16", 4), Fragment(c, 8), Fragment(d, 8)]
        scenes = ROUNDED + ROUNDED[2:4] * (64 if d == "f16" else 2)
        yield _case(opcode, [f"{opcode} {_syntax(parts)};"], parts, 32, scenes)


def _sparse_mma() -> Iterator[Case]:
    # The last: the sparsity selector.
    table = [
        *((kind, kind, c, 16, n) for kind, c in (("f16", "f16"), ("bf16", "f32")) for n in (1, 2)),
        *(("tf32", "tf32", "f32", 8, n) for n in (1, 2)),
        ("f16", "f16", "f32", 32, 1),
        *((a, b, "f32", 64, 0) for a, b in _FP8),
        *(("u8", b, "s32", k, 64 // k - 1) for b in ("s8", "u8") for k in (32, 64)),
        *(("u4", b, "s32", k, 128 // k - 1) for b in ("s4", "u4") for k in (64, 128)),
    ]
    for a, b, c, k, selector in table:
        opcode = f"mma.sp.sync.aligned.m16n8k{k}.row.col{'.satfinite' * (c == 's32')}.{c}.{a}.{b}.{c}"
        parts = [Fragment(a, k // 4), Fragment(b, k // 4), Fragment(c, 4), Fragment(c, 4)]
        lines = [f"{opcode} {_syntax(parts)}, e, {selector};"]
        yield _case(f"{opcode} {selector}", lines, parts, 32, _scenes(c), _ORDERED)
        if selector < 2 and a == b != "tf32":
            yield _case(f"{opcode} {selector}, unordered", lines, parts, 32, _scenes(c), _UNORDERED)


def _descriptor(swizzle: int, leading: int, stride: int, start: int = 0, base: int = 0) -> int:
    return (0, 128, 64, 32).index(swizzle) << 62 | base << 49 | stride >> 4 << 32 | leading >> 4 << 16 | start >> 4


def _wgmma(
    note: str,
    kinds: tuple[str, str, str],
    *,
    a: int | None = None,
    b: int = _descriptor(0, 128, 512),
    selector: int | None = None,
    n: int = 16,
    words: int = 2,
    options: str = "1, 1",
    transposed: tuple[int, int] = (0, 0),
    scenes: tuple[Scene, ...] = EXACT,
    nibbles: Sequence[int] = _ORDERED,
) -> Case:
    """`a` and `b` are descriptors within tiles of `words` for each thread. With no `a`, it is in registers."""
    c = Fragment(kinds[0], n // 2)
    parts = [_fragment(kinds[1], 4 if a is None else max(4, words)), _fragment(kinds[2], words), c, c]
    lines = []
    for letter, part, descriptor in zip("ab", parts, (a, b), strict=False):
        if descriptor is not None:
            lines += [
                f".shared .align 1024 .b8 tile_{letter}[{512 * part.registers}];",
                f".reg .b64 own_{letter}, describe_{letter};",
                f"mov.u64 describe_{letter}, tile_{letter};",
                f"mad.wide.u32 own_{letter}, thread, {4 * part.registers}, describe_{letter};",
                *(f"st.shared.b32 [own_{letter}+{4 * i}], {letter}{i};" for i in range(part.registers)),
                f"bfe.u64 describe_{letter}, describe_{letter}, 4, 14;",
                f"add.u64 describe_{letter}, describe_{letter}, {descriptor:#x};",
            ]
    sparse = selector is not None
    clamp = ".satfinite" if note == "saturated" else ""
    shape = shape_name((64, n, (512 if sparse else 256) // width_of(kinds[1])))
    opcode = f"wgmma.mma_async{'.sp' * sparse}.sync.aligned.{shape}{clamp}.{'.'.join(kinds)}"
    operands = [vector(numbered("d", c.registers)), vector(numbered("a", 4)) if a is None else "describe_a"]
    operands += ["describe_b", *[f"e, {selector}"] * sparse, "1", *[options] * (c.kind != "s32")]
    operands += map(str, transposed[a is None :] if width_of(kinds[1]) == 16 else ())
    lines += [
        *(f"mov.b32 d{i}, c{i};" for i in range(c.registers)),
        "fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;",
        f"{opcode} {', '.join(operands)};",
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
    ]
    return _case(f"{opcode}, {note}", lines, parts, 128, scenes, nibbles if sparse else ())


def _warpgroups() -> Iterator[Case]:
    half, plain = ("f32", "f16", "f16"), _descriptor(0, 128, 256)
    table = [half, ("f16", "f16", "f16"), ("f32", "bf16", "bf16"), ("f32", "tf32", "tf32")]
    table += [*(("f32", a, b) for a, b in _FP8), ("f16", "e4m3", "e5m2"), ("s32", "s8", "u8")]
    for kinds in table:
        yield _wgmma("A in registers", kinds, selector=0, n=8, scenes=_scenes(kinds[0]))
        yield _wgmma("A in memory", kinds, a=plain, selector=int(width_of(kinds[1]) > 8))
    yield _wgmma("saturated", ("s32", "s8", "s8"), selector=0)
    yield _wgmma("unordered", half, selector=0, nibbles=_UNORDERED)
    yield _wgmma("negated", half, selector=1, options="-1, 1")
    for kinds in table[1:5] + table[7:8]:
        yield _wgmma("negated", kinds, n=8, options="1, -1", scenes=ROUNDED[-3:])
    for swizzle, transposed, selector in itertools.product((0, 32, 64, 128), (0, 1), (None, 0)):
        note = f"swizzle {swizzle}, transposed {transposed}"
        odd = _descriptor(swizzle, 1024 + 2048 * transposed if swizzle else 272, 1024 if swizzle else 144)
        yield _wgmma(note, half, a=odd, b=odd, selector=selector, n=24, words=24, transposed=(transposed,) * 2)
    for swizzle, transposed in itertools.product((0, 32, 64, 128), (0, 1)):
        for start, base in ((384, 3), (384, 0), (0, 5), (16, 0), (112, 0)):
            note = f"swizzle {swizzle}, transposed {transposed}, from {start}, base {base}"
            shifted = _descriptor(swizzle, 2048, 1024 + 128, start, base)
            yield _wgmma(note, half, b=shifted, words=8, transposed=(0, transposed))


def cases() -> Iterator[Case]:
    yield from _wmma()
    yield from _quad_pairs()
    yield from _sparse_mma()
    yield from _warpgroups()
