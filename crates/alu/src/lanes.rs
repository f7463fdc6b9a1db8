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
        let Rows { level, result, sources } = self;
        level.kernel(
            #[inline(always)]
            move |registers| {
                let mut rows = [[&Row::ZERO; 2]; N];
                for index in 0..N {
                    rows[index][0] = registers.get(sources[index].low);
                    if A::WIDE[index] {
                        rows[index][1] = registers.get(sources[index].high);
                    }
                }
                let (mut low, mut high) = (Row::ZERO, Row::ZERO);
                for lane in 0..LANES {
                    let words = each(rows, |[low, high]| Split { low: low[lane], high: high[lane] });
                    Split { low: low[lane], high: high[lane] } = body(A::from_words(words)).into_words();
                }
                registers.set(result.low, low);
                if D::WIDE {
                    registers.set(result.high, high);
                }
            },
        )
    }

    /// For rare forms: calls `body` lane by lane. It gets each source extended to 64 bits as its type says.
    pub fn scalar(self, body: impl Fn([u64; N]) -> u64 + Send + Sync + 'static) -> Kernel {
        let body = move |values: &[u64; MOST_SOURCES]| body(std::array::from_fn(|index| values[index]));
        scalar_kernel(self.result, self.sources.to_vec(), Box::new(body))
    }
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
