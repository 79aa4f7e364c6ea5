//! Other programs: the writer, and the command of a check.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use super::Write;
use crate::model::{Error, ErrorKind, Result};

const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// A program that does not outlive this value.
pub(super) struct Process(Child);

impl Process {
    /// Starts the program, and tells it which write it is about.
    pub(super) fn start(command: &mut Command, write: &Write) -> Result<Self> {
        // One that was inherited from a run around this one would name another write.
        command.env_remove("ROWDRIFT_WAP_ID");
        command.env_remove("ROWDRIFT_WAP_BRANCH");
        let (kind, name) = write.parts();
        command.env(format!("ROWDRIFT_WAP_{}", kind.to_uppercase()), name);
        command.spawn().map(Self).map_err(|error| {
            let program = command.get_program().display();
            failure(error).at(format!("cannot start {program}"))
        })
    }

    pub(super) async fn end(&mut self) -> Result<ExitStatus> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(status) = self.0.try_wait().map_err(failure)? {
                return Ok(status);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Sends SIGTERM, so that a writer can cancel its job. The standard library has only SIGKILL.
    pub(super) fn ask_to_stop(&mut self) {
        let mut kill = Command::new("sh");
        kill.args(["-c", r#"kill "$0""#, &self.0.id().to_string()]);
        if !kill.status().is_ok_and(|status| status.success()) {
            self.0.kill().ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            self.0.wait().ok();
        }
    }
}

pub(super) fn failure(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, error.to_string())
}
