//! C++ symbols: their readable names, and the two ABIs of libstdc++'s `std::string`.

use crate::elf::Symbols;

/// Longer names would fill a screen.
const LONGEST_SHOWN: usize = 200;
/// The tag of a function whose result alone has a type of the C++11 ABI.
const TAG: &str = "B5cxx11";
const STRING: &str = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
const OLD_STRING: &str = "Ss";
/// Each position in a name is tried for the tag, so the work grows with the square of its length.
const LONGEST_RESPELT: usize = 1024;

/// A buffer that ends the demangling when it is full: a short symbol can stand for gigabytes.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_SHOWN * 16 {
            Err(std::fmt::Error)
        } else {
            Ok(())
        }
    }
}

/// As a programmer writes it; any other symbol stays as it is.
pub fn readable(symbol: &str) -> String {
    let demangled = |options: cpp_demangle::DemangleOptions| {
        let mut text = Bounded(String::new());
        let parsed = cpp_demangle::Symbol::new(symbol)
            .ok()
            .filter(|_| symbol.starts_with("_Z"))?;
        parsed.structured_demangle(&mut text, &options).ok()?;
        let spelt_out =
            "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
        Some(text.0.replace(spelt_out, "std::__cxx11::string"))
            .filter(|text| text.len() <= LONGEST_SHOWN)
    };
    let options = cpp_demangle::DemangleOptions::new();
    demangled(options)
        .or_else(|| demangled(options.no_params()))
        .unwrap_or_else(|| symbol.to_owned())
}

/// Whether the symbol's signature shows the C++11 ABI.
pub fn is_cxx11(symbol: &str) -> bool {
    symbol.contains(TAG) || symbol.contains("St7__cxx11")
}

/// Whether a file calls the `std::string` of the C++11 ABI, if it calls that of only one.
fn uses_cxx11(symbols: &Symbols) -> Option<bool> {
    let calls = |starts: [&str; 2]| {
        symbols
            .imports()
            .any(|import| starts.iter().any(|start| import.name.starts_with(start)))
    };
    let (new, old) = (
        calls([
            "_ZNSt7__cxx1112basic_string",
            "_ZNKSt7__cxx1112basic_string",
        ]),
        calls(["_ZNSs", "_ZNKSs"]),
    );
    (new != old).then_some(new)
}

/// Whether `provider` lacks the symbol because it is built with the other `std::string`.
pub fn differs_by_string_abi(symbol: &str, provider: &Symbols) -> bool {
    if !symbol.starts_with("_Z") || symbol.len() > LONGEST_RESPELT {
        return false;
    }
    // The other spelling is exact unless later parts of the name refer back to earlier ones. Then the calls decide.
    if is_cxx11(symbol) {
        return provider.exports(&symbol.replace(TAG, "").replace(STRING, OLD_STRING))
            || uses_cxx11(provider) == Some(false);
    }
    let mut tagged = symbol
        .char_indices()
        .map(|(at, _)| [&symbol[..at], TAG, &symbol[at..]].concat());
    let has_string = symbol.contains(OLD_STRING) && readable(symbol).contains("std::string");
    tagged.any(|other| provider.exports(&other))
        || (has_string
            && (provider.exports(&symbol.replace(OLD_STRING, STRING))
                || uses_cxx11(provider) == Some(true)))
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
