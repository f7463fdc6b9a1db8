"""What a case is, and the kernel that runs it."""

import math
import random
import re
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

FORMATS = {
    "u8": (0x01, "B"),
    "u16": (0x02, "H"),
    "u32": (0x03, "I"),
    "s8": (0x08, "b"),
    "s16": (0x09, "h"),
    "s32": (0x0A, "i"),
    "f16": (0x10, "e"),
    "f32": (0x20, "f"),
}
"""Each one's `CUarray_format` and `struct` code."""

WRAP, CLAMP, MIRROR, BORDER = range(4)
AS_INTEGER, NORMALIZED, SRGB, EXACT_TRILINEAR, SEAMLESS = 0x01, 0x02, 0x10, 0x20, 0x40
LAYERED, SURFACE, CUBEMAP, GATHER = 0x01, 0x02, 0x04, 0x08

Source = Callable[[random.Random], float]
"""Draws one register's value. A `float` is stored as an f32, and an `int` as it is."""

Fill = Callable[[random.Random, str, tuple[int, int, int, int], int], bytes]
"""One channel's bytes, given the format, (x, y, z, level) and the channel."""


@dataclass(frozen=True)
class Image:
    size: tuple[int, int, int]
    """As `cuArray3DCreate` takes it, with 0 for an absent dimension."""
    fill: Fill
    kind: str = "f32"
    channels: int = 4
    flags: int = 0
    levels: int = 0
    """0 unless it is a mipmapped array."""
    in_linear_memory: bool = False

    @property
    def texel_bytes(self) -> int:
        return struct.calcsize(FORMATS[self.kind][1]) * self.channels

    def extent(self, level: int) -> tuple[int, int, int]:
        width, height, depth = (max(side >> level, 1) for side in self.size)
        return width, height, self.size[2] if self.flags & (LAYERED | CUBEMAP) else depth

    def contents(self, rng: random.Random, level: int) -> bytes:
        width, height, depth = self.extent(level)
        places = ((x, y, z, level) for z in range(depth) for y in range(height) for x in range(width))
        return b"".join(self.fill(rng, self.kind, at, c) for at in places for c in range(self.channels))


@dataclass(frozen=True)
class Sampler:
    """A `CUDA_TEXTURE_DESC`."""

    address: tuple[int, int, int] = (CLAMP, CLAMP, CLAMP)
    linear: bool = False
    flags: int = 0
    anisotropy: int = 0
    linear_levels: bool = False
    bias: float = 0
    level_range: tuple[float, float] = (0, 16)
    border: tuple[float, float, float, float] = (0, 0, 0, 0)


@dataclass(frozen=True)
class Case:
    """A few lines of PTX that find `object` and the `inputs` loaded, and may set r0 to r3."""

    name: str
    body: str
    image: Image
    sampler: Sampler | None
    """None for a surface."""
    inputs: Mapping[str, Source] = field(default_factory=dict)

    @property
    def stores(self) -> bool:
        """If so, one thread takes the rows in turn, and the result is the image."""
        return bool(re.search("sust|sured", self.body))

    def contents(self) -> list[bytes]:
        rng = random.Random(f"image {self.name}")
        return [self.image.contents(rng, level) for level in range(max(self.image.levels, 1))]

    def rows(self, count: int) -> bytes:
        rng = random.Random(self.name)
        return b"".join(_word(source(rng)) for _ in range(count) for source in self.inputs.values())

    def ptx(self) -> str:
        return "\n".join(self._lines()) + "\n"

    def _lines(self) -> Iterator[str]:
        yield ".version 8.7\n.target sm_90a\n.address_size 64"
        yield ".entry test(.param .u64 handle, .param .u64 rows, .param .u64 out, .param .u64 count) {"
        yield ".reg .b64 object, row, end, at, wide<2>; .reg .b32 r<4>, first, step; .reg .b16 h<4>; .reg .pred p;"
        yield from (f".reg .b32 {name};" for name in self.inputs)
        yield "ld.param.u64 object, [handle]; ld.param.u64 end, [count];"
        yield "mov.u32 first, %tid.x; mov.u32 step, %ntid.x; cvt.u64.u32 row, first;"
        yield f"NEXT: ld.param.u64 at, [rows]; mad.lo.u64 at, row, {4 * len(self.inputs)}, at;"
        yield from (f"ld.global.b32 {name}, [at+{4 * n}];" for n, name in enumerate(self.inputs))
        yield from (f"mov.b32 r{n}, 0;" for n in range(4))
        yield self.body
        yield "ld.param.u64 at, [out]; mad.lo.u64 at, row, 16, at; st.global.v4.b32 [at], {r0, r1, r2, r3};"
        yield "mad.wide.u32 row, step, 1, row; setp.lt.u64 p, row, end; @p bra NEXT;\n}"


def _word(value: float) -> bytes:
    return struct.pack("<I", value % 2**32) if isinstance(value, int) else struct.pack("<f", value)


def between(low: int, high: int) -> Source:
    return lambda rng: low + int(rng.random() * (high - low + 1))


def uniform(low: float, high: float) -> Source:
    return lambda rng: low + rng.random() * (high - low)


def one_of(*values: float) -> Source:
    return lambda rng: values[int(rng.random() * len(values))]


def mixed(*sources: Source) -> Source:
    return lambda rng: sources[int(rng.random() * len(sources))](rng)


def magnitudes(low: int, high: int) -> Source:
    """Either sign, between two powers of two."""
    return lambda rng: one_of(-1, 1)(rng) * math.ldexp(1 + rng.random(), int(between(low, high - 1)(rng)))
