//! The reader on the IR of several versions of LLVM, and on damaged text.

use cuhip_ptxgen::{Error, Options, Ptx, translate};

const SAMPLE: &str = include_str!("sample.ll");
const LIBRARY: &str = "define internal float @__cuhip_sin_f32(float %0) {\n  ret float %0\n}\n";

fn translated(ir: &str) -> Result<Ptx, Error> {
    translate(ir, &|| Ok(LIBRARY), &Options { target: "sm_86".into(), ..Options::default() })
}

#[test]
fn the_sample_is_valid_ptx_with_both_marks_of_a_kernel() {
    let ptx = translated(SAMPLE).unwrap();
    let module = cuhip_ptx::Module::load("sample", &*ptx.text).unwrap();
    assert_eq!(Vec::from_iter(module.kernels().iter().map(|kernel| &*kernel.name)), ["old", "new"]);
    for part in [".maxntid 64", ".maxntid 96", "st.shared", "ld.global", "ld.param.u32", "%tid.y", ".func (.param .b32"]
    {
        assert!(ptx.text.contains(part), "{part} is not in {}", ptx.text);
    }
}

#[test]
fn an_error_has_the_place_from_which_our_header_was_called() {
    let error = translated(&SAMPLE.replace("llvm.sin.f32", "llvm.unheard.f32")).unwrap_err();
    assert_eq!(error.place, Some(("a.cu".into(), 7)));
    assert!(error.cause.contains("llvm.unheard.f32"), "{error}");
}

#[test]
fn damaged_text_gives_ptx_or_an_error() {
    let (words, mut random) = (Vec::from_iter(SAMPLE.split(' ')), fastrand::Rng::with_seed(1));
    let mut refused = 0;
    for _ in 0..3000 {
        let mut words = words.clone();
        let (at, other) = (random.usize(..words.len()), words[random.usize(..words.len())]);
        words[at] = if random.bool() { other } else { "" };
        refused += usize::from(translated(&words.join(" ")).is_err());
    }
    assert!(refused > 1000, "{refused}");
}
