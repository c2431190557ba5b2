//! Cuts a pickle into its instructions, and runs none of them.
//!
//! It knows the opcodes of protocols 2 and 3, by the names of Python's `pickletools`. `torch.save` writes 2.

use std::ops::Range;

/// What an instruction does, as far as we need to know.
#[derive(Clone, Copy, PartialEq)]
pub enum Op<'a> {
    Mark,
    None,
    Text(&'a [u8]),
    /// Names a class or a function.
    Global,
    /// Makes a tuple of all since the last mark.
    Tuple,
    PersistentId,
    /// Remembers the latest value under this number.
    Put(usize),
    Get(usize),
    Stop,
    Other,
}

pub struct Instruction<'a> {
    pub op: Op<'a>,
    /// Where it lies, with its argument.
    pub bytes: Range<usize>,
}

/// Gives `None` at an opcode that it does not know, or an argument that is cut short.
pub struct Instructions<'a> {
    pickle: &'a [u8],
    offset: usize,
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Instruction<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.offset;
        let op = self.op()?;
        Some(Instruction { op, bytes: start..self.offset })
    }
}

impl<'a> Instructions<'a> {
    pub fn new(pickle: &'a [u8]) -> Self {
        Self { pickle, offset: 0 }
    }

    fn op(&mut self) -> Option<Op<'a>> {
        let code = self.take(1)?[0];
        match code {
            b'(' => Some(Op::Mark),
            b'N' => Some(Op::None),
            b't' => Some(Op::Tuple),
            b'Q' => Some(Op::PersistentId),
            b'.' => Some(Op::Stop),
            // SHORT_BINSTRING
            b'U' => self.counted(1).map(Op::Text),
            // BINSTRING, BINUNICODE
            b'T' | b'X' => self.counted(4).map(Op::Text),
            // BINPUT, LONG_BINPUT
            b'q' => self.number(1).map(Op::Put),
            b'r' => self.number(4).map(Op::Put),
            // BINGET, LONG_BINGET
            b'h' => self.number(1).map(Op::Get),
            b'j' => self.number(4).map(Op::Get),
            b'c' => {
                let _module = self.line()?;
                let _name = self.line()?;
                Some(Op::Global)
            }
            _ => self.argument_of(code).map(|_| Op::Other),
        }
    }

    fn argument_of(&mut self, code: u8) -> Option<&'a [u8]> {
        match code {
            // EMPTY_TUPLE, EMPTY_LIST, EMPTY_DICT, LIST, DICT, APPEND, APPENDS, SETITEM, SETITEMS
            b')' | b']' | b'}' | b'l' | b'd' | b'a' | b'e' | b's' | b'u' => self.take(0),
            // POP, POP_MARK, DUP, REDUCE, BUILD, OBJ, NEWOBJ, TUPLE1 to TUPLE3, NEWTRUE, NEWFALSE
            b'0' | b'1' | b'2' | b'R' | b'b' | b'o' | 0x81 | 0x85..=0x89 => self.take(0),
            // PROTO, BININT1, EXT1
            0x80 | b'K' | 0x82 => self.take(1),
            // BININT2, EXT2
            b'M' | 0x83 => self.take(2),
            // BININT, EXT4
            b'J' | 0x84 => self.take(4),
            // BINFLOAT
            b'G' => self.take(8),
            // LONG1, SHORT_BINBYTES
            0x8a | b'C' => self.counted(1),
            // LONG4, BINBYTES
            0x8b | b'B' => self.counted(4),
            // INT, LONG, FLOAT
            b'I' | b'L' | b'F' => self.line(),
            _ => None,
        }
    }

    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        let bytes = self.pickle[self.offset..].get(..len)?;
        self.offset += len;
        Some(bytes)
    }

    /// A little-endian number of `len` bytes.
    fn number(&mut self, len: usize) -> Option<usize> {
        Some(self.take(len)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Bytes that follow their own count, which takes `count_len` bytes.
    fn counted(&mut self, count_len: usize) -> Option<&'a [u8]> {
        let len = self.number(count_len)?;
        self.take(len)
    }

    fn line(&mut self) -> Option<&'a [u8]> {
        let len = self.pickle[self.offset..].iter().position(|&byte| byte == b'\n')?;
        self.take(len + 1)
    }
}
