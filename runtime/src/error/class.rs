//! The standard's classes of errors.

use crate::constants;

macro_rules! classes {
    ($($class:ident = $($extension:literal)? $code:ident, $meaning:literal;)*) => {
        /// The standard's error classes, with their values in the standard ABI.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        pub enum ErrorClass {
            $(#[doc = $meaning] $class = constants::$code,)*
        }

        impl ErrorClass {
            /// The class that has this value.
            pub fn from_code(code: i32) -> Option<Self> {
                match code {
                    $(constants::$code => Some(Self::$class),)*
                    _ => None,
                }
            }

            /// Its name in the standard.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$class => concat!("MPI", $($extension,)? "_", stringify!($code)),)*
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
    Buffer = ERR_BUFFER, "invalid buffer";
    Count = ERR_COUNT, "invalid count";
    Type = ERR_TYPE, "invalid datatype";
    Tag = ERR_TAG, "invalid tag";
    Comm = ERR_COMM, "invalid communicator";
    Rank = ERR_RANK, "invalid rank";
    Request = ERR_REQUEST, "invalid request";
    Root = ERR_ROOT, "invalid root";
    Group = ERR_GROUP, "invalid group";
    Op = ERR_OP, "invalid reduction operation";
    Topology = ERR_TOPOLOGY, "invalid topology";
    Dims = ERR_DIMS, "invalid dimensions";
    Arg = ERR_ARG, "invalid argument";
    Unknown = ERR_UNKNOWN, "unknown error";
    Truncate = ERR_TRUNCATE, "the message is longer than the receive buffer";
    Other = ERR_OTHER, "an error of no other class";
    Intern = ERR_INTERN, "internal error";
    Pending = ERR_PENDING, "the request is still pending";
    InStatus = ERR_IN_STATUS, "see the error in each status";
    Access = ERR_ACCESS, "permission denied";
    Amode = ERR_AMODE, "invalid file access mode";
    Assert = ERR_ASSERT, "invalid assertion";
    BadFile = ERR_BAD_FILE, "invalid file name";
    Base = ERR_BASE, "invalid base address";
    Conversion = ERR_CONVERSION, "data conversion failed";
    Disp = ERR_DISP, "invalid displacement";
    DupDatarep = ERR_DUP_DATAREP, "the data representation is already registered";
    FileExists = ERR_FILE_EXISTS, "the file exists";
    FileInUse = ERR_FILE_IN_USE, "the file is in use";
    File = ERR_FILE, "invalid file handle";
    InfoKey = ERR_INFO_KEY, "invalid info key";
    InfoNokey = ERR_INFO_NOKEY, "the info object has no such key";
    InfoValue = ERR_INFO_VALUE, "invalid info value";
    Info = ERR_INFO, "invalid info object";
    Io = ERR_IO, "input or output failed";
    Keyval = ERR_KEYVAL, "invalid attribute key";
    Locktype = ERR_LOCKTYPE, "invalid lock type";
    Name = ERR_NAME, "no service has that name";
    NoMem = ERR_NO_MEM, "out of memory";
    NotSame = ERR_NOT_SAME, "the ranks' arguments to a collective call differ";
    NoSpace = ERR_NO_SPACE, "no space left";
    NoSuchFile = ERR_NO_SUCH_FILE, "no such file";
    Port = ERR_PORT, "invalid port name";
    Quota = ERR_QUOTA, "quota exceeded";
    ReadOnly = ERR_READ_ONLY, "the file or file system is read-only";
    RmaAttach = ERR_RMA_ATTACH, "the memory cannot be attached";
    RmaConflict = ERR_RMA_CONFLICT, "conflicting accesses to a window";
    RmaRange = ERR_RMA_RANGE, "the access is outside the window";
    RmaShared = ERR_RMA_SHARED, "the memory cannot be shared";
    RmaSync = ERR_RMA_SYNC, "wrong synchronisation of one-sided calls";
    Service = ERR_SERVICE, "the service name is not published";
    Size = ERR_SIZE, "invalid size";
    Spawn = ERR_SPAWN, "the processes could not be started";
    UnsupportedDatarep = ERR_UNSUPPORTED_DATAREP, "unsupported data representation";
    UnsupportedOperation = ERR_UNSUPPORTED_OPERATION, "unsupported operation";
    Win = ERR_WIN, "invalid window";
    RmaFlavor = ERR_RMA_FLAVOR, "the window has the wrong flavour";
    ProcAborted = ERR_PROC_ABORTED, "a peer process has aborted";
    ValueTooLarge = ERR_VALUE_TOO_LARGE, "the value is too large to store";
    Session = ERR_SESSION, "invalid session";
    Errhandler = ERR_ERRHANDLER, "invalid error handler";
    Abi = ERR_ABI, "the call does not fit the ABI";
    ProcFailed = "X" ERR_PROC_FAILED, "a process has failed";
    ProcFailedPending = "X" ERR_PROC_FAILED_PENDING, "a possible sender has failed, and the receive is still pending";
    Revoked = "X" ERR_REVOKED, "the communicator, window or file is revoked";
    ToolCannotInit = T_ERR_CANNOT_INIT, "the tool interface cannot start";
    ToolNotAccessible = T_ERR_NOT_ACCESSIBLE, "that part of the tool interface is not accessible";
    ToolNotInitialized = T_ERR_NOT_INITIALIZED, "MPI_T_init_thread has not been called";
    ToolNotSupported = T_ERR_NOT_SUPPORTED, "the tool interface does not support that";
    ToolMemory = T_ERR_MEMORY, "the tool interface is out of memory";
    ToolInvalid = T_ERR_INVALID, "invalid argument to the tool interface";
    ToolInvalidIndex = T_ERR_INVALID_INDEX, "invalid index";
    ToolInvalidItem = T_ERR_INVALID_ITEM, "invalid item";
    ToolInvalidSession = T_ERR_INVALID_SESSION, "invalid performance session";
    ToolInvalidHandle = T_ERR_INVALID_HANDLE, "invalid handle of the tool interface";
    ToolInvalidName = T_ERR_INVALID_NAME, "nothing has that name";
    ToolOutOfHandles = T_ERR_OUT_OF_HANDLES, "no more handles";
    ToolOutOfSessions = T_ERR_OUT_OF_SESSIONS, "no more performance sessions";
    ToolSetNotNow = T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now";
    ToolSetNever = T_ERR_CVAR_SET_NEVER, "the variable cannot be set";
    ToolNoWrite = T_ERR_PVAR_NO_WRITE, "the variable cannot be written or reset";
    ToolNoStartStop = T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped";
    ToolNoAtomic = T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset at once";
}
