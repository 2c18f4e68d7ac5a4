//! What gfortran put into another library's object code for its modules, and so programs import: the tables of
//! its derived types, their comparisons, its constants, and the forms of `MPI_Sizeof`.

use super::HANDLES;
use super::constants::numbered_handles;
use super::entries::export;
use crate::{Abi, Table, list};

/// The ends of the names of `MPI_Sizeof`, with the size that each gives, in both libraries' `mpi_f08`.
#[rustfmt::skip]
const SIZES: &[(&str, i32)] = &[
    ("character", 1), ("logical", 4), ("int8", 1), ("int16", 2), ("int32", 4), ("int64", 8), ("real32", 4),
    ("real64", 8), ("real128", 16), ("complex32", 8), ("complex64", 16), ("complex128", 32),
];

/// The same in MPICH's `mpi`, before version 4.1 and since.
#[rustfmt::skip]
const MPICH_SIZES: &[(&str, i32)] = &[
    ("ch", 1), ("l", 4), ("i", 4), ("r", 4), ("d", 8), ("cx", 8), ("dcx", 16), ("i1", 1), ("i2", 2), ("i8", 8),
    ("ch1", 1), ("l4", 4), ("i4", 4), ("r4", 4), ("r8", 8), ("cx8", 8), ("cx16", 16),
];

/// The source of the symbols of one module.
struct Symbols<'a> {
    table: &'a Table,
    source: String,
    module: &'static str,
}

pub(super) fn module_symbols(table: &Table) -> String {
    let mut symbols = Symbols { table, source: String::new(), module: "" };
    symbols.of("mpi_f08_callbacks").callbacks();
    if table.abi == Abi::Ompi {
        symbols.open_mpi()
    } else {
        symbols.mpich()
    }
    symbols.source
}

impl Symbols<'_> {
    fn open_mpi(&mut self) {
        // Version 5.0 moved the types from the first to the second.
        for module in ["mpi_f08_types", "mpi_types"] {
            self.of(module).types();
            self.comparisons(&|handle| [format!("ompi_{handle}_op_eq"), format!("ompi_{handle}_op_ne")]);
        }
        self.of("mpi_f08_types").constants(&|name| format!("__mpi_f08_types_MOD_{name}"));
        // Up to version 4.0 they were variables.
        self.constants(&|name| format!("ompi_f08_{}", name.trim_end_matches("_t")));
        self.pointer_types();
        for start in ["mpi", "pmpi"] {
            for &(kind, size) in SIZES {
                let ranks = (1..=15).map(|rank| format!("r{rank}")).chain(["scalar".into()]);
                ranks.for_each(|rank| self.sizeof(&format!("{start}_sizeof_{kind}_{rank}_"), size));
            }
            self.source += &export(&format!("{start}_f_sync_reg_f08_"), "", "()", "");
        }
    }

    fn mpich(&mut self) {
        self.of("mpi_constants").types();
        self.comparisons(&|handle| [format!("{handle}eq"), format!("{handle}neq")]);
        self.of("mpi_f08_types").types();
        for (left, right) in [("", ""), ("_f08", "_f"), ("_f", "_f08")] {
            self.comparisons(&|handle| ["eq", "neq"].map(|is| format!("mpi_{handle}{left}_{is}{right}")));
        }
        for &(kind, size) in SIZES {
            let mark = if kind.ends_with(char::is_numeric) { "x" } else { "" };
            self.sizeof(&self.symbol(&format!("mpi_sizeof_{mark}{kind}")), size);
        }
        // Every kind of status has one layout.
        for start in ["mpi", "pmpi"] {
            for name in ["f2f08", "f082f", "c2f08", "f082c"] {
                self.function(&format!("{start}_status_{name}"), 3, "pmpi_status_f2f08_f08_(a0, a1, a2)");
            }
        }
        self.constants(&|name| format!("__mpi_f08_compile_constants_MOD_{name}"));
        self.of("mpi_c_interface_types").pointer_types();
        for &(kind, size) in MPICH_SIZES {
            ["", "v"]
                .iter()
                .for_each(|end| self.sizeof(&format!("__mpi_sizeofs_MOD_mpi_sizeof_{kind}{end}"), size));
        }
        for start in ["mpi", "pmpir"] {
            self.source += &export(&format!("{start}_f_sync_reg_f08ts_"), "", "()", "");
        }
    }

    fn of(&mut self, module: &'static str) -> &mut Self {
        self.module = module;
        self
    }

    fn symbol(&self, name: &str) -> String {
        format!("__{}_MOD_{name}", self.module)
    }

    fn function(&mut self, name: &str, arity: usize, body: &str) {
        let parameters = list((0..arity).map(|at| format!("a{at}: Word")));
        self.source += &export(&self.symbol(name), &parameters, "()", body);
    }

    fn callbacks(&mut self) {
        for constant in Table::load().constants.iter().filter(|constant| constant.group == "callback") {
            let name = constant.full_name().to_lowercase();
            let arity = if name.contains("delete") { 5 } else { 7 };
            self.function(&name, arity, &format!("{name}_({})", list((0..arity).map(|at| format!("a{at}")))));
        }
    }

    fn types(&mut self) {
        let status = 4 * self.table.number("F_STATUS_SIZE");
        for (name, size) in HANDLES.iter().map(|&handle| (handle, 4)).chain([("Status", status)]) {
            self.derived_type(&format!("{}_Mpi_{}", self.module, name.to_lowercase()), size);
        }
    }

    fn pointer_types(&mut self) {
        ["ptr", "funptr"].iter().for_each(|name| self.derived_type(&format!("__iso_c_binding_C_{name}"), 8));
    }

    /// What lets a value of the type be kept in a polymorphic variable. `select type` compares the hash.
    fn derived_type(&mut self, name: &str, size: i64) {
        let step = |hash: u32, byte: u8| hash.wrapping_mul(65_599).wrapping_add(byte.into());
        let hash = name.bytes().fold(0, step) % 100_000_000;
        let [copy, default, table] =
            ["copy", "def_init", "vtab"].map(|part| self.symbol(&format!("__{part}_{name}")));
        self.function(&format!("__copy_{name}"), 2, &format!("a0.copy_to(a1, {size})"));
        self.source += &format!(
            "#[unsafe(no_mangle)] static mut {default}: [i32; {}] = [0; _];\n\
             #[unsafe(no_mangle)] static mut {table}: TypeTable = TypeTable::new({hash}, {size}, (&raw const {default}).cast(), {copy});\n",
            size / 4
        );
    }

    /// `names` gives those of `==` and `/=` for a kind of handle.
    fn comparisons(&mut self, names: &dyn Fn(&str) -> [String; 2]) {
        for handle in HANDLES {
            for (name, wanted) in names(&handle.to_lowercase()).iter().zip([true, false]) {
                let body = format!("i32::from(are_equal(a, b) == {wanted})");
                self.source += &export(&self.symbol(name), "a: Word, b: Word", "i32", &body);
            }
        }
    }

    fn constants(&mut self, symbol: &dyn Fn(&str) -> String) {
        for (constant, value) in numbered_handles(self.table) {
            let symbol = symbol(&constant.full_name().to_lowercase());
            self.source += &format!("#[unsafe(no_mangle)] static {symbol}: i32 = {value};\n");
        }
    }

    fn sizeof(&mut self, symbol: &str, size: i32) {
        self.source += &export(
            symbol,
            "_: Word, size: Word, ierror: Word",
            "()",
            &format!("give_size({size}, size, ierror)"),
        );
    }
}
