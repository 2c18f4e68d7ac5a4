//! The derive macro of `ferry-mpi`.

#![forbid(unsafe_code)]

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, parse_macro_input, parse_quote};

/// Lets a struct be sent and received, if it is `Copy` and each of its fields is an `Element`.
#[proc_macro_derive(Element)]
pub fn element(input: TokenStream) -> TokenStream {
    let DeriveInput { ident, mut generics, data, .. } = parse_macro_input!(input);
    let Data::Struct(structure) = data else {
        let cause = "only a struct can be an Element: a message could hold bytes that are no valid variant";
        return Error::new(ident.span(), cause).into_compile_error().into();
    };
    let members = structure.fields.members();
    let types: Vec<_> = structure.fields.iter().map(|field| &field.ty).collect();
    for field_type in &types {
        generics.make_where_clause().predicates.push(parse_quote!(#field_type: ::ferry_mpi::Element));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    quote! {
        // SAFETY: any bytes are valid for each field, and the datatype is the fields at their offsets.
        unsafe impl #parameters ::ferry_mpi::Element for #ident #arguments #bounds {
            type Scalar = Self;
            const PACKED: usize = 0 #(+ <#types as ::ferry_mpi::Element>::PACKED)*;

            fn datatype() -> ::ferry_mpi::Result<::ferry_mpi::derived::Datatype> {
                // SAFETY: as above.
                unsafe {
                    ::ferry_mpi::derived::structure::<Self>(&[#(
                        ::ferry_mpi::derived::Field::of::<#types>(::core::mem::offset_of!(Self, #members))
                    ),*])
                }
            }
        }
    }
    .into()
}
