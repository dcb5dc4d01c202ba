//! Seeded changes to valid text. None may panic, and none to its layout may change its code.

use cuhip_ptx::{LinkInput, Module, link};

use crate::{TARGETS, kernel};

const BODY: &str = "
    .shared .align 8 .b8 tile [ 64 ] ; .local .u32 spill [ 4 ] ; .reg .f32 %f<4> ;
    ld.param.u64 %rd1 , [ p ] ; mov.u32 %r1 , %tid.x ; mov.u64 %rd0 , spill ; st.local.u32 [ %rd0 + 4 ] , %r1 ;
    top : atom.global.cas.b32 %r2 , [ %rd1 ] , 0 , 1 ; setp.ne.u32 %p1 , %r2 , ( 1 + 2 ) * 0 ; @ %p1 bra top ;
    st.global.u32 [ %rd1 ] , 0 ; shfl.sync.bfly.b32 %r3 | %p0 , %r1 , 1 , 31 , -1 ; bar.sync 1 , 64 ;
    { .param .b32 a ; st.param.b32 [ a ] , %r3 ; call ( %r0 ) , twice , ( a ) ; }
    tex.2d.v4.f32.f32 { %f0 , %f1 , %f2 , %f3 } , [ %rd1 , { %f0 , %f1 } ] ; cvt.rzi.sat.s32.f32 %r0 , %f1 ;
    mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 { %f0 , %f1 , %f2 , %f3 } , { %r0 , %r1 } , { %r2 } , { %f0 , %f1 , %f2 , %f3 } ;
    cp.async.ca.shared.global [ tile ] , [ %rd1 ] , 4 , %r1 ; @ ! %p0 trap ; ret ;";
const FUNCTION: &str = ".const .u32 table [ 2 ] = { 1 , 2 } ; .func ( .reg .b32 r ) twice ( .param .b32 n ) { ld.param.b32 r , [ n ] ; add.u32 r , r , r ; } .visible";

fn valid() -> String {
    kernel(BODY).replace(".visible", FUNCTION)
}

#[test]
fn damaged_text_gives_a_module_or_a_diagnostic() {
    let (text, mut random, mut loaded) = (valid(), fastrand::Rng::with_seed(1), 0);
    let words = Vec::from_iter(text.split_whitespace());
    for _ in 0..6000 {
        let mut changed = words.clone();
        for _ in 0..random.usize(1..3) {
            let (at, other) = (random.usize(..changed.len()), words[random.usize(..words.len())]);
            match random.u8(..4) {
                0 => _ = changed.remove(at),
                1 => changed.insert(at, other),
                2 => changed[at] = &other[..random.usize(..=other.len())],
                _ => {
                    changed[at] = if changed[at].starts_with('%') {
                        words.iter().skip(at).find(|word| word.starts_with('%')).unwrap_or(&other)
                    } else {
                        other
                    }
                }
            }
        }
        match Module::load("", changed.join(" ")) {
            Ok(module) => {
                loaded += 1;
                module.kernels().iter().for_each(|kernel| drop(module.findings(kernel, TARGETS[random.usize(..2)])));
                let joined = link(&[LinkInput::load("", changed.join(" ")).unwrap()], Some(64));
                assert!(joined.is_err() || joined.is_ok_and(|text| Module::load("", text).is_ok()));
            }
            Err(error) => assert!(error.line == 1 && !error.cause.is_empty()),
        }
    }
    assert!(loaded > 100, "{loaded}");
}

#[test]
fn layout_and_comments_change_neither_the_code_nor_its_key() {
    let compiled = |text: &str| {
        let module = Module::load("", text).unwrap();
        (module.key(&module.kernels()[0]), module.lower(&module.kernels()[0], TARGETS[1]).unwrap().ir)
    };
    let (text, mut random, gaps) =
        (valid(), fastrand::Rng::with_seed(2), [" ", "\t", "\r\n", " /* é } */ ", " // ; \"\n"]);
    for _ in 0..50 {
        let spaced: String =
            text.split_whitespace().flat_map(|word| [word, gaps[random.usize(..gaps.len())]]).collect();
        assert_eq!(compiled(&spaced), compiled(&text));
    }
}
