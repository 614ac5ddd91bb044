//! The screen of a program that takes over the terminal, such as a curses program or an editor.

/// The size of a run's terminal.
pub const ROWS: u16 = 50;
pub const COLUMNS: u16 = 200;

/// Only the latest frame is kept, since each replaces the one before.
pub struct FullScreen {
    terminal: vt100::Parser,
    /// The frame that was last taken.
    taken: Vec<u8>,
    /// Whether a line feed only moves down. The run's terminal adds no carriage return to one, which curses and editors
    /// know and rely on. They show themselves by setting a scrolling region. Any other program expects a new line.
    feeds_lines_only: bool,
}

impl FullScreen {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            terminal: vt100::Parser::new(ROWS, COLUMNS, 0),
            taken: Vec::new(),
            feeds_lines_only: false,
        })
    }

    /// Takes one escape sequence, or one stretch of text.
    pub fn write(&mut self, bytes: &[u8]) {
        self.feeds_lines_only |= bytes.starts_with(b"\x1b[") && bytes.ends_with(b"r");
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.terminal.process(line);
            if line.ends_with(b"\n") && !self.feeds_lines_only {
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
