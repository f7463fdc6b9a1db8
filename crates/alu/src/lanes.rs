//! Makes a kernel of a function of one lane's values.

use warpcheck_ptx::Type;
use warpcheck_simd::{Kernel, LANES, Level, Registers, Row, Slot, each_lane};

/// A vectorised kernel. Whatever the body calls must be `#[inline(always)]` or tiny, and free of real branches.
macro_rules! vectorised {
    ($rows:expr, |$values:tt: $ty:ty| $body:expr) => {
        $rows.vectorised(
            #[inline(always)]
            move |$values: $ty| $body,
        )
    };
}
pub(crate) use vectorised;

/// Where an operand of up to 64 bits lives.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    pub low: Slot,
    high: Slot,
    ty: Type,
}

impl Port {
    pub const UNBOUND: Port = Port { low: Slot(0), high: Slot(0), ty: Type::B32 };

    pub fn new(slot: Slot, ty: Type) -> Port {
        Port { low: slot, high: slot.word(usize::from(ty.bits() > 32)), ty }
    }

    /// Two one-row operands, treated as the halves of one value.
    pub fn pair(low: Port, high: Port) -> Port {
        Port { low: low.low, high: high.low, ty: Type::B64 }
    }
}

/// An instruction's result and sources.
#[derive(Clone, Copy)]
pub(crate) struct Rows<const N: usize> {
    pub level: Level,
    pub result: Port,
    pub sources: [Port; N],
}

impl<const N: usize> Rows<N> {
    /// Compiles `body` into a loop for each instruction set. Use it through [`vectorised!`].
    pub fn vectorised<A: Values<N>, D: Value>(self, body: impl Fn(A) -> D + Send + Sync + 'static) -> Kernel {
        self.level.kernel(
            #[inline(always)]
            move |registers| {
                let (low, high) = self.compute(
                    registers,
                    #[inline(always)]
                    |values, _| body(values),
                );
                self.store::<D>(registers, low, high);
            },
        )
    }

    /// The low and high row of the results. `body` also gets its lane.
    #[inline(always)]
    pub fn compute<A: Values<N>, D: Value>(&self, registers: &Registers, body: impl Fn(A, usize) -> D) -> (Row, Row) {
        let rows = source_rows(registers, &self.sources, A::WIDE);
        let (mut low, mut high) = (Row::ZERO, Row::ZERO);
        for lane in 0..LANES {
            let words = each(rows, |[low, high]| Split { low: low[lane], high: high[lane] });
            Split { low: low[lane], high: high[lane] } = body(A::from_words(words), lane).into_words();
        }
        (low, high)
    }

    #[inline(always)]
    pub fn store<D: Value>(&self, registers: &mut Registers, low: Row, high: Row) {
        registers.set(self.result.low, low);
        if D::WIDE {
            registers.set(self.result.high, high);
        }
    }

    /// Runs `short` if the upper word of every active lane's sources is zero, and else `long`.
    pub fn by_size(self, short: Kernel, long: Kernel) -> Kernel {
        self.level.kernel(
            #[inline(always)]
            move |registers| {
                let is_long = |port: &Port| any_active(registers, registers.get(port.high), |high| high != 0);
                if self.sources.iter().any(is_long) { long(registers) } else { short(registers) }
            },
        )
    }

    /// Leaves the whole instruction to `careful` if an active lane's result is a NaN, whose bits `body` may get wrong.
    pub fn unless_nan(self, body: impl Fn([f64; N]) -> f64 + Send + Sync + 'static, careful: Kernel) -> Kernel {
        const QUIET_NAN: u32 = 0x7ff8_0000;
        type Pairs = [u64; LANES / 2];
        // Trades the odd lane of one pair for the even lane of another. That joins two lanes' halves, or parts them
        // again, with no shuffle across a vector.
        let trade = |x: u64, y: u64| [x << 32 >> 32 | y << 32, x >> 32 | y >> 32 << 32];
        let Rows { level, result, sources } = self;
        level.kernel(
            #[inline(always)]
            move |registers| {
                let rows = source_rows(registers, &sources, [true; N]);
                let (mut low, mut high) = (Pairs::default(), Pairs::default());
                for pair in 0..LANES / 2 {
                    let of = |row: &Row| u64::from_ne_bytes(row.bytes().as_chunks().0[pair]);
                    let values = each(rows, |[low, high]| trade(of(low), of(high)));
                    let even = body(each(values, |[even, _]| f64::from_bits(even)));
                    let odd = body(each(values, |[_, odd]| f64::from_bits(odd)));
                    [low[pair], high[pair]] = trade(even.to_bits(), odd.to_bits());
                }
                let (low, high) = (Row(bytemuck::cast(low)), Row(bytemuck::cast(high)));
                if any_active(registers, &high, |high| high & QUIET_NAN == QUIET_NAN) {
                    return careful(registers);
                }
                registers.set(result.low, low);
                registers.set(result.high, high);
            },
        )
    }

    /// For rare forms: calls `body` lane by lane. It gets each source extended to 64 bits as its type says.
    pub fn scalar(self, body: impl Fn([u64; N]) -> u64 + Send + Sync + 'static) -> Kernel {
        let body = move |values: &[u64; MOST_SOURCES]| body(std::array::from_fn(|index| values[index]));
        scalar_kernel(self.result, self.sources.to_vec(), Box::new(body))
    }
}

/// The low and high row of each source.
#[inline(always)]
fn source_rows<'a, const N: usize>(
    registers: &'a Registers,
    sources: &[Port; N],
    wide: [bool; N],
) -> [[&'a Row; 2]; N] {
    let mut rows = [[&Row::ZERO; 2]; N];
    for index in 0..N {
        rows[index][0] = registers.get(sources[index].low);
        if wide[index] {
            rows[index][1] = registers.get(sources[index].high);
        }
    }
    rows
}

#[inline(always)]
pub(crate) fn any_active(registers: &Registers, row: &Row, test: impl Fn(u32) -> bool) -> bool {
    let mut found = false;
    for lane in 0..LANES {
        found |= test(row[lane] & registers.mask()[lane]);
    }
    found
}

const MOST_SOURCES: usize = 4;

type ScalarBody = Box<dyn Fn(&[u64; MOST_SOURCES]) -> u64 + Send + Sync>;

fn scalar_kernel(result: Port, sources: Vec<Port>, body: ScalarBody) -> Kernel {
    Box::new(move |registers: &mut Registers| {
        let mut values = [[0; MOST_SOURCES]; LANES];
        for (index, port) in sources.iter().enumerate() {
            let (low, high) = (registers.get(port.low), registers.get(port.high));
            let (bits, signed) = (port.ty.bits(), port.ty.is_signed());
            for lane in 0..LANES {
                values[lane][index] = extend(u64::from_words(Split { low: low[lane], high: high[lane] }), bits, signed);
            }
        }
        let (mut low, mut high) = (Row::ZERO, Row::ZERO);
        for lane in each_lane(registers.active()) {
            Split { low: low[lane], high: high[lane] } = body(&values[lane]).into_words();
        }
        registers.set(result.low, low);
        if result.ty.bits() > 32 {
            registers.set(result.high, high);
        }
    })
}

/// Sign- or zero-extends the low `bits`, which are 1 to 64.
#[inline(always)]
pub(crate) fn extend(value: u64, bits: u32, signed: bool) -> u64 {
    let spare = 64 - bits;
    if signed { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare }
}

/// The number that an extended value stands for.
pub(crate) fn number(value: u64, signed: bool) -> i128 {
    if signed { i128::from(value as i64) } else { i128::from(value) }
}

/// Clamps to the range of an integer type.
pub(crate) fn saturate(value: i128, bits: u32, signed: bool) -> i128 {
    if signed { value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { value.clamp(0, (1 << bits) - 1) }
}

/// All ones or zero, which is how a predicate is stored.
#[inline(always)]
pub(crate) fn mask(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

/// `array::map` that always inlines.
#[inline(always)]
pub(crate) fn each<T: Copy, U: Copy + Default, const N: usize>(values: [T; N], map: impl Fn(T) -> U) -> [U; N] {
    let mut mapped = [U::default(); N];
    for index in 0..N {
        mapped[index] = map(values[index]);
    }
    mapped
}

/// A 64-bit value as the register file has it. Working on the halves saves interleaving two rows and parting them again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Split {
    pub low: u32,
    pub high: u32,
}

/// What a lane holds in one or two rows.
pub(crate) trait Value: Copy + Default {
    const WIDE: bool;
    fn from_words(words: Split) -> Self;
    fn into_words(self) -> Split;
}

macro_rules! values {
    ($($ty:ty: $wide:literal, |$bits:ident| $from:expr, |$value:ident| $into:expr;)*) => {$(
        impl Value for $ty {
            const WIDE: bool = $wide;

            #[inline(always)]
            fn from_words(words: Split) -> Self {
                let $bits = u64::from(words.low) | u64::from(words.high) << 32;
                $from
            }

            #[inline(always)]
            fn into_words(self) -> Split {
                let $value = self;
                let bits: u64 = $into;
                Split { low: bits as u32, high: (bits >> 32) as u32 }
            }
        }
    )*};
}

values! {
    u16: false, |bits| bits as u16, |value| value.into();
    i16: false, |bits| bits as i16, |value| value as u64;
    u32: false, |bits| bits as u32, |value| value.into();
    i32: false, |bits| bits as i32, |value| value as u64;
    f32: false, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    u64: true, |bits| bits, |value| value;
    i64: true, |bits| bits as i64, |value| value as u64;
    f64: true, |bits| f64::from_bits(bits), |value| value.to_bits();
}

impl Value for Split {
    const WIDE: bool = true;

    #[inline(always)]
    fn from_words(words: Split) -> Self {
        words
    }

    #[inline(always)]
    fn into_words(self) -> Split {
        self
    }
}

/// A lane's sources: an array, or a tuple if their types differ.
pub(crate) trait Values<const N: usize> {
    const WIDE: [bool; N];
    fn from_words(words: [Split; N]) -> Self;
}

impl<T: Value, const N: usize> Values<N> for [T; N] {
    const WIDE: [bool; N] = [T::WIDE; N];

    #[inline(always)]
    fn from_words(words: [Split; N]) -> Self {
        each(words, T::from_words)
    }
}

impl<A: Value, B: Value> Values<2> for (A, B) {
    const WIDE: [bool; 2] = [A::WIDE, B::WIDE];

    #[inline(always)]
    fn from_words([a, b]: [Split; 2]) -> Self {
        (A::from_words(a), B::from_words(b))
    }
}

impl<A: Value, B: Value, C: Value> Values<3> for (A, B, C) {
    const WIDE: [bool; 3] = [A::WIDE, B::WIDE, C::WIDE];

    #[inline(always)]
    fn from_words([a, b, c]: [Split; 3]) -> Self {
        (A::from_words(a), B::from_words(b), C::from_words(c))
    }
}

/// Expands `$body` once for each listed type, with `$name` as its Rust type. Any other type is refused.
macro_rules! for_type {
    ($cx:ident, $ty:expr, $name:ident in [$($pattern:pat => $rust:ty),*], $body:expr) => {
        match $ty {
            $($pattern => {
                type $name = $rust;
                $body
            })*
            _ => return $cx.refuse(),
        }
    };
}
pub(crate) use for_type;
