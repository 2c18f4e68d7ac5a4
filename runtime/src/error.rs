//! Errors, and the standard's classes of them.

use std::fmt;
use std::rc::Rc;

use crate::Errhandler;

/// The result of an MPI call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call: a code for the program, and the cause in words for its user.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    code: i32,
    /// Whether the call completes several requests, and so reports `code` in a status.
    in_status: bool,
    cause: String,
    origin: Option<(Rc<Errhandler>, u32)>,
}

impl Error {
    /// An error of a standard class.
    #[cold]
    pub fn new(class: ErrorClass, cause: impl fmt::Display) -> Self {
        Self::from_code(class as i32, cause)
    }

    /// An error whose code came from the program, as from a callback.
    #[cold]
    pub fn from_code(code: i32, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { code, in_status: false, cause: cause.to_string(), origin: None }))
    }

    /// What the call returns.
    pub fn code(&self) -> i32 {
        if self.0.in_status { ErrorClass::InStatus as i32 } else { self.0.code }
    }

    /// The cause, without the class.
    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    /// What a call of the tool interface returns, which has codes of its own.
    pub fn tool_code(&self) -> i32 {
        match ErrorClass::from_code(self.0.code) {
            Some(class) if class as i32 >= ErrorClass::ToolCannotInit as i32 => self.0.code,
            Some(ErrorClass::NoMem) => ErrorClass::ToolMemory as i32,
            _ => ErrorClass::ToolInvalid as i32,
        }
    }

    /// What a handler is told, which is never `MPI_ERR_IN_STATUS` but the failed request's code.
    pub(crate) fn own_code(&self) -> i32 {
        self.0.code
    }

    /// The same error, for a call that completes several requests.
    pub(crate) fn in_status(mut self) -> Self {
        self.0.in_status = true;
        self
    }

    /// Directs the error to `handler` of the object `handle`, for calls that do not name the object.
    pub(crate) fn raised_on(mut self, handler: Rc<Errhandler>, handle: u32) -> Self {
        self.0.origin.get_or_insert((handler, handle));
        self
    }

    pub(crate) fn origin(&self) -> Option<(Rc<Errhandler>, u32)> {
        self.0.origin.clone()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ErrorClass::from_code(self.0.code) {
            Some(class) => write!(f, "{} ({})", self.0.cause, class.name()),
            None => match crate::user_errors::string_of(self.0.code).filter(|text| !text.is_empty()) {
                Some(text) => write!(
                    f,
                    "{}: {} (error code {})",
                    self.0.cause,
                    String::from_utf8_lossy(&text),
                    self.0.code
                ),
                None => write!(f, "{} (error code {})", self.0.cause, self.0.code),
            },
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// A component or the launcher failed.
impl From<ferry_core::Error> for Error {
    fn from(error: ferry_core::Error) -> Self {
        Self::new(ErrorClass::Other, error)
    }
}

/// Returns early with an error of a class, and a formatted cause.
macro_rules! bail {
    ($class:ident, $($cause:tt)+) => {
        return Err($crate::Error::new($crate::ErrorClass::$class, format_args!($($cause)+)))
    };
}
pub(crate) use bail;

macro_rules! classes {
    ($($class:ident = $code:literal, $name:literal, $meaning:literal;)*) => {
        /// The standard's error classes, with their values in the standard ABI.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        pub enum ErrorClass {
            $(#[doc = $name] $class = $code,)*
        }

        impl ErrorClass {
            /// The class that has this value.
            pub fn from_code(code: i32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$class),)*
                    _ => None,
                }
            }

            /// Its name in the standard.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$class => $name,)*
                }
            }

            /// What it means.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$class => $meaning,)*
                }
            }
        }
    };
}

classes! {
    Buffer = 1, "MPI_ERR_BUFFER", "invalid buffer";
    Count = 2, "MPI_ERR_COUNT", "invalid count";
    Type = 3, "MPI_ERR_TYPE", "invalid datatype";
    Tag = 4, "MPI_ERR_TAG", "invalid tag";
    Comm = 5, "MPI_ERR_COMM", "invalid communicator";
    Rank = 6, "MPI_ERR_RANK", "invalid rank";
    Request = 7, "MPI_ERR_REQUEST", "invalid request";
    Root = 8, "MPI_ERR_ROOT", "invalid root";
    Group = 9, "MPI_ERR_GROUP", "invalid group";
    Op = 10, "MPI_ERR_OP", "invalid reduction operation";
    Topology = 11, "MPI_ERR_TOPOLOGY", "invalid topology";
    Dims = 12, "MPI_ERR_DIMS", "invalid dimensions";
    Arg = 13, "MPI_ERR_ARG", "invalid argument";
    Unknown = 14, "MPI_ERR_UNKNOWN", "unknown error";
    Truncate = 15, "MPI_ERR_TRUNCATE", "the message is longer than the receive buffer";
    Other = 16, "MPI_ERR_OTHER", "an error of no other class";
    Intern = 17, "MPI_ERR_INTERN", "internal error";
    Pending = 18, "MPI_ERR_PENDING", "the request is still pending";
    InStatus = 19, "MPI_ERR_IN_STATUS", "see the error in each status";
    Access = 20, "MPI_ERR_ACCESS", "permission denied";
    Amode = 21, "MPI_ERR_AMODE", "invalid file access mode";
    Assert = 22, "MPI_ERR_ASSERT", "invalid assertion";
    BadFile = 23, "MPI_ERR_BAD_FILE", "invalid file name";
    Base = 24, "MPI_ERR_BASE", "invalid base address";
    Conversion = 25, "MPI_ERR_CONVERSION", "data conversion failed";
    Disp = 26, "MPI_ERR_DISP", "invalid displacement";
    DupDatarep = 27, "MPI_ERR_DUP_DATAREP", "the data representation is already registered";
    FileExists = 28, "MPI_ERR_FILE_EXISTS", "the file exists";
    FileInUse = 29, "MPI_ERR_FILE_IN_USE", "the file is in use";
    File = 30, "MPI_ERR_FILE", "invalid file handle";
    InfoKey = 31, "MPI_ERR_INFO_KEY", "invalid info key";
    InfoNokey = 32, "MPI_ERR_INFO_NOKEY", "the info object has no such key";
    InfoValue = 33, "MPI_ERR_INFO_VALUE", "invalid info value";
    Info = 34, "MPI_ERR_INFO", "invalid info object";
    Io = 35, "MPI_ERR_IO", "input or output failed";
    Keyval = 36, "MPI_ERR_KEYVAL", "invalid attribute key";
    Locktype = 37, "MPI_ERR_LOCKTYPE", "invalid lock type";
    Name = 38, "MPI_ERR_NAME", "no service has that name";
    NoMem = 39, "MPI_ERR_NO_MEM", "out of memory";
    NotSame = 40, "MPI_ERR_NOT_SAME", "the ranks' arguments to a collective call differ";
    NoSpace = 41, "MPI_ERR_NO_SPACE", "no space left";
    NoSuchFile = 42, "MPI_ERR_NO_SUCH_FILE", "no such file";
    Port = 43, "MPI_ERR_PORT", "invalid port name";
    Quota = 44, "MPI_ERR_QUOTA", "quota exceeded";
    ReadOnly = 45, "MPI_ERR_READ_ONLY", "the file or file system is read-only";
    RmaAttach = 46, "MPI_ERR_RMA_ATTACH", "the memory cannot be attached";
    RmaConflict = 47, "MPI_ERR_RMA_CONFLICT", "conflicting accesses to a window";
    RmaRange = 48, "MPI_ERR_RMA_RANGE", "the access is outside the window";
    RmaShared = 49, "MPI_ERR_RMA_SHARED", "the memory cannot be shared";
    RmaSync = 50, "MPI_ERR_RMA_SYNC", "wrong synchronisation of one-sided calls";
    Service = 51, "MPI_ERR_SERVICE", "the service name is not published";
    Size = 52, "MPI_ERR_SIZE", "invalid size";
    Spawn = 53, "MPI_ERR_SPAWN", "the processes could not be started";
    UnsupportedDatarep = 54, "MPI_ERR_UNSUPPORTED_DATAREP", "unsupported data representation";
    UnsupportedOperation = 55, "MPI_ERR_UNSUPPORTED_OPERATION", "unsupported operation";
    Win = 56, "MPI_ERR_WIN", "invalid window";
    RmaFlavor = 57, "MPI_ERR_RMA_FLAVOR", "the window has the wrong flavour";
    ProcAborted = 58, "MPI_ERR_PROC_ABORTED", "a peer process has aborted";
    ValueTooLarge = 59, "MPI_ERR_VALUE_TOO_LARGE", "the value is too large to store";
    Session = 60, "MPI_ERR_SESSION", "invalid session";
    Errhandler = 61, "MPI_ERR_ERRHANDLER", "invalid error handler";
    Abi = 62, "MPI_ERR_ABI", "the call does not fit the ABI";
    ToolCannotInit = 1001, "MPI_T_ERR_CANNOT_INIT", "the tool interface cannot start";
    ToolNotAccessible = 1002, "MPI_T_ERR_NOT_ACCESSIBLE", "that part of the tool interface is not accessible";
    ToolNotInitialized = 1003, "MPI_T_ERR_NOT_INITIALIZED", "MPI_T_init_thread has not been called";
    ToolNotSupported = 1004, "MPI_T_ERR_NOT_SUPPORTED", "the tool interface does not support that";
    ToolMemory = 1005, "MPI_T_ERR_MEMORY", "the tool interface is out of memory";
    ToolInvalid = 1006, "MPI_T_ERR_INVALID", "invalid argument to the tool interface";
    ToolInvalidIndex = 1007, "MPI_T_ERR_INVALID_INDEX", "invalid index";
    ToolInvalidItem = 1008, "MPI_T_ERR_INVALID_ITEM", "invalid item";
    ToolInvalidSession = 1009, "MPI_T_ERR_INVALID_SESSION", "invalid performance session";
    ToolInvalidHandle = 1010, "MPI_T_ERR_INVALID_HANDLE", "invalid handle of the tool interface";
    ToolInvalidName = 1011, "MPI_T_ERR_INVALID_NAME", "nothing has that name";
    ToolOutOfHandles = 1012, "MPI_T_ERR_OUT_OF_HANDLES", "no more handles";
    ToolOutOfSessions = 1013, "MPI_T_ERR_OUT_OF_SESSIONS", "no more performance sessions";
    ToolSetNotNow = 1014, "MPI_T_ERR_CVAR_SET_NOT_NOW", "the variable cannot be set now";
    ToolSetNever = 1015, "MPI_T_ERR_CVAR_SET_NEVER", "the variable cannot be set";
    ToolNoWrite = 1016, "MPI_T_ERR_PVAR_NO_WRITE", "the variable cannot be written or reset";
    ToolNoStartStop = 1017, "MPI_T_ERR_PVAR_NO_STARTSTOP", "the variable cannot be started or stopped";
    ToolNoAtomic = 1018, "MPI_T_ERR_PVAR_NO_ATOMIC", "the variable cannot be read and reset at once";
}
