//! Checkpoints that pickle a whole module in PyTorch's legacy container, as DALL-E's may.
//!
//! Such a pickle wraps the first use of each class in a persistent id, `("module", class, file name, source text)`.
//! `pytorch-reader` takes only storages there, so it gets a copy in which each wrapper is just its class.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use super::opcodes::{Instruction, Instructions, Op};

/// The pickle comes before the tensors' data, and takes a few hundred bytes for each.
const PICKLE_BYTES: u64 = 1 << 20;
/// The container's magic number, its version and the system's sizes each have a pickle before the module's.
const PICKLES_BEFORE: usize = 3;
const TAG: &[u8] = b"module";

/// A nameless copy that can be read, or `None` if the file is not of this kind.
pub fn unwrapped_copy(path: &Path) -> io::Result<Option<File>> {
    let mut file = File::open(path)?;
    let mut head = Vec::new();
    (&file).take(PICKLE_BYTES).read_to_end(&mut head)?;
    let Some(unwrapped) = unwrap_classes(&head) else { return Ok(None) };
    let mut copy = tempfile::tempfile()?;
    copy.write_all(&unwrapped)?;
    io::copy(&mut file, &mut copy)?;
    Ok(Some(copy))
}

/// The start of a file without its wrappers; `None` if it has none.
fn unwrap_classes(head: &[u8]) -> Option<Vec<u8>> {
    let wrappers = find_wrappers(&module_pickle(head)?);
    if wrappers.is_empty() {
        return None;
    }
    let mut unwrapped = Vec::new();
    let mut copied_to = 0;
    for Wrapper { whole, class } in wrappers {
        unwrapped.extend_from_slice(&head[copied_to..whole.start]);
        unwrapped.extend_from_slice(&head[class]);
        copied_to = whole.end;
    }
    unwrapped.extend_from_slice(&head[copied_to..]);
    Some(unwrapped)
}

/// An instruction, together with the next one if that only remembers its result.
struct Step<'a> {
    op: Op<'a>,
    remembered_as: Option<usize>,
    bytes: Range<usize>,
}

fn module_pickle(head: &[u8]) -> Option<Vec<Step<'_>>> {
    let mut instructions = Instructions::new(head);
    for _ in 0..PICKLES_BEFORE {
        instructions.find(|instruction| instruction.op == Op::Stop)?;
    }
    let mut steps: Vec<Step> = Vec::new();
    loop {
        let Instruction { op, bytes } = instructions.next()?;
        match op {
            Op::Stop => return Some(steps),
            Op::Put(index) => {
                let previous = steps.last_mut()?;
                previous.remembered_as = Some(index);
                previous.bytes.end = bytes.end;
            }
            _ => steps.push(Step { op, remembered_as: None, bytes }),
        }
    }
}

/// Where a persistent id lies in the file, and where the class within it does.
struct Wrapper {
    whole: Range<usize>,
    class: Range<usize>,
}

fn find_wrappers(steps: &[Step]) -> Vec<Wrapper> {
    // After its first use, the tag is fetched from the memo.
    let remembered_tags: HashSet<usize> =
        steps.iter().filter(|step| step.op == Op::Text(TAG)).filter_map(|step| step.remembered_as).collect();
    let is_tag = |step: &Step| match step.op {
        Op::Text(text) => text == TAG,
        Op::Get(index) => remembered_tags.contains(&index),
        _ => false,
    };
    let is_optional_text = |step: &Step| matches!(step.op, Op::Text(_) | Op::Get(_) | Op::None);

    let wrapper = |[mark, tag, class, file_name, source, tuple, id]: &[Step; 7]| {
        let is_wrapper = mark.op == Op::Mark
            && is_tag(tag)
            && class.op == Op::Global
            && is_optional_text(file_name)
            && is_optional_text(source)
            && tuple.op == Op::Tuple
            && id.op == Op::PersistentId;
        is_wrapper.then(|| Wrapper { whole: mark.bytes.start..id.bytes.end, class: class.bytes.clone() })
    };
    steps.array_windows().filter_map(wrapper).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &[u8] = b"(X\x06\0\0\0moduleq\x00cnn\nConv\nq\x01X\x04\0\0\0a.pyq\x02X\x05\0\0\0q\0tQ.q\x03tq\x04Q";
    const SECOND: &[u8] = b"(h\x00cnn\nPool\nq\x05h\x02Ntq\x06Q";

    fn file(module: &[&[u8]]) -> Vec<u8> {
        [b"\x80\x02K\x01.\x80\x02K\x02.\x80\x02}.\x80\x02", &module.concat()[..], b".data"].concat()
    }

    #[test]
    fn each_wrapper_becomes_its_class_whatever_its_source_text_holds() {
        let unwrapped = file(&[b"cnn\nConv\nq\x01", b"cnn\nPool\nq\x05"]);
        assert_eq!(unwrap_classes(&file(&[FIRST, SECOND])), Some(unwrapped));
    }

    #[test]
    fn what_only_looks_like_a_wrapper_is_left_alone() {
        let in_a_string = file(&[b"X", &(FIRST.len() as u32).to_le_bytes(), FIRST]);
        let in_the_data = [&file(&[b"N"]), FIRST].concat();
        let with_another_tag = file(&[b"X\x01\0\0\0aq\x00", SECOND]);
        for bytes in [in_a_string, in_the_data, with_another_tag] {
            assert_eq!(unwrap_classes(&bytes), None);
        }
    }

    #[test]
    fn a_pickle_that_is_cut_anywhere_is_refused() {
        let whole = file(&[FIRST, SECOND]);
        for len in 0..whole.len() - "data".len() {
            assert_eq!(unwrap_classes(&whole[..len]), None);
        }
    }
}
