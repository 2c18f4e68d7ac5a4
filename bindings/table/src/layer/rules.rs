//! Chooses how each argument of a procedure is translated.

use std::fmt;

use super::groups;
use crate::{Direction, Form, Length, Parameter, Procedure, Shape, Table};

/// One form of a procedure.
pub struct Call<'a> {
    pub table: &'a Table,
    pub procedure: &'a Procedure,
    pub form: Form,
}

/// The engine's `Rule`, with its fields as source.
pub enum Rule {
    Same,
    Value(&'static str),
    Values(&'static str, &'static str, String),
    Statuses(&'static str, String),
    Other(String),
}

impl<'a> Call<'a> {
    /// Every form of every procedure of C.
    pub fn all(table: &'a Table) -> impl Iterator<Item = Self> {
        table
            .c_procedures()
            .flat_map(move |procedure| procedure.forms().map(move |form| Self { table, procedure, form }))
    }

    pub fn name(&self) -> String {
        self.procedure.c_name(self.form)
    }

    /// The rule for each word that the caller passes.
    pub fn rules(&self) -> Vec<Rule> {
        self.parameters().map(|parameter| self.rule(parameter)).collect()
    }

    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.procedure.parameters_of(self.form)
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.parameters().position(|parameter| parameter.name == name)
    }

    fn rule(&self, parameter: &Parameter) -> Rule {
        let access = match parameter.direction {
            Direction::In | Direction::Ref => "Read",
            Direction::Out => "Write",
            Direction::InOut => "Update",
        };
        let by_value = parameter.direction == Direction::In && parameter.length.is_none();
        let (kind, procedure) = (parameter.kind.name, self.procedure.name);
        match (kind, parameter.name) {
            // Its length is not among the arguments, so `special::spawn` translates it.
            (_, "array_of_errcodes") => Rule::Same,
            // The address of `MPI_IN_PLACE` is the ABI's own value for it.
            (_, "location") => Rule::Same,
            ("buffer" | "memory", _) => Rule::Value("buffer"),
            ("weight", _) => Rule::Value("weight"),
            ("pvar", _) if !by_value => Rule::Same,
            ("offset", "disp") if by_value => Rule::Value("displacement"),
            ("info", _) if access == "Write" && self.procedure.chapter != "info" => {
                Rule::Other("Hints".into())
            }
            ("string", _) => {
                let Some(Length::Constant(room)) = parameter.length else { return Rule::Same };
                let at =
                    groups::rooms(self.table).position(|name| name == room).expect("it is a size of strings");
                let (standard, len) = (self.table.number(room), self.find("resultlen"));
                Rule::Other(format!("Text {{ room: {at}, standard: {standard}, len: {len:?} }}"))
            }
            _ if kind.ends_with("status") => Rule::Statuses(access, self.length(parameter, procedure)),
            _ if groups::all().all(|group| group != kind) => Rule::Same,
            _ if by_value => Rule::Value(kind),
            _ => Rule::Values(kind, access, self.length(parameter, procedure)),
        }
    }

    fn length(&self, array: &Parameter, procedure: &str) -> String {
        let at = |name| self.find(name).unwrap_or_else(|| panic!("MPI_{procedure} has no parameter {name}"));
        let neighbors = procedure.to_lowercase().contains("neighbor");
        match (array.length, array.name) {
            (None, _) => "One".into(),
            (Some(Length::Parameter(count)), _) if array.root_only => {
                format!("AtRoot {{ count: {}, root: {}, comm: {} }}", at(count), at("root"), at("comm"))
            }
            (Some(Length::Parameter(count)), _) => {
                let widens =
                    |it: &Parameter| it.name == count && matches!(it.kind.shape, Shape::Widening(..));
                let large = self.form == Form::Large && self.parameters().any(widens);
                format!("{}({})", if large { "Count" } else { "Int" }, at(count))
            }
            (_, "sendtypes") if neighbors => format!("Destinations({})", at("comm")),
            (_, "recvtypes") if neighbors => format!("Sources({})", at("comm")),
            (_, "sendtypes") => format!("Peers {{ buffer: {}, comm: {} }}", at("sendbuf"), at("comm")),
            (_, "recvtypes") => format!("Peers {{ buffer: {}, comm: {} }}", at("recvbuf"), at("comm")),
            (_, "array_of_datatypes") => format!("IntAt({})", at("num_elements")),
            _ => panic!("the length of {} in MPI_{procedure} is not known", array.name),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Same => f.write_str("Same"),
            Self::Value(group) => write!(f, "Value({})", groups::path(group)),
            Self::Values(group, access, length) => {
                write!(f, "Values({}, {access}, {length})", groups::path(group))
            }
            Self::Statuses(access, length) => write!(f, "Statuses({access}, {length})"),
            Self::Other(source) => f.write_str(source),
        }
    }
}
