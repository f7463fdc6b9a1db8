//! Swizzles scatter a tile in chunks of 16 bytes.

use std::ops::Range;

/// The fewest ranges that hold the chunks at these addresses, in order. All lie `within`, which starts at a chunk.
pub fn merge_chunks(within: Range<u32>, chunks: impl Iterator<Item = u32>) -> Vec<Range<u64>> {
    let mut words = vec![0u64; within.len().div_ceil(16 * 64)];
    for index in chunks.map(|address| (address - within.start) as usize / 16) {
        words[index / 64] |= 1 << (index % 64);
    }
    let mut ranges: Vec<Range<u64>> = Vec::new();
    for (mut word, base) in words.into_iter().zip((u64::from(within.start)..).step_by(16 * 64)) {
        while word != 0 {
            let first = word.trailing_zeros();
            let (start, count) = (base + 16 * u64::from(first), (word >> first).trailing_ones());
            word &= u64::MAX.unbounded_shl(first + count);
            let end = start + 16 * u64::from(count);
            match ranges.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => ranges.push(start..end),
            }
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_merge_in_any_order_and_across_words() {
        let chunks = [2080, 48, 32, 48, 1040, 1056, 1072];
        assert_eq!(merge_chunks(32..2096, chunks.into_iter()), [32..64, 1040..1088, 2080..2096]);
    }
}
