use proc_macro::TokenStream;

#[proc_macro]
pub fn nothing(input: TokenStream) -> TokenStream {
    input
}
