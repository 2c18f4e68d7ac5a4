use std::fmt;
use std::str::FromStr;

use crate::VERSION;

/// How a process finds its supervisor and proves that it belongs to the job.
#[derive(Clone, Debug, PartialEq)]
pub struct ContactInfo {
    /// The name of an abstract Unix socket.
    pub socket: String,
    /// A secret, since any process on the host can connect to an abstract socket.
    pub token: u128,
    /// The rank that the process was started as.
    pub rank: u32,
}

impl ContactInfo {
    /// The environment variable that holds it.
    pub const VARIABLE: &str = "FERRY_LAUNCHER";
}

impl fmt::Display for ContactInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{VERSION},{},{:x},{}", self.socket, self.token, self.rank)
    }
}

impl FromStr for ContactInfo {
    type Err = ContactError;

    fn from_str(text: &str) -> Result<Self, ContactError> {
        match text.split(',').collect::<Vec<_>>()[..] {
            [VERSION, socket, token, rank] => Ok(Self {
                socket: socket.to_owned(),
                token: u128::from_str_radix(token, 16).map_err(|_| ContactError::Malformed)?,
                rank: rank.parse().map_err(|_| ContactError::Malformed)?,
            }),
            [version, _, ..] if version != VERSION => Err(ContactError::Version(version.to_owned())),
            _ => Err(ContactError::Malformed),
        }
    }
}

/// Why contact information cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ContactError {
    /// Another version of mpirun wrote it.
    #[error("the program uses Ferry {VERSION} but mpirun is from Ferry {0}; use one installation for both")]
    Version(String),
    /// No version of mpirun wrote it.
    #[error("{} does not hold what mpirun puts there; unset it to run alone", ContactInfo::VARIABLE)]
    Malformed,
}
