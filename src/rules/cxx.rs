//! C++ symbols: their readable names, and the two ABIs of libstdc++'s `std::string`.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

use crate::elf::Symbols;

/// Longer names would fill a screen.
const LONGEST_SHOWN: usize = 200;
/// Marks a function whose result alone has a type of the C++11 ABI.
const ABI_TAG: &str = "B5cxx11";
/// `std::string` as it is mangled in the C++11 ABI, and in the old one.
const STRING: &str = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
const OLD_STRING: &str = "Ss";
const STRING_IN_FULL: &str =
    "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
/// How the mangled names of the methods of `std::string` start.
const STRING_METHODS: &[&str] = &[
    "_ZNSt7__cxx1112basic_string",
    "_ZNKSt7__cxx1112basic_string",
];
const OLD_STRING_METHODS: &[&str] = &["_ZNSs", "_ZNKSs"];
/// Each position in a name is tried for the tag, so the work grows with the square of its length.
const LONGEST_COMPARED: usize = 1024;

/// A buffer that ends the demangling when it is full: a short symbol can stand for gigabytes.
struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_SHOWN * 16 {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

/// As a programmer writes it, without its parameters if it is too long. Any other symbol stays as it is.
pub fn readable(symbol: &str) -> String {
    let options = DemangleOptions::new();
    demangle(symbol, options)
        .or_else(|| demangle(symbol, options.no_params()))
        .unwrap_or_else(|| symbol.to_owned())
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    if !symbol.starts_with("_Z") {
        return None;
    }
    let mut buffer = BoundedText(String::new());
    Symbol::new(symbol)
        .ok()?
        .structured_demangle(&mut buffer, &options)
        .ok()?;
    let text = buffer.0.replace(STRING_IN_FULL, "std::__cxx11::string");
    (text.len() <= LONGEST_SHOWN).then_some(text)
}

/// Whether the symbol's signature shows the C++11 ABI.
pub fn is_cxx11(symbol: &str) -> bool {
    symbol.contains(ABI_TAG) || symbol.contains("St7__cxx11")
}

fn calls_any(symbols: &Symbols, methods: &[&str]) -> bool {
    symbols
        .imports()
        .any(|import| methods.iter().any(|start| import.name.starts_with(start)))
}

fn calls_only(symbols: &Symbols, methods: &[&str], other_methods: &[&str]) -> bool {
    calls_any(symbols, methods) && !calls_any(symbols, other_methods)
}

/// Whether `provider` lacks the symbol because it is built with the other `std::string`.
///
/// The symbol is rewritten for the other ABI and looked up. That is exact unless later parts of the name refer back to
/// earlier ones, so it also counts if the provider calls only the other ABI's string.
pub fn differs_by_string_abi(symbol: &str, provider: &Symbols) -> bool {
    if !symbol.starts_with("_Z") || symbol.len() > LONGEST_COMPARED {
        return false;
    }
    if is_cxx11(symbol) {
        return provider.exports(&symbol.replace(ABI_TAG, "").replace(STRING, OLD_STRING))
            || calls_only(provider, OLD_STRING_METHODS, STRING_METHODS);
    }
    for (at, _) in symbol.char_indices() {
        if provider.exports(&[&symbol[..at], ABI_TAG, &symbol[at..]].concat()) {
            return true;
        }
    }
    if !symbol.contains(OLD_STRING) || !readable(symbol).contains("std::string") {
        return false;
    }
    provider.exports(&symbol.replace(OLD_STRING, STRING))
        || calls_only(provider, STRING_METHODS, OLD_STRING_METHODS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cxx_symbols_are_demangled() {
        assert_eq!(
            readable("_ZN3c104warnERKSs"),
            "c10::warn(std::string const&)"
        );
        assert_eq!(
            readable(&format!("_ZN3c104warnERK{STRING}")),
            "c10::warn(std::__cxx11::string const&)"
        );
        assert_eq!(["f", "db_open", "_Z"].map(readable), ["f", "db_open", "_Z"]);
    }
}
