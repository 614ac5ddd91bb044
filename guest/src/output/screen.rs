//! Reduces a stream to what a terminal would show, so that a progress bar is one line and not thousands.
//!
//! Text that is never drawn over passes through with its `\r\n`, and without its colours or other escape sequences.

use std::mem;
use std::ops::Range;

use memchr::{memchr, memchr3, memrchr};

use super::full_screen::FullScreen;
use super::text::unfinished_character;

const ESCAPE: u8 = 0x1b;
const SHIFT_IN: u8 = 0x0f;
const BACKSPACE: u8 = 0x08;
/// The longest row, which is wider than any terminal. In a longer row, control characters are kept as plain bytes.
const MAX_ROW: usize = 4 << 10;
const MAX_HELD: usize = 32 << 10;
const MAX_SEQUENCE: usize = 2048;

/// A minimal terminal emulator, which holds rows for as long as they may be drawn over.
#[derive(Default)]
pub struct Screen {
    /// The rows that have not been passed on to the log yet.
    text: Vec<u8>,
    /// The cursor's position. `None` means the end of the text.
    cursor: Option<Cursor>,
    /// How many rows above the last the cursor has been, and so may go again.
    reach: usize,
    /// Whether the cursor is hidden.
    /// A display of several rows hides it before it first draws them, so rows are held then.
    cursor_is_hidden: bool,
    /// The first bytes of a character or an escape sequence whose rest has not arrived.
    unfinished: Vec<u8>,
    /// Whether the start of the last row has been flushed, and nothing has followed it.
    is_mid_row: bool,
    /// The other screen, while a program is using that.
    alternate: Option<Box<FullScreen>>,
}

#[derive(Clone, Copy)]
struct Cursor {
    /// The offset in the text at which the cursor's row starts.
    row: usize,
    column: usize,
}

/// A cursor movement or an erasure that the screen carries out.
#[derive(Clone, Copy)]
enum Control {
    Column(usize),
    Left(usize),
    Right(usize),
    Up(usize),
    Down(usize),
    StartOfRowAbove(usize),
    EraseRight,
    EraseRow,
    EraseBelow,
    /// A move to this column of some row. Which row that is here cannot be known, so a new one is begun.
    NewRow(usize),
    /// A switch to the other screen, or back from it.
    FullScreen(bool),
}

impl Screen {
    /// Draws `bytes`. Returns the oldest text if there is no room left to hold it.
    pub fn write(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut input = mem::take(&mut self.unfinished);
        input.extend_from_slice(bytes);
        let mut rest = &input[..input.len() - unfinished_character(&input)];
        let mut used = 0;
        while let Some(length) = self.take(rest) {
            rest = &rest[length..];
            used += length;
        }
        self.unfinished = input.split_off(used);
        self.is_mid_row &= self.text.is_empty();
        if self.text.len() <= MAX_HELD {
            return Vec::new();
        }
        let mut surplus = self.out_of_reach();
        if self.text.len() > MAX_HELD {
            self.cursor = None;
            surplus.append(&mut self.text);
        }
        surplus
    }

    /// Removes and returns the rows that are unlikely to be drawn over.
    pub fn settled(&mut self) -> Vec<u8> {
        if self.cursor_is_hidden { Vec::new() } else { self.out_of_reach() }
    }

    fn out_of_reach(&mut self) -> Vec<u8> {
        let first_held = self.row_above(self.row_at(self.text.len()), self.reach);
        let first_held = self.cursor.map_or(first_held, |cursor| cursor.row.min(first_held));
        if let Some(cursor) = &mut self.cursor {
            cursor.row -= first_held;
        }
        self.text.drain(..first_held).collect()
    }

    /// Whether a flush would give anything.
    pub fn has_more(&self) -> bool {
        !self.text.is_empty()
            || self.alternate.as_ref().is_some_and(|screen| screen.has_new_frame())
    }

    /// The rows that may yet change.
    pub fn held(&self) -> &[u8] {
        &self.text
    }

    /// Removes and returns every row. Text that would have been drawn over the last row will start a new one.
    pub fn flush(&mut self) -> Vec<u8> {
        self.cursor = None;
        self.take_frame();
        self.is_mid_row = self.text.last().map_or(self.is_mid_row, |last| *last != b'\n');
        mem::take(&mut self.text)
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.take_frame();
        if !self.unfinished.contains(&ESCAPE) {
            self.text.extend(self.unfinished.iter().filter(|byte| **byte != b'\r'));
        }
        self.text
    }

    /// Handles one control or one stretch of text, and returns its length. Gives `None` if more input must come first.
    fn take(&mut self, input: &[u8]) -> Option<usize> {
        if self.alternate.is_some() {
            return self.take_full_screen(input);
        }
        let (length, control) = match input {
            [] | [b'\r'] => return None,
            [b'\r', b'\n', ..] if self.cursor.is_none() => (2, None),
            [b'\r', ..] => (1, Some(Control::Column(0))),
            [BACKSPACE, ..] => (1, Some(Control::Left(1))),
            [ESCAPE, b'[', b'?', b'2', b'5', switch @ (b'h' | b'l'), ..] => {
                self.cursor_is_hidden = *switch == b'l';
                (6, None)
            }
            // A terminal's own reset ends with a switch of character sets.
            [ESCAPE, b'[', b'm', SHIFT_IN, ..] => (4, None),
            [ESCAPE, b'M', ..] => (2, Some(Control::Up(1))),
            [ESCAPE, ..] => sequence(input)?,
            [b'\n', ..] if self.cursor.is_some() => {
                self.next_row();
                return Some(1);
            }
            _ => {
                let text =
                    &input[..memchr3(b'\r', BACKSPACE, ESCAPE, input).unwrap_or(input.len())];
                let line = self.cursor.and_then(|_| memchr(b'\n', text)).unwrap_or(text.len());
                self.draw(&text[..line]);
                return Some(line);
            }
        };
        if let Some(Control::Column(_) | Control::EraseRow) = control
            && self.text.is_empty()
            && mem::take(&mut self.is_mid_row)
        {
            self.text.push(b'\n');
        }
        let is_escape = input[0] == ESCAPE;
        match (control, self.cursor.or_else(|| control.and_then(|_| self.end()))) {
            (Some(Control::FullScreen(is_on)), _) => self.alternate = is_on.then(FullScreen::new),
            (Some(Control::NewRow(column)), _) => {
                self.end_row();
                self.text.extend(std::iter::repeat_n(b' ', column));
            }
            (Some(Control::EraseRight | Control::EraseBelow), _) if self.cursor.is_none() => {}
            (Some(control), Some(cursor)) => self.apply(control, cursor),
            _ if is_escape => {}
            _ => self.text.extend_from_slice(&input[..length]),
        }
        Some(length)
    }

    /// As [`Self::take`], while a program is using the other screen.
    fn take_full_screen(&mut self, input: &[u8]) -> Option<usize> {
        let (length, control) = match input.first()? {
            &ESCAPE => sequence(input)?,
            _ => (memchr(ESCAPE, input).unwrap_or(input.len()), None),
        };
        if let Some(Control::FullScreen(is_on)) = control {
            if !is_on {
                // A terminal would hide the last frame, but it may be all that a caller ever sees of the program.
                self.take_frame();
                self.alternate = None;
            }
        } else {
            let screen = self.alternate.as_mut()?;
            screen.write(&input[..length]);
            self.text.append(&mut screen.scrolled_off);
        }
        Some(length)
    }

    /// Adds the other screen's rows to the text, if they have changed.
    fn take_frame(&mut self) {
        let frame = self.alternate.as_mut().map(|screen| screen.take_frame()).unwrap_or_default();
        if !frame.is_empty() {
            self.end_row();
            self.text.extend(frame);
        }
    }

    /// Moves to the start of a new row at the end of the text, unless the last row is empty.
    fn end_row(&mut self) {
        self.cursor = None;
        if self.text.last().map_or(mem::take(&mut self.is_mid_row), |last| *last != b'\n') {
            self.text.push(b'\n');
        }
    }

    fn end(&self) -> Option<Cursor> {
        let row = self.row_at(self.text.len());
        let last = &self.text[row..];
        (last.len() <= MAX_ROW).then(|| Cursor { row, column: character_ends(last).count() })
    }

    fn apply(&mut self, control: Control, mut cursor: Cursor) {
        match control {
            Control::Column(column) => cursor.column = column,
            Control::Left(count) => cursor.column = cursor.column.saturating_sub(count),
            Control::Right(count) => cursor.column = MAX_ROW.min(cursor.column + count),
            Control::Up(count) => {
                let below = memchr::memchr_iter(b'\n', &self.text[cursor.row..]).count();
                self.reach = self.reach.max(below + count);
                // A row that has been passed on cannot change, so an empty one is inserted to be drawn in its place.
                let above =
                    memchr::memrchr_iter(b'\n', &self.text[..cursor.row]).take(count).count();
                let gone = if self.text.len() < MAX_HELD { count - above } else { 0 };
                cursor.row = self.row_above(cursor.row, count);
                self.text.splice(..0, std::iter::repeat_n(b'\n', gone));
            }
            Control::Down(count) => {
                let ends = memchr::memchr_iter(b'\n', &self.text[cursor.row..]);
                cursor.row += ends.take(count).last().map_or(0, |end| end + 1);
            }
            Control::StartOfRowAbove(count) => {
                return self.apply(Control::Up(count), Cursor { column: 0, ..cursor });
            }
            Control::EraseRight => drop(self.text.drain(self.span(cursor, usize::MAX).0)),
            Control::EraseRow => {
                self.text.drain(self.span(Cursor { column: 0, ..cursor }, usize::MAX).0);
            }
            Control::EraseBelow => self.text.truncate(self.span(cursor, 0).0.start),
            Control::NewRow(_) | Control::FullScreen(_) => {}
        }
        self.cursor = Some(cursor);
    }

    fn draw(&mut self, text: &[u8]) {
        let Some(cursor) = self.cursor else { return self.text.extend_from_slice(text) };
        let width = character_ends(text).count();
        let (span, gap) = self.span(cursor, width);
        self.text.splice(span, std::iter::repeat_n(b' ', gap).chain(text.iter().copied()));
        let column = cursor.column + width;
        self.cursor = (column < MAX_ROW).then_some(Cursor { column, ..cursor });
    }

    fn next_row(&mut self) {
        let row = self.cursor.map_or(self.text.len(), |cursor| cursor.row);
        let next = memchr(b'\n', &self.text[row..]).map(|end| row + end + 1);
        if next.is_none() {
            self.text.push(b'\n');
        }
        self.cursor =
            next.filter(|row| *row < self.text.len()).map(|row| Cursor { row, column: 0 });
    }

    /// The bytes that `width` characters at `cursor` would cover, and how many columns before `cursor` the row ends.
    fn span(&self, cursor: Cursor, width: usize) -> (Range<usize>, usize) {
        let rest = &self.text[cursor.row..];
        let row = &rest[..memchr(b'\n', rest).unwrap_or(rest.len())];
        let row = row.strip_suffix(b"\r").unwrap_or(row);
        let mut ends = character_ends(row).peekable();
        let (before, start) =
            ends.by_ref().take(cursor.column).fold((0, 0), |(count, _), end| (count + 1, end));
        let end = ends.by_ref().take(width).last().unwrap_or(start);
        let end = if ends.peek().is_some() { end } else { row.len() };
        (cursor.row + start..cursor.row + end, cursor.column - before)
    }

    fn row_at(&self, offset: usize) -> usize {
        memrchr(b'\n', &self.text[..offset]).map_or(0, |end| end + 1)
    }

    fn row_above(&self, row: usize, count: usize) -> usize {
        let ends = memchr::memrchr_iter(b'\n', &self.text[..row]);
        ends.map(|end| end + 1).nth(count).unwrap_or(0)
    }
}

/// The length of the escape sequence that starts `input`, and what it does. `None` if it is unfinished.
fn sequence(input: &[u8]) -> Option<(usize, Option<Control>)> {
    let parameters = input.get(2..).unwrap_or_default();
    let count = |is_inside: fn(&u8) -> bool| {
        parameters.iter().take(MAX_SEQUENCE).take_while(|byte| is_inside(byte)).count()
    };
    let count = match input.get(1)? {
        b'[' => count(|byte| (0x20..0x40).contains(byte)),
        // These carry a text, such as a link or a title. It ends with a bell character, or at the next sequence.
        b']' | b'P' | b'k' | b'_' | b'^' => {
            let count = count(|byte| *byte >= 0x20);
            return Some((count + 2 + usize::from(*parameters.get(count)? == 0x07), None));
        }
        // These take one more character, which chooses a character set.
        b'(' | b')' | b'#' => {
            return Some((2 + usize::from(parameters.first()?.is_ascii_graphic()), None));
        }
        other => return Some((1 + usize::from(other.is_ascii_graphic()), None)),
    };
    let command = *parameters.get(count)?;
    if !(0x40..0x7f).contains(&command) {
        return Some((1, None));
    }
    match (&parameters[..count], command) {
        (b"?1049" | b"?1047" | b"?47", b'h' | b'l') => {
            return Some((count + 3, Some(Control::FullScreen(command == b'h'))));
        }
        (place, b'H' | b'f') => {
            let column = str::from_utf8(place)
                .ok()
                .and_then(|place| place.split_once(';')?.1.parse::<u8>().ok());
            return Some((
                count + 3,
                Some(Control::NewRow(column.map_or(0, |column| column.saturating_sub(1).into()))),
            ));
        }
        _ => {}
    }
    let number = match &parameters[..count] {
        [] => Some(0),
        digits => str::from_utf8(digits).ok().and_then(|digits| digits.parse::<u8>().ok()),
    };
    let control = number.map(usize::from).and_then(|number| match (command, number) {
        (b'A', _) => Some(Control::Up(number.max(1))),
        (b'B', _) => Some(Control::Down(number.max(1))),
        (b'C', _) => Some(Control::Right(number.max(1))),
        (b'D', _) => Some(Control::Left(number.max(1))),
        (b'F', _) => Some(Control::StartOfRowAbove(number.max(1))),
        (b'G', _) => Some(Control::Column(number.saturating_sub(1))),
        (b'J', 0) => Some(Control::EraseBelow),
        (b'K', 0) => Some(Control::EraseRight),
        (b'K', 2) => Some(Control::EraseRow),
        _ => None,
    });
    Some((count + 3, control))
}

/// Where each character of `row` ends.
fn character_ends(row: &[u8]) -> impl Iterator<Item = usize> {
    let mut at = 0;
    std::iter::from_fn(move || {
        row.get(at)?;
        at += 1 + row[at + 1..].iter().take(3).take_while(|byte| *byte & 0xC0 == 0x80).count();
        Some(at)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shown(bytes: &[u8], chunk: usize, settles: bool) -> Vec<u8> {
        let mut screen = Screen::default();
        let mut shown = Vec::new();
        for piece in bytes.chunks(chunk) {
            shown.extend(screen.write(piece));
            shown.extend(if settles { screen.settled() } else { Vec::new() });
        }
        [shown, screen.finish()].concat()
    }

    #[test]
    fn what_is_drawn_over_is_gone() {
        for (written, expected) in [
            ("\r 1%|▏ |\r99%|█▉|\n", "99%|█▉|\n"),
            ("step 10\rstep 9\r", "step 90"),
            ("\r1%warning\n\r2%\r3%", "1%warning\n3%"),
            ("|\x08/\x08-\x08ok\r\n", "ok\n"),
            ("long line\r\x1b[Kshort", "short"),
            ("\x1b[31mred\x1b[0m\x1b[2K\x1b[1G\x1b[32mgreen\x1b[0m\n", "green\n"),
            ("a 0\nb 0\r\n\x1b[2Aa 1\nb 1\nend", "a 1\nb 1\r\nend"),
            ("\router 0\n\rinner 0\x1b[A\n\rinner 1\x1b[A\router 1\n", "outer 1\ninner 1"),
            ("one\ntwo\nthree\x1b[1F\x1b[Jnew", "one\nnew"),
            ("a\x1b[3Cb", "a   b"),
            ("\x1b[31mFAILED\x1b[0m\x1b[K \x1b]0;tïtle\x07\x1b[?2004h\x1b=x\x1b[", "FAILED x"),
            ("one\x1b[2J\x1b[Htwo\x1b[5;3Hthree", "one\ntwo\n  three"),
            ("$ \x1b[?1049h\x1b[2;3Hlow\x1b[1;1Hold\x1b[Hnew\x1b[?1049lbye", "$ \nnew\n  low\nbye"),
            ("x\r\x1b]8;;http://u\x1b\\link\x1b]8;;\x07\x1b(B!", "link!"),
        ] {
            for chunk in [1, 100] {
                assert_eq!(
                    shown(written.as_bytes(), chunk, false),
                    expected.as_bytes(),
                    "{written:?}"
                );
            }
        }
    }

    #[test]
    fn rows_that_have_been_returned_to_are_held() {
        let frames = (0..50).map(|frame| format!("\x1b[2Aa {frame}\nb {frame}\n"));
        let written = frames.collect::<Vec<_>>().concat();
        assert_eq!(shown(written.as_bytes(), 3, true), b"a 49\nb 49\n");
        assert_eq!(shown(b"\x1b[?25la 0\nb\x1b[A\ra 1", 1, true), b"a 1\nb");
        assert_eq!(shown(b"gone\nkept\x1b[A\ragain", 1, true), b"gone\nagain\nkept");
    }

    #[test]
    fn a_row_that_was_flushed_goes_on_or_is_drawn_again_below() {
        let mut screen = Screen::default();
        let pieces = ["name? ", "Ann\n\r1%\r2%", "", "\r3%\r", "4%", "\r\n"].map(|piece| {
            screen.write(piece.as_bytes());
            screen.flush()
        });
        assert_eq!(pieces.concat(), b"name? Ann\n2%\n3%\n4%\r\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn text_that_never_moves_back_loses_only_its_escapes(
            pieces in prop::collection::vec(("([a-cé🦀\t\n]|\r\n){0,3}", "(\x1b\\[[0-9;]{0,4}m|\x1b\\[K)?"), 0..9),
            chunk in 1..9_usize,
        ) {
            let written: String = pieces.iter().flat_map(|(text, escape)| [&**text, escape]).collect();
            let plain: String = pieces.iter().map(|(text, _)| &**text).collect();
            prop_assert_eq!(shown(written.as_bytes(), chunk, true), plain.as_bytes());
        }

        #[test]
        fn chunks_do_not_matter_and_text_stays_text(
            text in "([aé🦀\r\n\x08]|\x1b\\[[0-3]?[A-Km])*", chunk in 1..9_usize,
        ) {
            let whole = shown(text.as_bytes(), usize::MAX, false);
            prop_assert_eq!(&shown(text.as_bytes(), chunk, false), &whole);
            prop_assert!(str::from_utf8(&shown(text.as_bytes(), chunk, true)).is_ok());
        }

        #[test]
        fn no_full_screen_program_causes_a_panic(
            drawn in "([aé🦀\u{301}\r\n\t\x08]|\x1b[78DMc]|\x1b\\[[0-9]{0,3}(;[0-9]{0,3})?[@A-PSTXdr]|a{199})*",
        ) {
            let shown = shown(format!("\x1b[?1049h{drawn}").as_bytes(), 7, true);
            prop_assert!(str::from_utf8(&shown).is_ok() && !shown.contains(&ESCAPE));
        }

        #[test]
        fn any_bytes_are_held_within_bounds(
            bytes in prop::collection::vec(prop::sample::select(b"\x1b[[](9ACJK\r\n\x08\xf0\x9fa".to_vec()), 0..99),
        ) {
            let mut screen = Screen::default();
            for _ in 0..20 {
                screen.write(&bytes);
                prop_assert!(screen.text.len() <= MAX_HELD && screen.unfinished.len() < 2 * MAX_SEQUENCE);
            }
        }
    }
}
