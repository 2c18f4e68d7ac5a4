//! Chooses how each argument of a procedure is translated.

use ferry_table::{Direction, Form, Length, Parameter, Procedure, Shape};

use crate::groups::Groups;

/// One form of a procedure.
pub struct Call<'a> {
    pub procedure: &'a Procedure,
    pub form: Form,
}

impl Call<'_> {
    /// The expression for the `Rule` of each word that the caller passes.
    pub fn rules(&self, groups: &Groups) -> Vec<String> {
        self.parameters().map(|parameter| self.rule(parameter, groups)).collect()
    }

    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.procedure.parameters_of(self.form)
    }

    fn position(&self, name: &str) -> usize {
        let position = self.parameters().position(|parameter| parameter.name == name);
        position.unwrap_or_else(|| panic!("MPI_{} has no parameter {name}", self.procedure.name))
    }

    fn rule(&self, parameter: &Parameter, groups: &Groups) -> String {
        let access = match parameter.direction {
            Direction::In | Direction::Ref => "Read",
            Direction::Out => "Write",
            Direction::InOut => "Update",
        };
        let by_value = parameter.direction == Direction::In && parameter.length.is_none();
        let kind = parameter.kind.name;
        match groups.find(kind) {
            // Its length is not among the arguments, so `special::spawn` translates it.
            _ if parameter.name == "array_of_errcodes" => "Same".into(),
            Some(group) if by_value => format!("Value({group})"),
            Some(group) => format!("Values({group}, {access}, {})", self.length(parameter)),
            None if kind.ends_with("status") => format!("Statuses({access}, {})", self.length(parameter)),
            // The address of `MPI_IN_PLACE` is MPICH's own value for it.
            None if self.procedure.name == "Get_address" => "Same".into(),
            None if ["buffer", "memory"].contains(&kind) => "Buffer".into(),
            None => "Same".into(),
        }
    }

    fn length(&self, array: &Parameter) -> String {
        let at = |name| self.position(name);
        let neighbors = self.procedure.name.to_lowercase().contains("neighbor");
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
            _ => panic!("the length of {} in MPI_{} is not known", array.name, self.procedure.name),
        }
    }
}
