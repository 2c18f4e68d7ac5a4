//! Which of the installation's libraries stands for a file.

/// What to do about a file.
#[derive(PartialEq)]
pub enum Choice {
    /// Load this library of the installation instead.
    Own(&'static [u8]),
    /// It is an MPI library, but only the file that it leads to tells which, as with `libmpi.so`.
    Unversioned,
    /// It is an MPI library of a version that no layer has.
    Lacked,
    Other,
}

/// `forced` names the ABI that takes every library whose version does not say another.
pub fn choose(file: &[u8], forced: Option<&[u8]>) -> Choice {
    let is_likely = file.starts_with(b"libmpi") || file.starts_with(b"libferry_fortran");
    let Some((whole_stem, version)) = parts(file).filter(|_| is_likely && forced != Some(b"none")) else {
        return Choice::Other;
    };
    // A Python wheel's copy of a library has a hash after a dash.
    let stem = whole_stem.split(|&byte| byte == b'-').next().unwrap_or_default();
    let alike = || sonames().filter(|(_, soname)| parts(soname).is_some_and(|it| it.0 == stem));
    if let Some((_, soname)) = alike().find(|(_, soname)| parts(soname) == Some((stem, version))) {
        return Choice::Own(soname);
    }
    match alike().find(|&(abi, _)| Some(abi) == forced) {
        _ if stem != whole_stem || alike().next().is_none() => Choice::Other,
        Some((_, soname)) => Choice::Own(soname),
        None if version.is_empty() => Choice::Unversioned,
        None => Choice::Lacked,
    }
}

/// Each library of the installation, after the name of its ABI.
fn sonames() -> impl Iterator<Item = (&'static [u8], &'static [u8])> {
    let lines = include_bytes!("../../table/abis/sonames.txt").split(|&byte| byte == b'\n');
    lines.filter(|line| !line.starts_with(b"#")).flat_map(|line| {
        let mut words = line.split(|&byte| byte == b' ');
        let abi = words.next().unwrap_or_default();
        words.map(move |soname| (abi, soname))
    })
}

/// What comes before `.so`, and the major version after it.
fn parts(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut parts = file.split(|&byte| byte == b'.');
    let (stem, suffix) = (parts.next()?, parts.next()?);
    (suffix == b"so").then(|| (stem, parts.next().unwrap_or_default()))
}
