//! Service names. mpirun keeps them for its own jobs, unless a folder is named that any job can use.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use blake2::{Blake2s256, Digest};
use ferry_control::launcher_request::LauncherRequest;
use ferry_core::Param;

use super::Dynamic;
use crate::constants;
use crate::error::{Error, ErrorClass, Result, bail};

pub(super) const DIRECTORY: Param = Param::text(
    c"mpi_name_directory",
    c"",
    c"A folder in which separately started jobs publish and look up names. Empty leaves them with this job's mpirun",
);

/// The longest port name, which with its terminator fills `MPI_MAX_PORT_NAME`.
const MAX_PORT_NAME: usize = constants::MAX_PORT_NAME as usize - 1;

/// The files of the names that this process has published, and the port in each.
#[derive(Default)]
pub(super) struct Files(RefCell<HashMap<PathBuf, Vec<u8>>>);

impl Dynamic {
    /// `MPI_Publish_name`. It replaces any port that the service has.
    pub fn publish_name(&self, service: &[u8], port: &[u8]) -> Result<()> {
        if port.len() > MAX_PORT_NAME {
            bail!(Port, "the port name has {} bytes, and the limit is {MAX_PORT_NAME}", port.len());
        }
        let request =
            LauncherRequest::Publish { service: service.to_vec().into(), port: port.to_vec().into() };
        let write = |file: &Path| self.name_files.publish(file, port);
        self.name_service("publish", service, ErrorClass::Service, request, write).map(drop)
    }

    /// `MPI_Unpublish_name`.
    pub fn unpublish_name(&self, service: &[u8], port: &[u8]) -> Result<()> {
        let request =
            LauncherRequest::Unpublish { service: service.to_vec().into(), port: port.to_vec().into() };
        let remove = |file: &Path| withdraw(file, port).map(|()| self.name_files.forget(file));
        self.name_service("unpublish", service, ErrorClass::Service, request, remove).map(drop)
    }

    /// `MPI_Lookup_name`.
    pub fn lookup_name(&self, service: &[u8]) -> Result<Vec<u8>> {
        let request = LauncherRequest::Lookup { service: service.to_vec().into() };
        self.name_service("look up", service, ErrorClass::Name, request, |file| std::fs::read(file))
    }

    /// Runs `request` or, where names are files, `on_file`.
    fn name_service(
        &self,
        verb: &str,
        service: &[u8],
        class: ErrorClass,
        request: LauncherRequest,
        on_file: impl FnOnce(&Path) -> io::Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let (folder, job) = (self.engine.setting(&DIRECTORY)?.text, self.engine.job()?);
        let result = if !folder.is_empty() {
            let file = Path::new(&folder).join(hex::encode(Blake2s256::digest(service)));
            on_file(&file).map_err(|error| format!("in {folder}: {error}"))
        } else if job.contact().is_none() && job.size() > 1 {
            Err(format!("under this launcher, names need a folder in {}", DIRECTORY.name()))
        } else {
            self.ask_launcher(request, class).map_err(|error| error.cause().into())
        };
        result.map_err(|why| {
            Error::new(class, format_args!("cannot {verb} \"{}\": {why}", service.escape_ascii()))
        })
    }
}

impl Files {
    /// Removes the names whose ports close with this process.
    pub fn withdraw_all(&self) {
        for (file, port) in self.0.take() {
            // Another process may have replaced or removed it.
            let _ = withdraw(&file, &port);
        }
    }

    /// A port name is a secret, and a temporary file is for its owner alone.
    fn publish(&self, file: &Path, port: &[u8]) -> io::Result<Vec<u8>> {
        let folder = file.parent().unwrap_or(file);
        std::fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(port)?;
        draft.persist(file)?;
        Ok(self.0.borrow_mut().insert(file.into(), port.into()).unwrap_or_default())
    }

    fn forget(&self, file: &Path) -> Vec<u8> {
        self.0.borrow_mut().remove(file).unwrap_or_default()
    }
}

fn withdraw(file: &Path, port: &[u8]) -> io::Result<()> {
    if std::fs::read(file)? != port {
        return Err(io::Error::other("it is published with another port"));
    }
    std::fs::remove_file(file)
}
