//! Reading and writing control variables.

use std::rc::Rc;

use ferry_mca::Domain;

use super::{ControlInfo, Scope, Tool, at};
use crate::constants;
use crate::datatype::Datatype;
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::{Handle, Object};

/// What a handle to a control variable names: the variable's index.
pub struct Control(i32);

/// A control variable's value.
pub enum Setting {
    /// Of an `MPI_INT`.
    Narrow(i32),
    /// Of an `MPI_COUNT` or an `MPI_UNSIGNED_LONG_LONG`.
    Wide(i64),
    /// Of `MPI_CHAR`s.
    Text(String),
}

impl Object for Control {
    const KIND: u32 = 12;
    const NULL: usize = constants::T_CVAR_HANDLE_NULL;
    const CLASS: ErrorClass = ErrorClass::ToolInvalidHandle;
    const NOUN: &'static str = "control variable's handle";
}

impl Tool {
    /// `MPI_T_cvar_handle_alloc`.
    pub fn add_control(&self, index: i32) -> Result<Handle<Control>> {
        at(&self.listing()?.controls, index)?;
        self.controls.insert(Rc::new(Control(index)))
    }

    /// `MPI_T_cvar_handle_free`.
    pub fn free_control(&self, handle: Handle<Control>) -> Result<()> {
        self.control(handle)?;
        self.controls.remove(handle).map(drop)
    }

    /// The variable that `handle` names.
    pub fn control(&self, handle: Handle<Control>) -> Result<&ControlInfo> {
        at(&self.listing()?.controls, self.controls.get(handle)?.0)
    }

    /// `MPI_T_cvar_read`.
    pub fn read_control(&self, handle: Handle<Control>) -> Result<Setting> {
        let ControlInfo { declared, datatype, .. } = self.control(handle)?;
        let value = match self.written.borrow().iter().find(|(name, _)| *name == declared.name) {
            Some((_, text)) => declared.parse(text),
            None => self
                .listing()?
                .catalog
                .value_of(declared)
                .map(|it| (it.text, it.number))
                .map_err(|it| it.to_string()),
        };
        let (text, number) = value.map_err(|why| Error::new(ErrorClass::ToolInvalid, why))?;
        Ok(match *datatype {
            it if it == Datatype::CHAR => Setting::Text(text),
            it if it == Datatype::INT => Setting::Narrow(number as i32),
            _ => Setting::Wide(number),
        })
    }

    /// `MPI_T_cvar_write`. Components read their parameters once, when MPI starts.
    pub fn write_control(&self, handle: Handle<Control>, setting: Setting) -> Result<()> {
        let ControlInfo { declared, count, scope, .. } = self.control(handle)?;
        if *scope == Scope::ReadOnly {
            bail!(ToolSetNever, "{} has been read already", declared.name);
        } else if self.engine.is_running() {
            bail!(ToolSetNotNow, "{} can be set only before MPI starts", declared.name);
        }
        let text = match (setting, declared.domain()) {
            (Setting::Narrow(index), Domain::Choice(words)) => {
                words.get(index as usize).map(|&word| word.into())
            }
            (Setting::Narrow(number), _) => Some(number.to_string()),
            (Setting::Wide(number), _) => Some(number.to_string()),
            (Setting::Text(text), _) => (text.len() < *count).then(|| text.trim().into()),
        };
        let Some(text) = text.filter(|text| declared.parse(text).is_ok()) else {
            bail!(ToolInvalid, "the value does not suit {}, which takes: {}", declared.name, declared.kind());
        };
        let written = &mut *self.written.borrow_mut();
        written.retain(|(name, _)| *name != declared.name);
        written.push((declared.name.clone(), text));
        Ok(())
    }
}
