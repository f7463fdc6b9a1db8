"""Loads and stores: widths, extension, vectors and state spaces."""

from collections.abc import Iterator

from case import TILE_BYTES, Case, noise, staged

_OWN_BYTES = """mad.wide.u32 g, thread, 64, memory;
    mad.lo.u32 s, thread, 64, tile;
    .local .align 16 .b8 frame[64];
    .reg .b64 own;
    .reg .b128 wide;"""
_FILL_FRAME = " ".join(
    f"ld.global.v2.b64 {{x0, x1}}, [g+{at}]; st.local.v2.b64 [frame+{at}], {{x0, x1}};" for at in range(0, 64, 16)
)
_SAVE_FRAME = " ".join(
    f"ld.local.v2.b64 {{x0, x1}}, [frame+{at}]; st.global.v2.b64 [g+{at}], {{x0, x1}};" for at in range(0, 64, 16)
)
# The space modifier, how `own` gets its address, and what follows a store.
_PLACES = {
    "global": (".global", "mov.u64 own, g;", ""),
    "shared": (".shared", "cvt.u64.u32 own, s;", ""),
    "local": (".local", f"{_FILL_FRAME} mov.u64 own, frame;", _SAVE_FRAME),
    "generic global": ("", "cvta.global.u64 own, g;", ""),
    "generic shared": ("", "cvt.u64.u32 own, s; cvta.shared.u64 own, own;", ""),
    "generic local": ("", f"{_FILL_FRAME} cvta.local.u64 own, frame;", _SAVE_FRAME),
}
_LOADS = {
    "8 bits": """ld{0}.s8 r0, [own+1]; ld{0}.u8 r1, [own+2]; ld{0}.b8 r2, [own+3]; ld{0}.s8 x0, [own+7];
    mov.b64 {{r3, r4}}, x0; ld{0}.s8 h0, [own+9]; ld{0}.u8 h1, [own+10]; mov.b32 r5, {{h0, h1}};""",
    "16 bits": """ld{0}.s16 r0, [own+2]; ld{0}.u16 r1, [own+4]; ld{0}.b16 r2, [own+6]; ld{0}.s16 x0, [own+10];
    mov.b64 {{r3, r4}}, x0; ld{0}.u16 x0, [own+14]; mov.b64 {{r5, r6}}, x0;""",
    "32 and 64 bits": """ld{0}.s32 x0, [own+4]; ld{0}.u32 x1, [own+8]; ld{0}.f64 x2, [own+24]; ld{0}.f32 r6, [own+60];
    mov.b64 {{r0, r1}}, x0; mov.b64 {{r2, r3}}, x1; mov.b64 {{r4, r5}}, x2;""",
    "narrow vectors": """ld{0}.v4.s8 {{r0, r1, r2, r3}}, [own+4]; ld{0}.v2.s16 {{r4, r5}}, [own+12];
    ld{0}.v4.b16 {{h0, h1, h2, h3}}, [own+24]; mov.b32 r6, {{h1, h0}}; mov.b32 r7, {{h3, h2}};""",
    "wide vectors": """ld{0}.v4.f32 {{r3, r2, r1, r0}}, [own+16]; ld{0}.v2.u64 {{x0, x1}}, [own+48];
    mov.b64 {{r4, r5}}, x1; mov.b64 {{r6, r7}}, x0;""",
    "128 bits": "ld{0}.b128 wide, [own+32]; mov.b128 {{x0, x1}}, wide; mov.b64 {{r0, r1}}, x0; mov.b64 {{r2, r3}}, x1;",
}
_VALUES = """ld.global.v4.b32 {w0, w1, w2, w3}, [g+8192]; ld.global.v2.b64 {x0, x1}, [g+8208];
    ld.global.v4.b16 {h0, h1, h2, h3}, [g+8224]; mov.b128 wide, {x1, x0};"""
_STORES = {
    "scalars": """st{0}.u8 [own+1], w0; st{0}.s8 [own+3], x0; st{0}.b8 [own+4], h0; st{0}.u16 [own+6], w1;
    st{0}.s16 [own+10], x1; st{0}.u32 [own+16], x0; st{0}.f32 [own+20], w2; st{0}.b64 [own+32], x1;
    st{0}.s16 [own+42], -2; st{0}.f32 [own+44], 1.5; st{0}.b128 [own+48], wide;""",
    "vectors": """st{0}.v2.u8 [own+2], {{w0, w1}}; st{0}.v4.b8 [own+4], {{h0, h1, h2, h3}};
    st{0}.v4.u16 [own+8], {{w0, w1, w2, w3}}; st{0}.v2.b32 [own+24], {{w1, 7}};
    st{0}.v4.b32 [own+32], {{w3, w3, w1, w0}}; st{0}.v2.f64 [own+48], {{x0, x1}};""",
}


def _case(name: str, body: str, declarations: str = "") -> Case:
    memory, tiles = noise("memory", 16384), noise("tile", TILE_BYTES)
    return staged(name, f"{_OWN_BYTES}\n    {body}", memory=memory, tiles=tiles, declarations=declarations)


def cases() -> Iterator[Case]:
    for place, (space, before, after) in _PLACES.items():
        for kind, lines in _LOADS.items():
            yield _case(f"ld {place}, {kind}", before + lines.format(space))
        for kind, lines in _STORES.items():
            yield _case(f"st {place}, {kind}", before + _VALUES + lines.format(space) + after)
    table = f".const .align 16 .b8 table[128] = {{{', '.join(map(str, noise('table', 128)))}}};"
    pick = "and.b32 t, thread, 1; mov.u64 own, table; mad.wide.u32 own, t, 64, own;"
    for kind, lines in _LOADS.items():
        yield _case(f"ld const, {kind}", pick + lines.format(".const"), table)
    for modifiers in (".global.nc", ".volatile.global", ".relaxed.gpu.global", ".global.cs", ".global.L2::128B"):
        yield _case(f"ld{modifiers}", "mov.u64 own, g;" + _LOADS["narrow vectors"].format(modifiers))
    yield _case("ldu", "ldu.global.v2.u32 {r0, r1}, [memory+8]; ldu.global.s8 r2, [memory+3];")
