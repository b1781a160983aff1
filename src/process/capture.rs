//! A child's output, in bounded memory.

use std::borrow::Cow;
use std::collections::VecDeque;

const TAIL_BYTES: usize = 64 * 1024;

/// Keeps the first `limit` bytes, and of anything beyond only the end.
#[derive(Clone, Debug, Default)]
pub struct Capture {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    is_cut: bool,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// From what [`Self::kept`] gave earlier.
    pub fn restored(kept: Vec<u8>, total: u64, is_cut: bool) -> Self {
        Self { limit: kept.len(), head: kept, tail: VecDeque::new(), total, is_cut }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.limit - self.head.len()));
        self.head.extend_from_slice(head);
        self.is_cut |= !rest.is_empty();
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// Everything, unless some of it was dropped.
    pub fn whole(&self) -> Option<&[u8]> {
        (!self.is_cut).then_some(&self.head)
    }

    /// What was kept, with a line that marks any gap.
    pub fn kept(&self) -> Cow<'_, [u8]> {
        if self.tail.is_empty() {
            return self.head.as_slice().into();
        }
        let mut kept = self.head.clone();
        let dropped = self.total - (self.head.len() + self.tail.len()) as u64;
        if dropped > 0 {
            kept.extend(format!("\n[… {dropped} bytes left out …]\n").bytes());
        }
        kept.extend(&self.tail);
        kept.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_both_ends_of_a_flood_and_admits_the_gap() {
        let mut capture = Capture::new(5);
        capture.push(b"start");
        assert_eq!(capture.whole(), Some(&b"start"[..]));
        capture.push(&vec![b'.'; 3 * TAIL_BYTES]);
        capture.push(b"end");
        assert_eq!(capture.whole(), None);
        let kept = capture.kept();
        assert!(kept.starts_with("start\n[… 131075 bytes left out".as_bytes()) && kept.ends_with(b".end"));
    }
}
