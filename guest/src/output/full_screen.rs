//! The screen of a program that takes over the terminal, such as a curses program or an editor.

/// The size of a run's terminal.
pub const ROWS: u16 = 50;
pub const COLUMNS: u16 = 200;

/// Only the latest frame is kept, since each replaces the one before.
pub struct FullScreen {
    terminal: vt100::Parser,
    /// The frame that was last taken.
    taken: Vec<u8>,
}

impl FullScreen {
    pub fn new() -> Box<Self> {
        Box::new(Self { terminal: vt100::Parser::new(ROWS, COLUMNS, 0), taken: Vec::new() })
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.terminal.process(bytes);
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
