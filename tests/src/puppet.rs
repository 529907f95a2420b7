//! Running the guest in `guests/puppet` through the library.

use std::{fs, sync::LazyLock};

use aqueduct_wasm::{Access, Capture, Grants, Guest, Host, Outcome, Result};

use crate::command::{bytes_of, device, repository};

/// The puppet's kernels.
pub static CODE: LazyLock<Vec<u8>> =
    LazyLock::new(|| fs::read(repository("guests/prebuilt/tests/puppet.hsaco")).unwrap());

/// The puppet's component.
pub fn component() -> Vec<u8> {
    fs::read(repository("guests/prebuilt/tests/puppet.wasm")).unwrap()
}

/// A host on the device under test, with the puppet compiled.
pub struct Puppet {
    /// The host.
    pub host: Host,
    /// The puppet.
    pub guest: Guest,
    /// The index of the device.
    pub device: usize,
}

/// How one act went.
#[derive(Debug)]
pub struct Act {
    /// What the host returned.
    pub result: Result<Outcome>,
    /// What the guest printed.
    pub stdout: String,
    /// The errors that it printed.
    pub stderr: String,
}

impl Puppet {
    /// The one that the tests of a process share.
    pub fn shared() -> &'static Self {
        static PUPPET: LazyLock<Puppet> = LazyLock::new(|| {
            let selection = aqueduct_linux::select(device().parse().unwrap()).unwrap();
            let host = Host::new(selection.machine).unwrap();
            Puppet { guest: host.compile(&component()).unwrap(), host, device: selection.device }
        });
        &PUPPET
    }

    /// The device and the puppet's kernels.
    pub fn grants(&self) -> Grants {
        Grants::new().device(self.device).code("puppet", &CODE[..])
    }

    /// All that the act `tour` needs. It adds 1 to the first word of `state`, and hands that back.
    pub fn tour_grants(&self) -> Grants {
        let grants = self.grants().guest_code().accept_lds_leak().timestamps().output("state");
        let grants = grants.input("code", &CODE[..], Access::ReadOnly);
        grants.input("state", bytes_of(&[41, 5]), Access::Writable)
    }

    /// Runs an act, which is split at spaces.
    pub fn act(&self, act: &str, grants: Grants) -> Act {
        self.act_on(act, Vec::new(), grants)
    }

    /// Runs an act with bytes on its stdin.
    pub fn act_on(&self, act: &str, stdin: Vec<u8>, grants: Grants) -> Act {
        let (stdout, stderr) = (Capture::new(1 << 16), Capture::new(1 << 16));
        let grants = grants.args(["puppet"]).args(act.split(' '));
        let result = self.host.run(&self.guest, grants.capture_stdio(stdin, &stdout, &stderr));
        let text = |capture: Capture| String::from_utf8_lossy(&capture.contents()).into_owned();
        Act { result, stdout: text(stdout), stderr: text(stderr) }
    }

    /// Runs the tour, and checks its result.
    #[track_caller]
    pub fn tour(&self) {
        let outputs = self.act("tour", self.tour_grants()).succeeds().outputs;
        assert_eq!(outputs["state"], bytes_of(&[42, 5]));
    }
}

impl Act {
    /// The guest's exit status, if it came to its own end.
    pub fn status(&self) -> Option<u8> {
        self.result.as_ref().ok().map(|outcome| outcome.status)
    }

    /// Checks that the guest exited with 0.
    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        assert_eq!(self.status(), Some(0), "{self:#?}");
        self.result.unwrap()
    }

    /// Checks that the guest was given an error that holds `cause`, and ended with it.
    #[track_caller]
    pub fn reports(&self, cause: &str) {
        assert!(self.status() == Some(1) && self.stderr.contains(cause), "{cause} in {self:#?}");
    }
}
