//! What one warp's access costs, by the rules that an H100's counters follow.

const BANKS: usize = 32;
const SECTOR: u64 = 32;

/// Each lane's address, or `None` for a lane that takes no part.
pub type WarpAddresses = [Option<u64>; 32];

/// The distinct 32-byte pieces of global memory that the lanes touch.
pub fn sectors(addresses: &WarpAddresses) -> u32 {
    let mut sectors = addresses.map(|address| address.map(|address| address / SECTOR));
    sectors.sort_unstable();
    sectors.chunk_by(|a, b| a == b).filter(|same| same[0].is_some()).count() as u32
}

/// The passes that a shared-memory access needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wavefronts {
    pub count: u32,
    /// What it would need with no bank conflict.
    pub least: u32,
}

impl Wavefronts {
    /// `may_pair` is for plain loads, which serve twice the lanes at once if those agree in pairs.
    pub fn new(addresses: &WarpAddresses, bytes: u32, may_pair: bool) -> Wavefronts {
        let agree = |a: Option<u64>, b: Option<u64>| a.zip(b).is_none_or(|(a, b)| a == b);
        let is_paired = |distance: usize| (0..32).all(|lane| agree(addresses[lane], addresses[lane ^ distance]));
        let words = (bytes as usize / 4).clamp(1, 4);
        let doubles = may_pair && words > 1 && (is_paired(1) || is_paired(2));
        let groups = addresses.chunks((BANKS / words) << usize::from(doubles));
        let costs = groups.map(|group| busiest_bank(group, words));
        costs.fold(Wavefronts::default(), |all, cost| Wavefronts {
            count: all.count + cost,
            least: all.least + cost.min(1),
        })
    }
}

/// An aligned access of several words covers banks that no differently placed one shares, so its first word decides.
fn busiest_bank(group: &[Option<u64>], words: usize) -> u32 {
    let mut asked = [0; BANKS];
    let pieces = || group.iter().flatten().map(|address| address / (4 * words as u64));
    let mut last = [None; BANKS];
    for (index, piece) in pieces().enumerate() {
        let bank = piece as usize % (BANKS / words);
        let is_new = match last[bank].replace(piece) {
            None => true,
            Some(previous) => previous != piece && pieces().take(index).all(|earlier| earlier != piece),
        };
        asked[bank] += u32::from(is_new);
    }
    asked.into_iter().max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warp(address: impl Fn(u64) -> u64) -> WarpAddresses {
        std::array::from_fn(|lane| Some(address(lane as u64)))
    }

    #[test]
    fn sectors_are_counted_once_each() {
        assert_eq!([0, 4, 8, 128].map(|stride| sectors(&warp(|lane| lane * stride))), [1, 4, 8, 32]);
        assert_eq!(sectors(&warp(|lane| 4 + lane * 4)), 5);
    }

    #[test]
    fn lanes_that_share_a_word_do_not_conflict() {
        let count = |addresses| Wavefronts::new(&addresses, 4, true).count;
        assert_eq!([count(warp(|_| 0)), count(warp(|it| it % 2 * 128)), count(warp(|it| it * 128))], [1, 2, 32]);
    }

    #[test]
    fn only_loads_pair_up() {
        let pairs = warp(|lane| lane / 2 * 16);
        assert_eq!([true, false].map(|may_pair| Wavefronts::new(&pairs, 16, may_pair).count), [2, 4]);
    }
}
