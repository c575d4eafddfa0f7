#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    campanile::fuzzing::holiday_file(input);
});
