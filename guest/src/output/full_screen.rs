//! The screen of a program that takes over the terminal, such as a curses program or an editor.

/// The size of a run's terminal.
pub const ROWS: u16 = 50;
pub const COLUMNS: u16 = 200;

/// Only the latest frame is kept, since each replaces the one before.
pub struct FullScreen {
    terminal: vt100::Parser,
    /// The frame that was last taken.
    taken: Vec<u8>,
    /// The rows that have left the top of the screen since they were last taken.
    pub scrolled_off: Vec<u8>,
    /// Whether a line feed only moves down. The run's terminal adds no carriage return to one, which curses and editors
    /// know and rely on. They show themselves by setting a scrolling region. Any other program expects a new line.
    feeds_lines_only: bool,
}

impl FullScreen {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            terminal: vt100::Parser::new(ROWS, COLUMNS, 0),
            taken: Vec::new(),
            scrolled_off: Vec::new(),
            feeds_lines_only: false,
        })
    }

    /// Takes one escape sequence, or one stretch of text.
    pub fn write(&mut self, bytes: &[u8]) {
        self.feeds_lines_only |= bytes.starts_with(b"\x1b[") && bytes.ends_with(b"r");
        // The emulator repeats some commands as often as their number says, and none needs more than the screen's width.
        if bytes.starts_with(b"\x1b[")
            && bytes.windows(4).any(|four| four.iter().all(u8::is_ascii_digit))
            && !bytes.contains(&b'?')
        {
            return;
        }
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            // A program that only prints lines may have been left on this screen, so what scrolls off it is kept.
            let (text, is_fed) =
                line.strip_suffix(b"\n").map_or((line, false), |text| (text, true));
            self.terminal.process(text);
            let screen = self.terminal.screen();
            if is_fed && !self.feeds_lines_only && screen.cursor_position().0 == ROWS - 1 {
                self.scrolled_off
                    .extend(screen.rows(0, COLUMNS).next().unwrap_or_default().trim_end().bytes());
                self.scrolled_off.push(b'\n');
            }
            self.terminal.process(&line[text.len()..]);
            if is_fed && !self.feeds_lines_only {
                self.terminal.process(b"\r");
            }
        }
    }

    pub fn has_new_frame(&self) -> bool {
        self.frame() != self.taken
    }

    /// The rows that are on the screen, unless they are those that were last taken.
    pub fn take_frame(&mut self) -> Vec<u8> {
        let frame = self.frame();
        if frame == self.taken {
            return Vec::new();
        }
        self.taken.clone_from(&frame);
        frame
    }

    fn frame(&self) -> Vec<u8> {
        let rows: Vec<_> =
            self.terminal.screen().rows(0, COLUMNS).map(|row| row.trim_end().to_owned()).collect();
        let text = rows.join("\n");
        let text = text.trim_end();
        if text.is_empty() { Vec::new() } else { format!("{text}\n").into_bytes() }
    }
}
