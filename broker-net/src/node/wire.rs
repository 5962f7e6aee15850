//! What crosses a link.

use broker_core::Bytes;
use broker_core::limits::MAX_BODY_BYTES;
use broker_core::transmission::{Frame, StoreId, Target};
use serde::{Deserialize, Serialize};

/// An ordinary frame fits in one piece, and so does a NATS message.
pub const PIECE_BYTES: usize = 768 << 10;
/// The most that a driver need read for one [`Wire`].
pub const MAX_WIRE_BYTES: usize = PIECE_BYTES + 1024;
const MAX_LETTER_BYTES: usize = MAX_BODY_BYTES + (8 << 20);

/// One message on a link.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wire(pub(super) Content);

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Content {
    Ping,
    Locate(Question),
    Unknown(Refusal),
    Piece(Piece),
}

/// Which store has a service. It is all that a forwarder learns of a dialog.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Question {
    pub number: u64,
    pub from: StoreId,
    /// The only store that will do, for a dialog that is pinned.
    pub wanted: Option<StoreId>,
    pub target: Target,
    pub hops: u8,
}

/// Why a question has no answer, or why a forwarder has dropped a piece for `lost`. It only ever changes a status.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Refusal {
    pub to: StoreId,
    pub question: u64,
    pub lost: Option<StoreId>,
    pub reason: String,
    pub hops: u8,
}

/// Part of a letter.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Piece {
    pub from: StoreId,
    pub to: StoreId,
    pub hops: u8,
    letter: u64,
    index: u32,
    count: u32,
    bytes: Bytes,
}

/// What two stores say to each other, end to end.
#[derive(Serialize, Deserialize)]
pub(super) enum Letter {
    /// The answer to a question.
    Here(u64),
    /// One with a number is to be answered, and `answers` are the numbers that this one answers.
    Frame { number: Option<u64>, answers: Vec<u64>, frame: Frame },
}

impl Wire {
    /// Shows that a quiet link is alive.
    pub const PING: Self = Self(Content::Ping);

    /// Its bytes.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_vec(self).unwrap_or_default()
    }

    /// `None` for anything that `encode` did not give.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    /// Whether it is part of something large, which must not hold up the rest.
    pub fn is_bulk(&self) -> bool {
        matches!(&self.0, Content::Piece(piece) if piece.count > 1)
    }

    /// The store that it is for, if it names one.
    pub fn addressee(&self) -> Option<StoreId> {
        if let Content::Piece(piece) = &self.0 { Some(piece.to) } else { None }
    }
}

pub(super) fn cut(from: StoreId, to: StoreId, letter: u64, bytes: Bytes) -> impl Iterator<Item = Wire> {
    let count = bytes.len().div_ceil(PIECE_BYTES) as u32;
    (0..count).map(move |index| {
        let bytes = bytes.slice(index as usize * PIECE_BYTES..bytes.len().min((index as usize + 1) * PIECE_BYTES));
        Wire(Content::Piece(Piece { from, to, hops: super::HOPS, letter, index, count, bytes }))
    })
}

/// The large letter that is coming from one store. If a piece goes missing, its sender sends the messages again.
#[derive(Default)]
pub(super) struct Assembly {
    letter: u64,
    next: u32,
    bytes: Vec<u8>,
}

impl Assembly {
    pub fn add(&mut self, piece: Piece) -> Option<Bytes> {
        if piece.count == 1 {
            return Some(piece.bytes);
        }
        if piece.index == 0 {
            *self = Self { letter: piece.letter, ..Self::default() };
        }
        if (piece.letter, piece.index) == (self.letter, self.next) && self.bytes.len() < MAX_LETTER_BYTES {
            self.bytes.extend_from_slice(&piece.bytes);
            self.next += 1;
            return (self.next == piece.count).then(|| std::mem::take(self).bytes.into());
        }
        None
    }
}
