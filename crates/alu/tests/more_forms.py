"""Forms and inputs that the table in `tests/isa` leaves out. The same seed always gives the same forms."""

import itertools
import random
from collections.abc import Iterator

from float_inputs import float_operands, near_integers
from formats import FORMATS
from groups.bits import shift_counts
from inputs import PREDICATE, beside, combine, integer_operands, integers, noise, one_of, paired, scatter
from model import FTZ, ROUNDINGS, SAT, Form, instruction, sequence, spell, width_of

_WHOLE = ("u16", "u32", "u64", "s16", "s32", "s64")
_ORDERED = (".eq", ".ne", ".lt", ".le", ".gt", ".ge")
_SIGNS = (".u32", ".s32")
_PARTS = (".b0", ".b1", ".b2", ".b3", ".h0", ".h1")
_MOVES = (
    ".reg .b128 t; mov.b128 t, {a, b}; mov.b128 {d1, d0}, t;",
    ".reg .b128 t; .reg .b32 w<4>; mov.b128 t, {a, b}; mov.b128 {w0, w1, w2, w3}, t;"
    " mov.b64 d0, {w3, w0}; mov.b64 d1, {w1, w2};",
    ".reg .b8 t<4>; .reg .b16 h; .reg .b32 w<2>; mov.b64 {w0, w1}, a; mov.b32 {t0, t1, t2, t3}, w0;"
    " mov.b16 h, {t3, t2}; mov.b16 {t2, t3}, h; mov.b32 w0, {t2, t0, t3, t1}; mov.b64 d0, {w0, w1}; mov.b64 d1, b;",
    ".reg .v2 .b64 t; mov.v2.b64 t, {a, b}; mov.v2.b64 {d1, d0}, t;",
)


def _outside_the_manual() -> Iterator[Form]:
    """Inputs whose result the manual leaves open, and modifiers that only the assembler knows."""
    for opcode in spell(("div.", "rem."), _WHOLE):
        width = width_of(opcode[4:])
        yield instruction(opcode, width, combine(integers(width), one_of(width, (0, 0, 1, -1))), note="zero")
        small = one_of(width, (0, 1, 7, 1000, 2**31, 2**32 - 1, 123456789))
        yield instruction(opcode, width, scatter(small, small), note="small")
    for width in (32, 64):
        count = shift_counts(width)
        for opcode in spell("bfe", (".u", ".s"), str(width)):
            yield instruction(opcode, width, combine(integers(width), count, count), note="any count")
        yield instruction(f"bfi.b{width}", width, combine(noise(width), noise(width), count, count), note="any count")
    offsets = one_of(32, (*range(-40, 40), 2**31 - 1, 1000))
    yield instruction("fns.b32", 32, combine(integers(32), shift_counts(32), offsets), note="any base")
    for opcode in spell(("div.approx", "div.full"), FTZ, ".f32"):
        yield instruction(opcode, 32, float_operands("f32", 2), note="anything", threads=2048)
    for opcode in spell(("sin", "cos", "ex2", "lg2", "sqrt", "rsqrt", "rcp"), ".approx", FTZ, ".f32"):
        yield instruction(opcode, 32, float_operands("f32", 1), note="anything", threads=1024)
    for opcode in (*spell("rsqrt.approx", FTZ, ".f64"), *spell("rcp", (".approx", *ROUNDINGS), ".ftz.f64")):
        yield instruction(opcode, 64, float_operands("f64", 1), note="anything", threads=1024)
    for kind in ("f16", "f16x2"):
        yield instruction(f"fma.rn.oob.sat.{kind}", width_of(kind), float_operands(kind, 3))


def _conversions() -> Iterator[Form]:
    for to, of in itertools.product(("u8", "s8", *_WHOLE), repeat=2):
        yield instruction(f"cvt.{to}.{of}", 64, combine(integers(64)), note="wide registers")
    for kind in _WHOLE:
        for opcode in spell("cvt", ROUNDINGS, f".ftz.sat.f32.{kind}"):
            yield instruction(opcode, 32, integer_operands(width_of(kind), 1))
        for opcode in spell("cvt", ROUNDINGS, f"i.ftz.sat.{kind}.f32"):
            yield instruction(opcode, width_of(kind), combine(near_integers(FORMATS["f32"], width_of(kind))))
    for opcode in ("cvt.rn.f16.f32", "cvt.rn.f16.f64", "cvt.f32.f16", "cvt.rn.f32.f64"):
        yield instruction(opcode, 64, float_operands(opcode[-3:], 1), note="wide result")


def _shapes() -> Iterator[Form]:
    for kind in ("u16", "s32", "u64", "f32", "f64", "f16x2", "bf16x2"):
        inputs = float_operands(kind, 2) if "f" in kind else integer_operands(width_of(kind), 2)
        for targets in ("p|q", "p", "_|q", "p|_"):
            line = f"setp.lt.{kind} {targets}, a, b;"
            yield sequence(line, [line], inputs, **{name: 1 for name in "pq" if name in targets})
    for op, syntax in itertools.product(("and", "or", "xor"), ("d, !a, b", "d, a, !b", "d, a, 1")):
        yield instruction(f"{op}.pred", 1, combine(PREDICATE, PREDICATE), syntax)
    for op in ("not", "mov"):
        yield instruction(f"{op}.pred", 1, combine(PREDICATE), "d, !a")
    yield instruction("selp.b32", 32, scatter(noise(32), noise(32), PREDICATE), "d, a, b, !c")
    for number, body in enumerate(_MOVES):
        yield sequence(f"mov {number}", [f"{{ {body} }}"], scatter(noise(64), noise(64)), d0=64, d1=64)


def _video(rng: random.Random) -> Iterator[Form]:
    """There are millions of these, so each seed draws its own."""
    pick, third = rng.choice, scatter(integers(32))
    words, shifts = integer_operands(32, 2), combine(integers(32), shift_counts(32))
    parts = ("", "", "", *_PARTS)
    for _ in range(1200):
        op = pick(("vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vset"))
        rest, two = pick(_ORDERED) if op == "vset" else pick(_SIGNS) + pick(SAT), words
        if op in ("vshl", "vshr"):
            rest, two = f".u32{pick(SAT)}{pick(('.clamp', '.wrap'))}", shifts
        second, merged = pick((("", ""), (pick((".add", ".min", ".max")), ""), ("", pick(_PARTS))))
        syntax = f"d{merged}, a{pick(parts)}, b{pick(parts)}{', c' if second or merged else ''}"
        opcode = f"{op}{pick(_SIGNS)}{pick(_SIGNS)}{rest}{second}"
        yield instruction(opcode, 32, beside(two, third) if second or merged else two, syntax)
    for _ in range(300):
        a, b, c = pick((("", "", ""), ("-", "", ""), ("", "-", ""), ("-", "-", ""), ("", "", "-"), ("-", "-", "-")))
        modes = ("" if a + b + c else pick(("", ".po"))) + pick(SAT) + pick(("", ".shr7", ".shr15"))
        opcode = f"vmad{pick(_SIGNS)}{pick(_SIGNS)}{pick(_SIGNS)}{modes}"
        yield instruction(opcode, 32, beside(words, third), f"d, {a}a{pick(parts)}, {b}b{pick(parts)}, {c}c")
    for _ in range(400):
        op = pick(("vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax", "vset"))
        rest = pick(_ORDERED) + pick(("", ".add")) if op == "vset" else pick(_SIGNS) + pick(("", ".sat", ".add"))
        count, letter, two = pick(((2, ".h", integer_operands(16, 2)), (4, ".b", paired(integer_operands(8, 2)))))
        kept = "".join(str(place) for place in reversed(range(count)) if rng.random() < 0.7)
        a, b = (pick(("", letter + "".join(str(rng.randrange(2 * count)) for _ in range(count)))) for _ in "ab")
        syntax = f"d{kept and letter + kept}, a{a}, b{b}, c"
        yield instruction(f"{op}{count}{pick(_SIGNS)}{pick(_SIGNS)}{rest}", 32, beside(paired(two), third), syntax)


def forms(seed: int) -> Iterator[Form]:
    yield from _outside_the_manual()
    yield from _conversions()
    yield from _shapes()
    yield from _video(random.Random(seed))
