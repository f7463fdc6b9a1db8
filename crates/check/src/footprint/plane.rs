//! The bytes that one host thread's clusters have used in one way, with and without the current cluster's.

use std::ops::Range;

use warpcheck_simd::{LANES, Lanes, Row};

use super::set::{Bits, ByteSet, PAGE, WORDS};

/// How many words of a page share a bit of `Page::changed`.
const GROUP: usize = WORDS / 64;

#[derive(Default)]
pub struct Plane {
    /// For each page of the allocation, its position in `pages` plus 1, or 0. Empty until the first is touched.
    table: Vec<u32>,
    pages: Vec<Box<Page>>,
    /// The positions of the pages that the current cluster may have changed.
    changed: Vec<u32>,
}

struct Page {
    all: Bits,
    earlier: Bits,
    /// The groups of words in which the two differ.
    changed: u64,
    /// Whether it is in `Plane::changed`.
    is_listed: bool,
    number: u64,
}

impl Page {
    #[inline(always)]
    fn insert(&mut self, word: u64, bits: u64) -> bool {
        let at = word as usize % WORDS;
        let is_new = bits & !self.all[at] != 0;
        if is_new {
            self.all[at] |= bits;
            self.changed |= 1 << (at / GROUP);
        }
        is_new
    }
}

impl Plane {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        !self.table.is_empty()
    }

    pub fn open(&mut self, size: u64) {
        self.table = vec![0; (size / PAGE) as usize + 1];
    }

    /// The bits that earlier clusters have set, for the 64 bytes from `64 * word` on.
    #[inline(always)]
    pub fn earlier(&self, word: u64) -> u64 {
        let position = self.table.get(word as usize / WORDS).map_or(0, |&position| position as usize);
        self.pages.get(position.wrapping_sub(1)).map_or(0, |page| page.earlier[word as usize % WORDS])
    }

    /// False if a quick look shows that earlier clusters have set none of these bytes.
    #[inline(always)]
    pub fn may_have_earlier(&self, range: &Range<u64>) -> bool {
        let (first, last) = (range.start as usize / 64, (range.end as usize - 1) / 64);
        let position = self.table.get(first / WORDS).map_or(0, |&position| position as usize);
        let is_set = |page: &Page| (page.earlier[first % WORDS] | page.earlier[last % WORDS]) != 0;
        last - first > 1
            || first / WORDS != last / WORDS
            || self.pages.get(position.wrapping_sub(1)).is_some_and(|page| is_set(page))
    }

    /// Sets `size` aligned bytes for each lane, and returns the lanes that set any anew. The plane must be open.
    #[inline(always)]
    pub fn insert_lanes(&mut self, base: u64, offsets: &Row, mut lanes: Lanes, size: u32) -> Lanes {
        let (bits, mut new) = (u64::MAX >> (64 - size), 0);
        let start = |lanes: Lanes| base + u64::from(offsets[lanes.trailing_zeros() as usize % LANES]);
        let mut at = start(lanes);
        while lanes != 0 {
            let (number, page) = (at / PAGE, self.page(at / 64));
            while lanes != 0 && at / PAGE == number {
                let rest = lanes & (lanes - 1);
                if page.insert(at / 64, bits << (at % 64)) {
                    new |= lanes ^ rest;
                }
                (lanes, at) = (rest, start(rest));
            }
        }
        new
    }

    /// Sets a range that is not empty, and returns whether any of it is new. The plane must be open.
    #[inline(always)]
    pub fn insert_range(&mut self, range: Range<u64>) -> bool {
        let (mut word, last) = (range.start / 64, (range.end - 1) / 64);
        let (mut page, mut bits, mut is_new) = (self.page(word), u64::MAX << (range.start % 64), false);
        while word < last {
            is_new |= page.insert(word, std::mem::replace(&mut bits, u64::MAX));
            word += 1;
            if word.is_multiple_of(WORDS as u64) {
                page = self.page(word);
            }
        }
        page.insert(word, bits & u64::MAX >> (range.end.wrapping_neg() % 64)) | is_new
    }

    /// The page of a word that is about to change.
    #[inline(always)]
    fn page(&mut self, word: u64) -> &mut Page {
        let number = word as usize / WORDS;
        let position = match self.table[number] {
            0 => self.add_page(number),
            position => position - 1,
        };
        let page = &mut *self.pages[position as usize];
        if !page.is_listed {
            page.is_listed = true;
            self.changed.push(position);
        }
        page
    }

    #[cold]
    fn add_page(&mut self, number: usize) -> u32 {
        self.pages.push(Box::new(Page {
            all: [0; WORDS],
            earlier: [0; WORDS],
            changed: 0,
            is_listed: false,
            number: number as u64,
        }));
        self.table[number] = self.pages.len() as u32;
        self.table[number] - 1
    }

    #[inline]
    pub fn end_cluster(&mut self) {
        for position in self.changed.drain(..) {
            let page = &mut *self.pages[position as usize];
            page.is_listed = false;
            while page.changed != 0 {
                let at = page.changed.trailing_zeros() as usize * GROUP;
                page.earlier[at..at + GROUP].copy_from_slice(&page.all[at..at + GROUP]);
                page.changed &= page.changed - 1;
            }
        }
    }

    pub fn into_set(self) -> ByteSet {
        let mut set = ByteSet::default();
        self.pages.into_iter().for_each(|page| set.insert_page(page.number, &page.all));
        set
    }
}
