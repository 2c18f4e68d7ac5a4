//! The call from an entry point to its glue, with the arguments in the types that the glue declares.

use std::collections::VecDeque;

use super::entries::list;
use super::glue::Function;
use crate::{Form, Length, Parameter, Procedure};

/// The structs that stand for several parameters in a row, with their fields.
const GROUPS: &[(&str, &[&str])] = &[
    ("Data", &["base", "count", "datatype"]),
    ("Address", &["rank", "tag"]),
    ("Target", &["rank", "displacement", "count", "datatype"]),
    ("Reduce", &["send", "recv: Data", "op"]),
    ("Varying", &["base", "counts", "displacements", "types"]),
    ("Mixed", &["base", "counts", "displacements", "types"]),
    ("Text", &["start", "len"]),
    ("CollectiveCall", &["rt: &Runtime", "comm", "end: Completion"]),
    ("NewType", &["rt: &Runtime", "form: Form", "place"]),
];

/// The objects that glue can borrow, with what finds each by its handle. If several handles are bad, the
/// error is about the first here.
const OBJECTS: &[(&str, &str)] = &[
    ("&Comm", "rt.comms.get"),
    ("&Win", "rt.windows.table.get"),
    ("&File", "rt.files.get"),
    ("&Session", "rt.sessions.table.get"),
    ("&Group", "rt.groups.table.get"),
    ("&Datatype", "rt.types.get"),
    ("&Info", "Info::hints"),
];

/// The parameters of one form of a procedure that are yet to be converted.
struct Arguments<'a> {
    procedure: &'a Procedure,
    form: Form,
    left: VecDeque<&'a Parameter>,
    uses_runtime: bool,
}

/// A block that calls `glue`, and whether it needs the runtime, as `rt`. It looks up objects last.
pub(super) fn call(procedure: &Procedure, form: Form, glue: &Function) -> (String, bool) {
    // An array knows its length, so the parameter that gives it is not passed.
    let is_length = |name| procedure.parameters.iter().any(|array| array_length(array) == Some(name));
    let left = procedure.parameters.iter().filter(|parameter| !is_length(parameter.name)).collect();
    let mut arguments = Arguments { procedure, form, left, uses_runtime: false };
    let (mut statements, mut passed) = (Vec::new(), Vec::new());
    for (index, declared) in glue.types.iter().enumerate() {
        let object = OBJECTS.iter().position(|(object, _)| object == declared);
        let value = match object {
            Some(object) => format!("{}({})?", OBJECTS[object].1, arguments.one()),
            None => arguments.take(declared),
        };
        statements.push((object, format!("let a{index} = {value}; ")));
        passed.push(format!("{}a{index}", if object.is_some() { "&" } else { "" }));
    }
    if let Some(missing) = arguments.left.front() {
        panic!("the glue of MPI_{} has too few parameters: `{}` is left over", procedure.name, missing.name);
    }
    statements.sort_by_key(|&(object, _)| object);
    let needs_runtime = arguments.uses_runtime || statements.iter().any(|(object, _)| object.is_some());
    let statements: String = statements.into_iter().map(|(_, statement)| statement).collect();
    let generic = if glue.is_generic { format!("::<{}>", class(procedure)) } else { String::new() };
    (format!("{{ {statements}{}{generic}({}) }}", glue.path, passed.join(", ")), needs_runtime)
}

/// The kind of object that a procedure is named after. Those that MPI-1 left with none are of communicators.
fn class(procedure: &Procedure) -> &str {
    match procedure.name.split('_').next() {
        Some("Type") => "Datatype",
        Some(class @ ("Win" | "File" | "Session")) => class,
        _ => "Comm",
    }
}

/// The mode that a send is named after.
fn mode(procedure: &Procedure) -> &str {
    match procedure.name.to_lowercase().trim_start_matches('i').split_once("send") {
        Some(("b", _)) => "Buffered",
        Some(("s", _)) => "Synchronous",
        Some(("r", _)) => "Ready",
        _ => "Standard",
    }
}

/// The parameter that gives an array's length. Away from the root, a length means nothing, and a string's
/// may or may not count its end.
fn array_length(array: &Parameter) -> Option<&'static str> {
    match array.length {
        Some(Length::Parameter(length)) if !array.root_only && array.kind.name != "string" => Some(length),
        _ => None,
    }
}

impl Arguments<'_> {
    /// The value of the `declared` type, which may stand for no parameter, for one, or for several.
    fn take(&mut self, declared: &str) -> String {
        if let Some((_, fields)) = GROUPS.iter().find(|(group, _)| *group == declared) {
            let fields = fields.iter().map(|field| field.split_once(": ").unwrap_or((field, "")));
            let fields = list(fields.map(|(field, inner)| format!("{field}: {}", self.take(inner))));
            return format!("{declared} {{ {fields} }}");
        }
        self.uses_runtime |= declared == "&Runtime";
        match declared {
            "&Runtime" => "rt".into(),
            "Form" => format!("Form::{:?}", self.form),
            "Mode" => format!("Mode::{}", mode(self.procedure)),
            "HandlerKind" => format!("HandlerKind::{}", class(self.procedure)),
            "Completion" => self.completion(),
            _ => self.one(),
        }
    }

    /// All that are left, which tell the blocking, nonblocking and persistent procedures apart.
    fn completion(&mut self) -> String {
        match self.left.front().map(|parameter| parameter.kind.name) {
            None => "Completion::None".into(),
            Some("status") => format!("Completion::Status({})", self.one()),
            Some("info") => format!("Completion::Persistent({}, {})", self.one(), self.one()),
            Some(_) => format!("Completion::Request({})", self.one()),
        }
    }

    /// The expression that converts the next parameter to whatever type is wanted.
    fn one(&mut self) -> String {
        let Some(parameter @ Parameter { name, .. }) = self.left.pop_front() else {
            panic!("the glue of MPI_{} has too many parameters", self.procedure.name)
        };
        if parameter.large_only && self.form == Form::Plain {
            return "Absent::absent()".into();
        }
        let raw = match (parameter.length, array_length(parameter)) {
            (Some(Length::Constant(room)), _) => {
                format!("Counted(r#{name}, constants::{room}.into(), ErrorClass::Arg)")
            }
            (_, Some(length)) => {
                let class = match length {
                    "count" | "incount" => "Count",
                    "ndims" if self.procedure.chapter == "topologies" => "Dims",
                    _ => "Arg",
                };
                format!("Counted(r#{name}, r#{length} as i64, ErrorClass::{class})")
            }
            _ => format!("r#{name}"),
        };
        format!("Arg::from_c({raw}, {name:?})?")
    }
}
