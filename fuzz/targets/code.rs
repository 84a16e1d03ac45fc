#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| layoutlint_fuzz::code(data));
