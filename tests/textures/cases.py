"""The table of cases."""

import itertools
import math
import random
import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace

from model import (
    AS_INTEGER,
    BORDER,
    CLAMP,
    CUBEMAP,
    EXACT_TRILINEAR,
    FORMATS,
    GATHER,
    LAYERED,
    MIRROR,
    NORMALIZED,
    SEAMLESS,
    SRGB,
    SURFACE,
    WRAP,
    Case,
    Fill,
    Image,
    Sampler,
    Source,
    between,
    magnitudes,
    mixed,
    one_of,
    uniform,
)

Place = tuple[int, int, int, int]

_MODES = {"wrap": WRAP, "clamp": CLAMP, "mirror": MIRROR, "border": BORDER}
_FILTERS = {"point": False, "linear": True}
_SHAPES = {
    "1d": ((13, 0, 0), 0, "x"),
    "2d": ((13, 10, 0), 0, "x, y"),
    "3d": ((7, 6, 5), 0, "x, y, z, z"),
    "a1d": ((13, 0, 3), LAYERED, "layer, x"),
    "a2d": ((13, 10, 3), LAYERED, "layer, x, y, y"),
    "cube": ((6, 6, 6), CUBEMAP, "x, y, z, z"),
    "acube": ((6, 6, 12), CUBEMAP | LAYERED, "layer, x, y, z"),
}
_RESULTS = "{r0, r1, r2, r3}"
_COLOUR = (0.3, -0.7, 1.5, 1e-3)
_ODD = one_of(math.nan, math.inf, -math.inf, -0.0, 1e-42, -1e-42, 1e-30, -1e-30, 3e38, -3e38, 1.0, -1.0)


def _pack(kind: str, value: float) -> bytes:
    return struct.pack(FORMATS[kind][1], value)


def _noise(rng: random.Random, kind: str, _at: Place, _channel: int) -> bytes:
    return rng.randbytes(struct.calcsize(FORMATS[kind][1]))


def _drawn(source: Source) -> Fill:
    return lambda rng, kind, _at, _channel: _pack(kind, source(rng))


def _position(_rng: random.Random, kind: str, at: Place, channel: int) -> bytes:
    """Each texel holds its own coordinates and level, counted from 1."""
    return _pack(kind, at[channel] + 1)


def _corner(layer: int) -> Fill:
    """Filtering this gives the weights of four texels, in the even or the odd layers."""
    return lambda _, kind, at, channel: _pack(kind, (at[0] % 2 + at[1] % 2 * 2, at[2] % 2) == (channel, layer))


def _every_value(_rng: random.Random, kind: str, at: Place, channel: int) -> bytes:
    return bytes([(at[0] + 64 * channel) % 256]) * struct.calcsize(FORMATS[kind][1])


def _coordinate(size: int, normalized: bool, odd: bool) -> Source:
    scale = 1 if normalized else size

    def near_step(rng: random.Random) -> float:
        """Where the texel or its weight changes."""
        step = one_of(1, 1 / 2, 1 / 512)(rng)
        value = round(uniform(-1.2, 2.2)(rng) * size / step) * step * scale / size
        return value * (1 + one_of(0, 1, -1, 2, -2, 5, -5)(rng) * 2**-23)

    inside = uniform(-0.1 * scale, 1.1 * scale)
    if not odd:
        return inside
    return mixed(inside, uniform(-3 * scale, 3 * scale), near_step, near_step, mixed(_ODD, magnitudes(-28, 34)))


def _lookup(
    name: str,
    shape: str,
    image: Image,
    sampler: Sampler,
    *,
    opcode: str = "tex",
    types: str = "f32.f32",
    tail: str = "",
    odd: bool = False,
    more: Mapping[str, Source] | None = None,
) -> Case:
    coordinates = _SHAPES[shape][2]
    inputs: dict[str, Source] = {"layer": mixed(between(0, 2), between(-2, 4), one_of(65536, 65537))}
    for axis, size in zip("xyz", image.size, strict=True):
        if types.endswith("s32"):
            inputs[axis] = mixed(between(0, size), between(-size - 2, 2 * size + 2), between(0, size))
        elif "cube" in shape:
            inputs[axis] = mixed(uniform(-1, 1), one_of(1.0, -1.0, 0.5, 0.0), _ODD) if odd else uniform(-1, 1)
        else:
            inputs[axis] = _coordinate(max(size, 1), bool(sampler.flags & NORMALIZED), odd)
    inputs = {key: source for key, source in inputs.items() if key in coordinates.split(", ")}
    mnemonic = f"{opcode}.{shape}.v4.{types}"
    body = f"{mnemonic} {_RESULTS}, [object, {{{coordinates}}}]{tail};"
    return Case(f"{mnemonic} {name}", body, image, sampler, inputs | dict(more or {}))


def _image(shape: str, fill: Fill = _position, kind: str = "f32", channels: int = 4, flags: int = 0) -> Image:
    return Image(_SHAPES[shape][0], fill, kind, channels, _SHAPES[shape][1] | flags)


def _addressing() -> Iterator[Case]:
    for (edge, mode), (how, linear), flags in itertools.product(_MODES.items(), _FILTERS.items(), (0, NORMALIZED)):
        name = f"{edge} {how}{' normalized' if flags else ''}"
        sampler = Sampler((mode, mode, mode), linear, flags)
        for width in (1, 64, 1000):
            yield _lookup(f"{name} {width} wide", "1d", Image((width, 0, 0), _position, channels=1), sampler, odd=True)
        for shape in ("2d", "3d", "a1d", "a2d"):
            yield _lookup(name, shape, _image(shape), sampler, odd=True)
        pitched = replace(_image("2d"), in_linear_memory=True)
        yield _lookup(f"{name} pitched", "2d", pitched, sampler, odd=True)
        yield _lookup(name, "2d", _image("2d"), replace(sampler, border=_COLOUR), types="f32.s32")
        offsets = {key: between(-8, 7) for key in ("u", "v")}
        yield _lookup(f"{name} offset", "2d", _image("2d"), sampler, tail=", {u, v}", more=offsets)
    sampler = Sampler((WRAP,) * 3, True, NORMALIZED)
    for side in (2047, 2049, 4095, 4097, 8191, 8193, 16383, 16385, 32767, 32769, 65535, 65537):
        sizes = [("1d", (side, 0, 0))] + [("2d", (3, side, 0)), ("3d", (3, 1, side))] * (
            side in (2047, 2049, 4095, 8193, 16383)
        )
        for shape, size in sizes:
            yield _lookup(f"{side} long", shape, Image(size, _drawn(uniform(0, 1)), channels=1), sampler)
    sampler = Sampler((WRAP, BORDER, MIRROR), True, NORMALIZED, border=_COLOUR)
    for shape in ("1d", "2d", "3d", "a1d", "a2d"):
        yield _lookup("mixed modes", shape, _image(shape), sampler, odd=True)
        if shape != "1d":
            yield _lookup("mixed modes", shape, _image(shape), sampler, types="f32.s32")
    for shape, tail in (("1d", "u"), ("3d", "u, v, w, w"), ("a2d", "u, v")):
        offsets = {key: between(-8, 7) for key in ("u", "v", "w")}
        for types in ("f32.f32",) if shape == "1d" else ("f32.f32", "f32.s32"):
            yield _lookup("offset", shape, _image(shape), sampler, types=types, tail=f", {{{tail}}}", more=offsets)
    for shape, actual in itertools.permutations(("1d", "2d", "a2d"), 2):
        yield _lookup(f"of a {actual} array", shape, _image(actual), Sampler(linear=True))


def _formats() -> Iterator[Case]:
    for kind, channels in itertools.product(FORMATS, (1, 2, 4)):
        for flags in (0, AS_INTEGER):
            name = f"{kind}x{channels}{' as integer' if flags else ''}"
            sampler = Sampler((BORDER,) * 3, flags=flags, border=_COLOUR)
            yield _lookup(name, "2d", _image("2d", _noise, kind, channels), sampler, types="u32.f32")
            buffer = Image((100, 0, 0), _noise, kind, channels, in_linear_memory=True)
            yield _lookup(f"{name} buffer", "1d", buffer, replace(sampler, address=(CLAMP,) * 3), types="u32.s32")
    rng = random.Random("borders")
    for kind, turn in itertools.product(("u8", "s8", "u16", "s16", "f16", "sRGB"), range(8)):
        near_tie = (between(0, 254)(rng) + uniform(0.45, 0.6)(rng)) / (127 if kind == "s8" else 255)
        colour = (near_tie, uniform(-1, 1)(rng), uniform(0, 1)(rng), magnitudes(-12, 1)(rng))
        sampler = Sampler((BORDER,) * 3, flags=SRGB * (kind == "sRGB"), border=colour)
        image = Image((1, 1, 0), _noise, kind.replace("sRGB", "u8"))
        yield _lookup(f"{kind} border colour {turn}", "2d", image, sampler, more={"x": one_of(-1.0)})
    buffer = Image((100, 0, 0), _position, in_linear_memory=True)
    for edge, mode in _MODES.items():
        sampler = Sampler((mode,) * 3, border=_COLOUR)
        yield _lookup(f"{edge} buffer", "1d", buffer, sampler, types="f32.s32")
    for kind, flags in (("u8", 0), ("s8", 0), ("u8", SRGB), ("u16", SRGB)):
        for channels in (1, 2, 4):
            image = Image((256, 0, 0), _every_value, kind, channels)
            yield _lookup(f"every {kind}x{channels} {flags}", "1d", image, Sampler(flags=flags))
    for kind, (how, linear) in itertools.product(("f32", "f16", "u8", "s16"), _FILTERS.items()):
        fill = _drawn(mixed(magnitudes(-26, 18), magnitudes(-2, 2), _ODD)) if kind == "f32" else _noise
        case = _lookup(f"{kind} {how}", "2d", _image("2d", fill, kind), Sampler(linear=linear), types="f16.f32")
        body = case.body.replace(_RESULTS, "{h0, h1, h2, h3}") + " mov.b32 r0, {h0, h1}; mov.b32 r1, {h2, h3};"
        yield replace(case, body=body)
        body = "tex.2d.v2.f16x2.f32 {r0, r1}|p, [object, {x, y}]; selp.b32 r2, 1, 0, p;"
        yield replace(case, name=f"tex.2d.v2.f16x2.f32 {kind} {how}", body=body)


def _filtering() -> Iterator[Case]:
    linear = Sampler(linear=True)
    yield _lookup("weights", "2d", _image("2d", _corner(0)), linear)
    for layer in (0, 1):
        yield _lookup(f"weights {layer}", "3d", _image("3d", _corner(layer)), linear)
    for shape in ("1d", "2d", "3d"):
        for kind in ("u8", "s8", "u16", "s16", "f16", "f32"):
            yield _lookup(f"{kind} noise", shape, _image(shape, _noise, kind), linear)
            bordered = Sampler((BORDER,) * 3, True, border=_COLOUR)
            fill = _drawn(uniform(-1, 1)) if "f" in kind else _noise
            yield _lookup(f"{kind} border", shape, _image(shape, fill, kind), bordered)
        yield _lookup("sRGB", shape, _image(shape, _noise, "u8"), replace(linear, flags=SRGB))
        for kind, least in (("f16", -26), ("f32", -151)):
            fills = {
                "close": uniform(1, 2),
                "apart": magnitudes(-12, 12),
                "tiny": magnitudes(least, least + 14 if kind == "f16" else least + 30),
                "special": one_of(math.inf, -math.inf, math.nan, *[0.0, -0.0, -0.0, 1.0, -1.0, 65504.0] * 3),
            }
            for name, source in fills.items():
                yield _lookup(
                    f"{kind} {name}", shape, _image(shape, _drawn(source), kind), linear, odd=name == "special"
                )
    for kind in ("u8", "s8"):
        ends = _drawn(one_of(0, 255, 254) if kind == "u8" else one_of(-128, -127, 127, 0))
        yield _lookup(f"{kind} ends", "2d", _image("2d", ends, kind), linear)
    yield _lookup("sRGB border", "2d", _image("2d", _noise, "u8"), Sampler((BORDER,) * 3, True, SRGB, border=_COLOUR))
    for how, is_linear in _FILTERS.items():
        image = _image("2d", _drawn(uniform(0, 1)), channels=1)
        yield _lookup(f"compare {how}", "2d", image, Sampler(linear=is_linear), tail=", f", more={"f": uniform(0, 1)})


def _cubes() -> Iterator[Case]:
    for shape, (how, linear), odd in itertools.product(("cube", "acube"), _FILTERS.items(), (False, True)):
        for edge, mode, flags in (
            ("clamp", CLAMP, NORMALIZED),
            ("wrap", WRAP, NORMALIZED),
            ("border", BORDER, NORMALIZED),
            ("unnormalized", CLAMP, 0),
            ("seamless", CLAMP, NORMALIZED | SEAMLESS),
        ):
            name = f"{how} {edge}{' odd' if odd else ''}"
            yield _lookup(name, shape, _image(shape), Sampler((mode,) * 3, linear, flags), odd=odd)
    yield _lookup(
        "large", "cube", Image((100, 100, 6), _position, flags=CUBEMAP), Sampler(linear=True, flags=NORMALIZED)
    )
    seamless = Sampler(linear=True, flags=NORMALIZED | SEAMLESS)
    yield _lookup("seamless weights", "cube", Image((2, 2, 6), _corner(0), flags=CUBEMAP), seamless)


def _levels() -> Iterator[Case]:
    sizes = {"1d": (37, 0, 0), "2d": (32, 20, 0), "3d": (16, 12, 9), "a2d": (32, 20, 3), "cube": (16, 16, 6)}
    lod = mixed(uniform(-1, 6), uniform(0, 3), lambda rng: between(0, 2048)(rng) / 512, mixed(_ODD, uniform(0, 1)))
    exact = Sampler(linear=True, flags=NORMALIZED | EXACT_TRILINEAR, linear_levels=True)
    samplers = {
        "nearest": Sampler(flags=NORMALIZED),
        "nearest level": replace(exact, linear_levels=False),
        "nearest texel": replace(exact, linear=False),
        "trilinear": exact,
        "optimised": replace(exact, flags=NORMALIZED),
        "biased": replace(exact, bias=0.7, level_range=(0.6, 2.3)),
        "biased nearest": Sampler(flags=NORMALIZED, bias=-0.3, level_range=(0.6, 2.3)),
        "unnormalized": replace(exact, flags=EXACT_TRILINEAR),
    }
    for shape, size in sizes.items():
        image = replace(_image(shape), size=size, levels=5)
        axes = "x" if shape == "1d" else "xy" if "2d" in shape else "xyzz"
        tail = "".join(", {" + ", ".join(f"d{by}{axis}" for axis in axes) + "}" for by in "uv")
        slopes = {f"d{by}{axis}": magnitudes(-8, -1) for by in "uv" for axis in axes}
        for name, sampler in samplers.items():
            yield _lookup(name, shape, image, sampler, opcode="tex.level", tail=", lod", more={"lod": lod})
        yield _lookup("no levels", shape, _image(shape), exact, opcode="tex.grad", tail=tail, more=slopes)
        yield _lookup("no levels", shape, _image(shape), exact, opcode="tex.level", tail=", lod", more={"lod": lod})
        yield _lookup("biased", shape, image, samplers["biased"], opcode="tex.base")
        yield _lookup("biased", shape, image, samplers["biased"])
        for level in (0, 1):

            def weights(rng: random.Random, kind: str, at: Place, channel: int, level: int = level) -> bytes:
                return _corner(0)(rng, kind, at, channel if at[3] % 2 == level else -1)

            yield _lookup(
                f"weights {level}",
                shape,
                replace(image, fill=weights),
                exact,
                opcode="tex.level",
                tail=", lod",
                more={"lod": lod},
            )
        for kind in ("u8", "f16", "f32"):
            noisy = replace(image, kind=kind, fill=_noise if kind == "u8" else _drawn(magnitudes(-8, 8)))
            yield _lookup(f"{kind} noise", shape, noisy, exact, opcode="tex.level", tail=", lod", more={"lod": lod})
        for edge, mode in _MODES.items() if shape not in ("1d", "cube") else ():
            sampler = replace(exact, address=(mode,) * 3, border=_COLOUR)
            yield _lookup(
                edge,
                shape,
                image,
                sampler,
                opcode="tex.level",
                types="f32.s32",
                tail=", lod",
                more={"lod": between(-1, 6)},
            )


def _gathers() -> Iterator[Case]:
    for (edge, mode), component in zip(_MODES.items(), "rgba", strict=True):
        for kind, flags in (("f32", NORMALIZED), ("u8", 0), ("s16", AS_INTEGER), ("f16", 0), ("s8", 0), ("u8", SRGB)):
            sampler = Sampler((mode,) * 3, flags=flags, border=_COLOUR)
            image = _image("2d", _noise, kind, 2 if kind == "f16" else 4, GATHER)
            yield _lookup(f"{edge} {kind} {flags}", "2d", image, sampler, opcode=f"tld4.{component}", odd=True)
    offsets = {key: between(-8, 7) for key in ("u", "v")}
    yield _lookup("offset", "2d", _image("2d", _noise), Sampler(), opcode="tld4.r", tail=", {u, v}", more=offsets)
    for shape in ("a2d", "cube", "acube"):
        yield _lookup("plain", shape, _image(shape, _noise), Sampler(flags=NORMALIZED), opcode="tld4.g")


def _queries() -> Iterator[Case]:
    images = {shape: _image(shape) for shape in _SHAPES}
    arrays = dict(images)
    images["levels"] = Image((32, 20, 9), _position, levels=4)
    images["buffer"] = Image((100, 0, 0), _position, in_linear_memory=True)
    images["pitched"] = replace(_image("2d"), in_linear_memory=True)

    def asking(opcode: str, tail: str = "") -> str:
        words = ("width", "height", "depth")
        return " ".join(f"{opcode}.{word}.b32 r{n}, [object]{tail};" for n, word in enumerate(words))

    for name, image in images.items():
        yield Case(f"txq of {name}", asking("txq"), image, Sampler())
        yield Case(f"txq.level of {name}", asking("txq.level", ", lod"), image, Sampler(), {"lod": between(-1, 6)})
    for name, image in arrays.items():
        yield Case(f"suq of {name}", asking("suq"), replace(image, flags=image.flags | SURFACE), None)
    body = " ".join(
        f"istypep.{kind}ref p, object; selp.b32 r{n}, 1, 0, p;" for n, kind in enumerate(("tex", "sampler", "surf"))
    )
    yield Case("istypep of a texture", body, _image("2d"), Sampler())
    yield Case("istypep of a surface", body, _image("2d", flags=SURFACE), None)


def _access(opcode: str, shape: str, image: Image, step: int, value: str, around: tuple[str, str] = ("", "")) -> Case:
    """`x` is a multiple of `step`, and in bytes unless the access is formatted."""
    margin = 0 if opcode.endswith("trap") else 2
    width = image.size[0] * (1 if ".p." in opcode else image.texel_bytes) // step
    height, depth = (between(-margin, max(side, 1) - 1 + margin) for side in image.size[1:])
    inputs: dict[str, Source] = {"x": lambda rng: step * between(-margin, width - 1 + margin)(rng)}
    inputs |= {"y": height, "z": depth, "layer": depth}
    word = mixed(between(0, 2**32 - 1), between(-300, 300), uniform(-1.2, 1.2), _ODD)
    inputs |= dict.fromkeys(("a", "b", "c", "d"), word)
    place = f"[object, {{{_SHAPES[shape][2]}}}]"
    operands = f"{value}, {place}" if opcode.startswith("suld") else f"{place}, {value}"
    name = f"{opcode} {image.kind}x{image.channels} {'x'.join(map(str, image.size))}"
    return Case(
        name, f"{around[0]} {opcode} {operands}; {around[1]}", replace(image, flags=image.flags | SURFACE), None, inputs
    )


def _surfaces() -> Iterator[Case]:
    narrow = ("mov.b32 {h0, h1}, a; mov.b32 {h2, h3}, b;", "mov.b32 r0, {h0, h1}; mov.b32 r1, {h2, h3};")
    wide = ("mov.b64 wide0, {a, b}; mov.b64 wide1, {c, d};", "mov.b64 {r0, r1}, wide0; mov.b64 {r2, r3}, wide1;")
    words = ("mov.b32 r0, a; mov.b32 r1, b; mov.b32 r2, c; mov.b32 r3, d;", "")
    widths = (
        ("b8", 1, "{h0}", narrow, "u8", 1),
        ("v4.b8", 4, "{h0, h1, h2, h3}", narrow, "s8", 4),
        ("v2.b16", 4, "{h0, h1}", narrow, "f16", 2),
        ("b32", 4, "{r0}", words, "f32", 1),
        ("v4.b32", 16, _RESULTS, words, "u32", 4),
        ("v2.b64", 16, "{wide0, wide1}", wide, "f32", 4),
        ("b32", 4, "{r0}", words, "f32", 4),
        ("b32", 4, "{r0}", words, "u8", 2),
        ("b16", 2, "{h0}", narrow, "u32", 1),
    )
    shapes = itertools.cycle(("1d", "2d", "3d", "a1d", "a2d"))
    for op, (ty, step, value, around, kind, channels) in itertools.product(("suld", "sust"), widths):
        for clamp in ("trap", "clamp", "zero"):
            shape = next(shapes)
            yield _access(
                f"{op}.b.{shape}.{ty}.{clamp}", shape, _image(shape, _noise, kind, channels), step, value, around
            )
    for actual in ("cube", "acube", "2d"):
        yield _access("suld.b.a2d.b32.zero", "a2d", _image(actual, _noise, channels=1), 4, "{r0}")
    for shape, actual in (("1d", "a1d"), ("a1d", "1d"), ("2d", "3d"), ("2d", "a2d"), ("2d", "cube")):
        yield _access(f"suld.b.{shape}.b32.zero", shape, _image(actual, _noise, channels=1), 4, "{r0}")
    for kind, channels in itertools.product(FORMATS, (1, 4)):
        yield _access("sust.p.2d.v4.b32.zero", "2d", _image("2d", _noise, kind, channels), 1, "{a, b, c, d}")
    yield _access("sust.p.1d.v2.b32.clamp", "1d", _image("1d", _noise), 1, "{a, b}")
    for op in ("add.u32", "add.s32", "min.u32", "max.s32", "and.b32", "or.b32", "add.u64", "min.s64", "max.u64"):
        name, ty = op.split(".")
        step, value = (8, "wide0") if "64" in ty else (4, "a")
        for shape, clamp in (("1d", "clamp"), ("2d", "zero"), ("3d", "trap")):
            image = _image(shape, _noise, "u32", step // 4)
            yield _access(f"sured.b.{name}.{shape}.{ty}.{clamp}", shape, image, step, value, (wide[0], ""))
    for name, kind in itertools.product(("add", "min", "max"), ("u32", "s32")):
        yield _access(f"sured.p.{name}.2d.b32.zero", "2d", _image("2d", _noise, kind, 1), 1, "a")
        if name != "add":
            yield _access(f"sured.p.{name}.2d.b64.zero", "2d", _image("2d", _noise, kind, 2), 1, "wide0", (wide[0], ""))


def all_cases() -> list[Case]:
    groups = (_addressing, _formats, _filtering, _cubes, _levels, _gathers, _queries, _surfaces)
    cases = [case for group in groups for case in group()]
    if len({case.name for case in cases}) != len(cases):
        raise ValueError("two cases share a name")
    return cases
