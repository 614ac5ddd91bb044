//! What a run reads: nothing, a text, a pipe that its call fills, or a terminal that a later call types into.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use rustix::io::FdFlags;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, Winsize};
use sandbridge_protocol::Failure;
use sandbridge_protocol::guest::{self as wire, RunRequest};
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::task::yield_now;
use tokio::time::{Instant, timeout_at};

use crate::layout::{Layout, Scratch};
use crate::output::{COLUMNS, ROWS};
use crate::process::Stdin;

/// The longest line that a terminal in line mode accepts. It drops the rest of a longer one.
const LONGEST_LINE: usize = if cfg!(target_os = "macos") { 1023 } else { 4095 };
/// How long typing waits for a program to read from a terminal whose buffer is full.
const TYPING_TIMEOUT: Duration = Duration::from_secs(5);
const SIZE: Winsize = Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };

#[derive(Default)]
pub enum Input {
    #[default]
    Empty,
    /// Text for a process, which reads it from a file in its own directory.
    Text(String),
    /// Text for a cell, in a file in this directory.
    Stored(Scratch),
    Pipe {
        reader: Option<OwnedFd>,
        writer: Option<Rc<Mutex<pipe::Sender>>>,
    },
    Terminal {
        terminal: Rc<Terminal>,
        path: PathBuf,
        /// The program's end of the terminal. It is held open from the start, so that input typed ahead is kept.
        far: Option<File>,
    },
}

impl Input {
    /// The name of the file that holds a text.
    pub const FILE: &str = "stdin";

    pub fn new(request: &RunRequest, layout: &Layout) -> io::Result<Self> {
        Ok(match &request.input {
            wire::Input::Empty => Self::Empty,
            wire::Input::Text(text) if request.rules().is_cell => {
                let scratch = Scratch::create(layout)?;
                fs::write(scratch.join(Self::FILE), text)?;
                Self::Stored(scratch)
            }
            wire::Input::Text(text) => Self::Text(text.clone()),
            wire::Input::Pipe => {
                let (reader, writer) = io::pipe()?;
                let writer = Mutex::new(pipe::Sender::from_owned_fd(writer.into())?);
                Self::Pipe { reader: Some(reader.into()), writer: Some(writer.into()) }
            }
            // A cell's terminal does not echo: the cell's output has its own pipes, so nothing would read the echo.
            wire::Input::Terminal => Self::terminal(!request.rules().is_cell)?,
        })
    }

    /// Takes this input as the stdin of a process that is about to be started, and whose directory is `scratch`.
    pub fn take_stdin(&mut self, scratch: &Scratch) -> io::Result<Stdin> {
        Ok(match self {
            Self::Empty | Self::Stored(_) => Stdin::Empty,
            Self::Text(text) => {
                let path = scratch.join(Self::FILE);
                fs::write(&path, std::mem::take(text))?;
                Stdin::File(File::open(path)?)
            }
            Self::Pipe { reader, .. } => {
                Stdin::File(reader.take().ok_or(io::ErrorKind::ResourceBusy)?.into())
            }
            Self::Terminal { terminal, far, .. } => Stdin::Terminal {
                near: terminal.0.as_fd().try_clone_to_owned()?,
                far: far.take().ok_or(io::ErrorKind::ResourceBusy)?,
            },
        })
    }

    /// Our end of the pipe, unless it is closed. With `is_last`, it closes once the result is dropped.
    pub fn writer(&mut self, is_last: bool) -> Option<Rc<Mutex<pipe::Sender>>> {
        let Self::Pipe { writer, .. } = self else { return None };
        if is_last { writer.take() } else { writer.clone() }
    }

    /// The path of this input, for a live interpreter, which opens it itself.
    pub fn path(&self) -> Option<PathBuf> {
        match self {
            Self::Empty | Self::Text(_) | Self::Pipe { .. } => None,
            Self::Stored(scratch) => Some(scratch.join(Self::FILE)),
            Self::Terminal { path, .. } => Some(path.clone()),
        }
    }

    fn terminal(echoes: bool) -> io::Result<Self> {
        let near = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&near, FdFlags::CLOEXEC)?;
        pty::grantpt(&near)?;
        pty::unlockpt(&near)?;
        let path = PathBuf::from(std::ffi::OsString::from_vec(
            pty::ptsname(&near, Vec::new())?.into_bytes(),
        ));
        let far =
            File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(&path)?;
        let mut modes = termios::tcgetattr(&far)?;
        modes.output_modes.remove(OutputModes::ONLCR);
        modes.local_modes.set(LocalModes::ECHO, echoes);
        termios::tcsetattr(&far, OptionalActions::Now, &modes)?;
        termios::tcsetwinsize(&far, SIZE)?;
        rustix::io::ioctl_fionbio(&near, true)?;
        let terminal = Rc::new(Terminal(pipe::Sender::from_owned_fd_unchecked(near)?));
        Ok(Self::Terminal { terminal, path, far: Some(far) })
    }
}

/// The guest's end of a run's pseudo-terminal.
pub struct Terminal(pipe::Sender);

impl Terminal {
    pub async fn type_in(&self, text: &str) -> Result<(), Failure> {
        let gathers_lines = termios::tcgetattr(&self.0)
            .is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON));
        if gathers_lines && text.split(['\n', '\r']).any(|line| line.len() > LONGEST_LINE) {
            return Err(Failure::too_large(format!(
                "a terminal takes lines of at most {LONGEST_LINE} bytes, so nothing was typed. Put long input in a file"
            )));
        }
        let mut typed = 0;
        let give_up = Instant::now() + TYPING_TIMEOUT;
        while typed < text.len() {
            let room = timeout_at(give_up, self.0.writable()).await;
            match room.map(|_| self.0.try_write(&text.as_bytes()[typed..])) {
                Ok(Ok(count)) => typed += count,
                Ok(Err(error))
                    if error.kind() == io::ErrorKind::WouldBlock && Instant::now() < give_up =>
                {
                    yield_now().await;
                }
                _ => {
                    return Err(Failure::refused(format!(
                        "the job is not reading its input: only the first {typed} bytes were typed"
                    )));
                }
            }
        }
        Ok(())
    }
}
