//! Initial values, as NVIDIA's ptxas 13.0 writes them.

use cuhip_ptx::Module;

use crate::PREAMBLE;

#[test]
fn any_initialiser_gives_the_bytes_that_ptxas_gives() {
    let cases: [(&str, &[u8]); 8] = [
        (".b32 a = 1.5", &[0, 0, 0xc0, 0x3f]),
        (".b64 a = 0f3fc00001", &[1, 0, 0xc0, 0x3f, 0, 0, 0, 0]),
        (".f64 a = 0f3fc00001", &[1, 0, 0xc0, 0x3f, 0, 0, 0, 0]),
        (".b16 a = 0f3fc01234", &[0x34, 0x12]),
        (".b16 a = 1.1", &[0x9a, 0x99]),
        (".u8 a = 300", &[0x2c]),
        (".u8 a[2][2] = {{1}, {3, 4}}", &[1, 3, 4]),
        (".u8 a[3][2] = {{}, {3}, {5}}", &[3, 5]),
    ];
    for (declaration, bytes) in cases {
        let module = Module::load("", format!("{PREAMBLE}.global {declaration};")).unwrap();
        assert_eq!(module.variables()[0].initial, bytes, "{declaration}");
    }
}

#[test]
fn a_word_takes_the_low_half_of_an_address() {
    let module = Module::load("", format!("{PREAMBLE}.global .u32 b<2>; .global .u32 a = generic(b1)+4;")).unwrap();
    let mut initial = [0; 4];
    module.variables()[2].relocations[0].apply(&mut initial, 0x7_0000_0100);
    assert_eq!((initial, module.variables()[2].relocations[0].variable), ([4, 1, 0, 0], 1));
}
