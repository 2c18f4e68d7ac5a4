//! Finding the hand-written function behind each procedure.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::{fs, io};

use syn::punctuated::Punctuated;
use syn::{FnArg, GenericArgument, Item, ItemFn, LitStr, PathArguments, Token, Type, Visibility};

use crate::{Procedure, Table};

/// The functions that carry out procedures, in the modules of one folder.
///
/// A procedure's glue is the public function there that has its name in lower case, as `comm_rank` for
/// `MPI_Comm_rank`, or that names it in an attribute such as `#[doc(alias("MPI_Ibcast", "MPI_Bcast_init"))]`.
///
/// A function whose name has `_at_once` added is tried first. It takes no runtime, and either does all the work or
/// returns `Ok(false)` or an error, having done nothing.
pub struct Glue(HashMap<String, Rc<Function>>);

const AT_ONCE: &str = "_at_once";

/// What an entry point needs to know about its glue.
pub(super) struct Function {
    /// With its module.
    pub path: String,
    pub is_generic: bool,
    /// The type of each parameter, without its path or its arguments. A reference to a `T` or to an
    /// `Rc<T>` is `&T`.
    pub types: Vec<String>,
}

impl Glue {
    /// Reads the modules in `folder`.
    pub fn scan(folder: &Path, table: &Table) -> io::Result<Self> {
        let wanted: HashSet<_> =
            table.c_procedures().map(|procedure| procedure.name.to_lowercase()).collect();
        let mut found = HashMap::new();
        for entry in fs::read_dir(folder)? {
            let file = entry?.path();
            let Some(module) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".rs")) else {
                continue;
            };
            let fail = |why: String| io::Error::other(format!("{module}.rs: {why}"));
            let parsed =
                syn::parse_file(&fs::read_to_string(&file)?).map_err(|error| fail(error.to_string()))?;
            for item in parsed.items {
                let Item::Fn(item @ ItemFn { vis: Visibility::Public(_), .. }) = item else { continue };
                let is_wanted = |name: &String| wanted.contains(name.trim_end_matches(AT_ONCE));
                let own = Some(item.sig.ident.to_string()).filter(is_wanted);
                let function = Rc::new(Function::new(module, &item));
                for name in own.into_iter().chain(aliases(&item)) {
                    if !is_wanted(&name) {
                        return Err(fail(format!("`{name}` is not a procedure")));
                    } else if let Some(other) = found.insert(name.clone(), function.clone()) {
                        return Err(fail(format!("`{name}` has the glue `{}` already", other.path)));
                    }
                }
            }
        }
        Ok(Self(found))
    }

    pub(super) fn find(&self, procedure: &Procedure) -> Option<&Function> {
        self.0.get(&procedure.name.to_lowercase()).map(|function| &**function)
    }

    pub(super) fn find_at_once(&self, procedure: &Procedure) -> Option<&Function> {
        self.0.get(&(procedure.name.to_lowercase() + AT_ONCE)).map(|function| &**function)
    }
}

impl Function {
    fn new(module: &str, ItemFn { sig, .. }: &ItemFn) -> Self {
        let declared =
            |input: &FnArg| if let FnArg::Typed(typed) = input { name(&typed.ty) } else { String::new() };
        Self {
            path: format!("glue::{module}::{}", sig.ident),
            is_generic: sig.generics.type_params().next().is_some(),
            types: sig.inputs.iter().map(declared).collect(),
        }
    }
}

/// The procedures that its attributes name, as their own glue would be called.
fn aliases(item: &ItemFn) -> Vec<String> {
    let lists =
        item.attrs.iter().filter(|it| it.path().is_ident("doc")).filter_map(|it| it.parse_args().ok());
    let names = lists.filter(|list: &syn::MetaList| list.path.is_ident("alias")).flat_map(|list| {
        list.parse_args_with(Punctuated::<LitStr, Token![,]>::parse_terminated).unwrap_or_default()
    });
    names.map(|name| name.value().trim_start_matches("MPI_").to_lowercase()).collect()
}

fn name(declared: &Type) -> String {
    let last = match declared {
        Type::Reference(reference) => return format!("&{}", name(&reference.elem)),
        Type::Path(path) => path.path.segments.last().expect("a path has a segment"),
        _ => return String::new(),
    };
    if let PathArguments::AngleBracketed(inner) = &last.arguments
        && let Some(GenericArgument::Type(held)) = inner.args.first().filter(|_| last.ident == "Rc")
    {
        return name(held);
    }
    last.ident.to_string()
}
