//! Each procedure's description for the Fortran library, in the terms of its `procedure` module.
//!
//! The table does not say which count belongs to which buffer, or how long a `[*]` array is. Both
//! follow from the standard's names, by the rules here.

use super::interfaces::is_wide;
use super::{is_buffer, is_detached_buffer, is_passed, list, takes_callback};
use crate::{Direction, Form, Length, Parameter, Procedure, Shape};

/// The values with which a call does not use its buffer.
const PROC_NULL: &str = "Idle::ProcNull";
const ROOT: &str = "Idle::Root";
const NO_OP: &str = "Idle::NoOp";

pub(super) struct Description<'a> {
    procedure: &'a Procedure,
    form: Form,
    parameters: Vec<&'a Parameter>,
}

impl<'a> Description<'a> {
    pub fn new(procedure: &'a Procedure, form: Form) -> Self {
        Self { procedure, form, parameters: procedure.parameters_of(form).collect() }
    }

    /// The name of the static that holds it.
    pub fn name(procedure: &Procedure, form: Form) -> String {
        format!("{}_description", procedure.c_name(form))
    }

    /// That static, with the declarations of the functions that it names.
    pub fn source(&self) -> String {
        let (declarations, [public, profiling]) = self.functions();
        format!(
            "{declarations}pub static {}: Procedure = Procedure {{ name: c{:?}, functions: [{public} as _, {profiling} as _], \
             parameters: &[{}], names: {:?}, owner: {}, large: {} }};\n",
            Self::name(self.procedure, self.form),
            self.procedure.c_name(Form::Plain),
            list((0..self.parameters.len()).map(|at| self.parameter(at))),
            self.parameters.iter().map(|parameter| parameter.name).collect::<Vec<_>>().join(" "),
            self.owner(),
            self.large(),
        )
    }

    /// C's own functions cannot call back into Fortran, or tell how it stores attributes and integers.
    fn functions(&self) -> (String, [String; 2]) {
        let name = match self.procedure.name {
            "Errhandler_create" => "MPI_Comm_create_errhandler".into(),
            _ => self.procedure.c_name(self.form),
        };
        let has_attribute =
            self.parameters.iter().any(|parameter| parameter.kind.name.ends_with("attribute"));
        let local = |path: &str| (String::new(), [(); 2].map(|()| format!("crate::callbacks::{path}")));
        match self.procedure.name {
            "Grequest_start" => local("grequest_start"),
            "Register_datarep" => local(&format!("register_datarep::<{}>", self.form == Form::Large)),
            _ if has_attribute
                || self.parameters.iter().any(|it| is_set_later(it))
                || takes_callback(self.procedure) =>
            {
                let name = format!("ferry_fortran_{name}");
                let local = Self::name(self.procedure, self.form) + "_function";
                let declaration =
                    format!("unsafe extern \"C\" {{ #[link_name = {name:?}] fn {local}(); }}\n");
                (declaration, [local.clone(), local])
            }
            _ => (
                format!("unsafe extern \"C\" {{ fn {name}(); fn P{name}(); }}\n"),
                [name.clone(), format!("P{name}")],
            ),
        }
    }

    fn owner(&self) -> String {
        let object = |(at, parameter): (usize, &&Parameter)| {
            let object = ["Comm", "Win", "File", "Session"]
                .into_iter()
                .find(|it| it.eq_ignore_ascii_case(parameter.kind.name));
            object
                .filter(|_| parameter.direction != Direction::Out)
                .map(|object| format!("(Object::{object}, {at})"))
        };
        self.parameters.iter().enumerate().find_map(object).unwrap_or("(Object::None, 0)".into())
    }

    fn large(&self) -> String {
        let differs =
            takes_callback(self.procedure) || self.procedure.parameters.iter().any(|it| it.large_only);
        if self.form == Form::Large || self.procedure.forms().count() == 1 || differs {
            return "Large::Never".into();
        }
        let has_result = self.parameters.iter().any(|it| it.kind.widens() && it.direction != Direction::In);
        format!(
            "Large::{}(&{})",
            if has_result { "Always" } else { "IfNeeded" },
            Self::name(self.procedure, Form::Large)
        )
    }

    fn parameter(&self, at: usize) -> String {
        let parameter = self.parameters[at];
        let Parameter { name, kind, direction, .. } = *parameter;
        let is_input = matches!(direction, Direction::In | Direction::Ref);
        let access = if is_input { "Read" } else { "Write" };
        // The lengths of strings follow `ierror`.
        let earlier_strings =
            self.parameters[..at].iter().filter(|it| it.kind.name.starts_with("string")).count();
        let len = self.parameters.len() + 1 + earlier_strings;
        let number = match kind.shape {
            Shape::Handle(name) => format!("Handle(Class::{})", name.trim_start_matches("MPI_")),
            _ if is_wide(kind, self.form) => "Wide".into(),
            _ if kind.name.starts_with("int_") => "Widened".into(),
            _ => "Int".into(),
        };
        let length = || format!("Length({}, {})", self.rule(parameter), self.guard(parameter));
        let commands = || format!("Length(Given({}), {})", self.at("count"), self.guard(parameter));
        match (kind.name, name) {
            _ if is_buffer(parameter) => format!("Buffer({})", self.usage(at)),
            _ if is_detached_buffer(parameter) => "DetachedBuffer".into(),
            _ if kind.shape == Shape::Callback || !is_passed(parameter) || is_set_later(parameter) => {
                "Raw".into()
            }
            ("address" | "any_logical", _) => "Raw".into(),
            ("string", _) if !is_input => format!("TextOut({len})"),
            ("string", "comm_name" | "type_name" | "win_name" | "string" | "filename") => {
                format!("Text({len}, Indent::Kept)")
            }
            ("string", _) => format!("Text({len}, Indent::Dropped)"),
            ("strings", "argv") => format!("Arguments({len}, {})", self.guard(parameter)),
            ("strings", _) => format!("Commands({len}, {})", commands()),
            ("string_lists", _) => format!("ArgumentLists({len}, {})", commands()),
            ("status" | "f_status" | "f08_status", _) => {
                format!("Statuses({}, {})", if is_input { "ReadPart" } else { "Write" }, length())
            }
            ("range", _) => format!("Ranges({})", length()),
            ("weight", _) => format!("Weights({access}, {})", length()),
            ("index", _) => format!("Indices({})", length()),
            (_, "resultlen") => "TextLength".into(),
            (_, "buflen" | "pset_len") => "Room".into(),
            (_, "array_of_errcodes") => {
                let asked = self.find(&["maxprocs", "array_of_maxprocs"]).expect("a spawn says how many");
                format!(
                    "ErrorCodes(Length(Sum({asked}), Root({})), {})",
                    self.at("root"),
                    self.at("intercomm")
                )
            }
            ("int", _) if parameter.root_only && parameter.length.is_none() => {
                format!("Guarded({})", self.guard(parameter))
            }
            _ if direction == Direction::In && parameter.length.is_none() => format!("Value({number})"),
            _ => format!("Array({number}, {access}, {})", length()),
        }
    }

    fn rule(&self, parameter: &Parameter) -> String {
        match (parameter.length, parameter.name) {
            (None, _) => "One".into(),
            (Some(Length::Parameter(length)), _) => format!("Given({})", self.at(length)),
            (_, "coords" | "remain_dims") => "Comm(Extent::Dimensions)".into(),
            (_, "edges") => format!("Last({})", self.at("index")),
            (_, "destinations" | "weights") => format!("Sum({})", self.at("degrees")),
            (_, "sourceweights") => {
                format!("Given({})", self.find(&["indegree", "maxindegree"]).expect("a degree"))
            }
            (_, "destweights") => {
                format!("Given({})", self.find(&["outdegree", "maxoutdegree"]).expect("a degree"))
            }
            _ => self.blocks(parameter.name),
        }
    }

    /// How many blocks there are on the side of a collective that the parameter `name` belongs to.
    fn blocks(&self, name: &str) -> String {
        let extent = match self.procedure.chapter {
            "topologies" if is_sending(name) => "Destinations",
            "topologies" => "Sources",
            _ if self.is_kind_of("reduce_scatter") => "Members",
            _ => "Peers",
        };
        format!("Comm(Extent::{extent})")
    }

    fn guard(&self, parameter: &Parameter) -> String {
        if parameter.root_only {
            format!("Root({})", self.at("root"))
        } else if parameter.length == Some(Length::Implied)
            && self.is_kind_of("alltoall")
            && is_sending(parameter.name)
        {
            format!("NotInPlace({})", self.at("sendbuf"))
        } else {
            "Always".into()
        }
    }

    fn usage(&self, at: usize) -> String {
        let (buffer, later) = (self.parameters[at], &self.parameters[at + 1..]);
        match (self.procedure.chapter, later) {
            ("collectives", _) if self.is_kind_of("scatterv") && buffer.name == "recvbuf" => {
                let root = self.at("root");
                typed(at, &format!("({root}, {ROOT}), ({root}, {PROC_NULL})"), true)
            }
            ("collectives" | "topologies", _) => self.usage_in_collective(buffer),
            ("partitioned", _) => format!(
                "Usage::Blocks {{ datatype: {}, reach: Reach::Even {{ count: {}, blocks: Length(Given({}), Always) }} }}",
                self.at("datatype"),
                self.at("count"),
                self.at("partitions")
            ),
            (_, [count, datatype, ..]) if count.kind.name == "count" && datatype.kind.name == "datatype" => {
                let is_room = self.procedure.chapter == "p2p" && buffer.direction == Direction::Out;
                typed(at, &self.unless(buffer), is_room)
            }
            ("rma", _) if self.find(&["datatype"]).is_some() => {
                let datatype = self.at("datatype");
                format!("Usage::Single {{ datatype: {datatype}, unless: &[{}] }}", self.unless(buffer))
            }
            (_, [size, ..]) if size.name.ends_with("size") => "Usage::Memory".into(),
            _ => "Usage::Address".into(),
        }
    }

    /// The arguments, each with a value, with which the call does not use `buffer`.
    fn unless(&self, buffer: &Parameter) -> String {
        let peers: &[_] = match buffer.name {
            "recvbuf" => &["source"],
            // With one buffer for both directions, neither rank decides.
            _ if self.procedure.name.ends_with("_replace") => &[],
            _ => &["dest", "source", "target_rank"],
        };
        let op = self.find(&["op"]).filter(|_| buffer.name == "origin_addr");
        let unless = [(self.find(peers), PROC_NULL), (op, NO_OP)];
        list(unless.into_iter().filter_map(|(at, value)| Some(format!("({}, {value})", at?))))
    }

    fn usage_in_collective(&self, buffer: &Parameter) -> String {
        let side = if buffer.name == "sendbuf" { "send" } else { "recv" };
        let own = |suffix: &str| self.find(&[&format!("{side}{suffix}")]);
        let displacements = self.find(&[&format!("{}displs", &side[..1]), "displs"]);
        let reach =
            match (own("counts").zip(displacements), own("count").or(self.find(&["count", "recvcount"]))) {
                (Some((counts, displacements)), _) if own("type").is_some() => {
                    format!("Reach::Varying {{ counts: {counts}, displacements: {displacements} }}")
                }
                (None, Some(count)) => {
                    let is_cut = self.is_kind_of("alltoall")
                        || self.is_kind_of(if side == "send" { "scatter" } else { "gather" });
                    let rule = if is_cut { self.blocks(buffer.name) } else { "One".into() };
                    format!(
                        "Reach::Even {{ count: {count}, blocks: Length({rule}, {}) }}",
                        self.guard(buffer)
                    )
                }
                _ => "Reach::Unknown".into(),
            };
        let datatype = own("type").or(own("types")).unwrap_or_else(|| self.at("datatype"));
        format!("Usage::Blocks {{ datatype: {datatype}, reach: {reach} }}")
    }

    fn is_kind_of(&self, collective: &str) -> bool {
        self.procedure.name.to_lowercase().contains(collective)
    }

    /// The position of the first of `names` that it has.
    fn find(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.parameters.iter().position(|parameter| parameter.name == *name))
    }

    fn at(&self, name: &str) -> usize {
        self.find(&[name]).unwrap_or_else(|| panic!("MPI_{} has no parameter `{name}`", self.procedure.name))
    }
}

/// The usage of the buffer at `at`, which its count and its datatype follow.
fn typed(at: usize, unless: &str, is_room: bool) -> String {
    format!(
        "Usage::Typed {{ count: {}, datatype: {}, unless: &[{unless}], is_room: {is_room} }}",
        at + 1,
        at + 2
    )
}

/// `sendbuf`, `sendcounts`, `sendtypes` and `sdispls`, as against their counterparts.
fn is_sending(name: &str) -> bool {
    name.starts_with('s')
}

/// Whether it is an integer that C writes after the call has returned, so that C cannot be given a copy.
fn is_set_later(parameter: &Parameter) -> bool {
    parameter.asynchronous && parameter.kind.name == "int"
}
