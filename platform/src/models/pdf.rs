//! Counting a PDF's pages. Providers bill by the page, and a page of text may take next to no bytes.

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

/// For a file that cannot be read, such as an encrypted one.
const BYTES_PER_PAGE: usize = 5000;
const MOST_GUESSED_PAGES: usize = 100;
/// No provider takes more.
const MOST_PAGES: usize = 3000;
const MOST_UNPACKED_BYTES: usize = 16_000_000;

pub(super) fn pages(pdf: &[u8]) -> usize {
    let mut count = Count::default();
    count.add(pdf);
    let is_read = count.add_packed(pdf).is_some();
    let counted = count.pages.max(count.declared).min(MOST_PAGES);
    let guess = pdf.len().div_ceil(BYTES_PER_PAGE).min(MOST_GUESSED_PAGES);
    if is_read && counted > 0 { counted } else { counted.max(guess) }
}

#[derive(Default)]
struct Count {
    pages: usize,
    /// By the largest node of the tree of pages, which may name one page many times.
    declared: usize,
}

impl Count {
    fn add(&mut self, objects: &[u8]) {
        // An outline has a `/Count` too, but no `/Kids`.
        let (mut is_type, mut has_kids, mut count) = (false, false, 0);
        for entry in objects.split(|byte| *byte == b'/') {
            let (name, rest) =
                entry.split_at(entry.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count());
            match name {
                b"Page" if is_type => self.pages += 1,
                b"Kids" => has_kids = true,
                b"Count" => count = number(rest),
                _ => {}
            }
            is_type = name == b"Type";
            if has_kids {
                self.declared = self.declared.max(count);
            }
            if rest.contains(&b'>') {
                (has_kids, count) = (false, 0);
            }
        }
    }

    /// Since PDF 1.5, most objects lie in compressed streams. `None` if one cannot be unpacked.
    fn add_packed(&mut self, mut rest: &[u8]) -> Option<()> {
        let mut bytes_left = MOST_UNPACKED_BYTES;
        while let Some((_, object)) = split(rest, b"/ObjStm") {
            let (packed, after) = split(split(object, b"stream")?.1, b"endstream")?;
            let objects = decompress_to_vec_zlib_with_limit(packed.trim_ascii_start(), bytes_left).ok()?;
            self.add(&objects);
            (rest, bytes_left) = (after, bytes_left.saturating_sub(objects.len()));
        }
        Some(())
    }
}

fn number(bytes: &[u8]) -> usize {
    let digits = bytes.trim_ascii_start().iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| (number * 10 + usize::from(digit - b'0')).min(MOST_PAGES))
}

fn split<'a>(bytes: &'a [u8], word: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = bytes.windows(word.len()).position(|window| window == word)?;
    Some((&bytes[..at], &bytes[at + word.len()..]))
}
