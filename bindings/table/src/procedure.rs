//! The lines of `procedures/*.txt`.

use crate::Kind;

/// A procedure, or the type of a callback. In the table:
///
/// ```text
/// Name(parameter, ...) [-> kind] [mark ...]
/// ```
pub struct Procedure {
    /// `MPI_`, which the table leaves out, or an extension's `MPIX_`.
    pub prefix: &'static str,
    /// The rest of the name.
    pub name: &'static str,
    /// The name of the file that it stands in.
    pub chapter: &'static str,
    /// The parameters in C. Fortran adds `ierror`.
    pub parameters: Vec<Parameter>,
    /// What it returns, if that is not an error code.
    pub returns: Option<Kind>,
    marks: Vec<Mark>,
}

/// A parameter. In the table, where the name may be left out if it is the kind's:
///
/// ```text
/// [out | inout | ref] [async] [root] [large] kind name[length]
/// ```
pub struct Parameter {
    /// The standard's name, which Fortran callers may use as a keyword.
    pub name: &'static str,
    /// What it means.
    pub kind: Kind,
    /// Who writes it.
    pub direction: Direction,
    /// The length of an array, or the room in an output string.
    pub length: Option<Length>,
    /// `async`: MPI may use it after the call returns.
    pub asynchronous: bool,
    /// `root`: only the root's value means anything.
    pub root_only: bool,
    /// `large`: only the large-count form has it.
    pub large_only: bool,
}

/// Who writes a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The caller.
    In,
    /// `ref`: the caller, but C passes a pointer all the same.
    Ref,
    /// `out`: MPI.
    Out,
    /// `inout`: both.
    InOut,
}

/// How long an array is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// `[count]`: the value of another parameter.
    Parameter(&'static str),
    /// `[MAX_PORT_NAME]`: a constant.
    Constant(&'static str),
    /// `[*]`: it follows from some object, such as the communicator.
    Implied,
}

/// The two forms that a procedure with counts comes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `MPI_Send`.
    Plain,
    /// `MPI_Send_c`.
    Large,
}

/// A word after a procedure's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// `callback`: the type of a user's function, not a procedure.
    Callback,
    /// `variadic`: C allows further arguments.
    Variadic,
    /// `c-only`.
    COnly,
    /// `fortran-only`.
    FortranOnly,
    /// `no-f08`: not in the `mpi_f08` module.
    NoF08,
    /// `no-mpif`: not in `mpif.h`.
    NoMpif,
    /// `cast`: turns a handle into its number or back, and needs no glue.
    Cast,
    /// `hot`: worth a copy of the code that enters the runtime.
    Hot,
}

impl Procedure {
    pub(crate) fn parse(chapter: &'static str, line: &'static str) -> Result<Self, String> {
        let (name, rest) = line.split_once('(').ok_or("no `(`")?;
        let (parameters, rest) = rest.split_once(')').ok_or("no `)`")?;
        let parameters: Vec<_> =
            parameters.split_terminator(',').map(Parameter::parse).collect::<Result<_, _>>()?;
        for parameter in &parameters {
            if let Some(Length::Parameter(length)) = parameter.length
                && !parameters.iter().any(|other| other.name == length)
            {
                return Err(format!("`{length}` is not a parameter"));
            }
        }
        let mut words = rest.split_whitespace().peekable();
        let returns = words.next_if_eq(&"->").and_then(|_| words.next()).map(Kind::parse).transpose()?;
        let (prefix, name) = crate::split_name(name);
        Ok(Self {
            prefix,
            name,
            chapter,
            parameters,
            returns,
            marks: words.map(Mark::parse).collect::<Result<_, _>>()?,
        })
    }

    /// Whether it has this mark.
    pub fn is(&self, mark: Mark) -> bool {
        self.marks.contains(&mark)
    }

    /// The plain form, and the large-count one if there is one.
    pub fn forms(&self) -> impl Iterator<Item = Form> + use<> {
        let widens = self.parameters.iter().any(|parameter| parameter.kind.widens());
        [Form::Plain].into_iter().chain(widens.then_some(Form::Large))
    }

    /// The parameters that `form` has.
    pub fn parameters_of(&self, form: Form) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(move |parameter| form == Form::Large || !parameter.large_only)
    }

    /// The full name in C.
    pub fn c_name(&self, form: Form) -> String {
        format!("{}{}{}", self.prefix, self.name, if form == Form::Large { "_c" } else { "" })
    }
}

impl Parameter {
    fn parse(text: &'static str) -> Result<Self, String> {
        let (text, length) = match text.split_once('[') {
            Some((text, length)) => {
                (text, Some(Length::parse(length.trim().strip_suffix(']').ok_or("no `]`")?)))
            }
            None => (text, None),
        };
        let mut words = text.split_whitespace().peekable();
        let mut take = |word: &str| words.next_if(|next| *next == word).is_some();
        let directions = [("out", Direction::Out), ("inout", Direction::InOut), ("ref", Direction::Ref)];
        let direction =
            directions.into_iter().find(|(word, _)| take(word)).map_or(Direction::In, |found| found.1);
        let [asynchronous, root_only, large_only] = ["async", "root", "large"].map(take);
        let kind = Kind::parse(words.next().ok_or("a parameter has no kind")?)?;
        let name = words.next().unwrap_or(kind.name);
        match words.next() {
            Some(extra) => Err(format!("`{extra}` follows a parameter's name")),
            None => Ok(Self { name, kind, direction, length, asynchronous, root_only, large_only }),
        }
    }
}

impl Length {
    fn parse(text: &'static str) -> Self {
        match text {
            "*" => Self::Implied,
            _ if text.starts_with(char::is_uppercase) => Self::Constant(text),
            _ => Self::Parameter(text),
        }
    }
}

impl Mark {
    fn parse(word: &str) -> Result<Self, String> {
        Ok(match word {
            "callback" => Self::Callback,
            "variadic" => Self::Variadic,
            "c-only" => Self::COnly,
            "fortran-only" => Self::FortranOnly,
            "no-f08" => Self::NoF08,
            "no-mpif" => Self::NoMpif,
            "cast" => Self::Cast,
            "hot" => Self::Hot,
            _ => return Err(format!("`{word}` is not a mark")),
        })
    }
}
