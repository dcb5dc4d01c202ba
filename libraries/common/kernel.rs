//! Writes the PTX for one variant of a `Combination`.
//!
//! The parameters are the three sizes, and then four words for each operand that has any, in the order of the fields
//! of `Variant`. A value lies in a pair of registers, such as `%x0` and `%x1`, of which real numbers use the first.

use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::combine::Activation;
use super::element::Element::{self, *};

pub const NAME: &str = "cuhip_combine";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    /// It has no parameters.
    One,
    /// The value itself.
    Parameter,
    /// An address and three steps.
    Memory { element: Element, is_listed: bool },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variant {
    pub arithmetic: Element,
    /// A factor, its matrices, and whether they are conjugated.
    pub terms: [Option<(Source, Source, bool)>; 2],
    pub bias: Option<Source>,
    pub auxiliary: Option<Source>,
    pub activation: Activation,
    pub out: Option<Source>,
}

/// The same text each time, since the driver knows it by its address. A program uses only a few variants.
pub fn text(variant: Variant) -> &'static str {
    static TEXTS: LazyLock<Mutex<HashMap<Variant, &'static str>>> = LazyLock::new(Mutex::default);
    TEXTS.lock().entry(variant).or_insert_with(|| write(variant).leak())
}

/// PTX's name for a real number, or for each part of a complex one.
fn part_type(element: Element) -> &'static str {
    match element {
        F16 => "f16",
        BF16 => "bf16",
        F32 | C32 => "f32",
        F64 | C64 => "f64",
        I8 => "s8",
        I32 => "s32",
    }
}

/// The instruction that rounds to the nearest, and clamps to an integer's range.
fn conversion(to: &str, from: &str) -> String {
    match (to, from) {
        _ if to == from => format!("mov.{to}"),
        ("s8", "s32") => "cvt.sat.s8.s32".into(),
        ("s32", "s8") | ("f64", "f16" | "f32") | ("f32", "f16" | "bf16") => format!("cvt.{to}.{from}"),
        ("s8" | "s32", _) => format!("cvt.rni.{to}.{from}"),
        _ => format!("cvt.rn.{to}.{from}"),
    }
}

struct Writer {
    body: String,
    /// How many parameters the operands so far have taken.
    words: usize,
    ty: &'static str,
    parts: usize,
}

macro_rules! line {
    ($writer:ident, $($text:tt)*) => {{
        let line = format!($($text)*);
        $writer.body += &line;
        $writer.body += ";\n";
    }};
}

impl Writer {
    fn next_words(&mut self) -> usize {
        self.words += 4;
        self.words - 4
    }

    /// Leaves the address of this thread's element in `%at`.
    fn locate(&mut self, element: Element, is_listed: bool) {
        let first = self.next_words();
        line!(self, "ld.param.u64 %at, [p{first}]; mov.u64 %offset, 0");
        if is_listed {
            line!(self, "mad.lo.u64 %at, %i2, 8, %at; ld.global.u64 %at, [%at]");
        }
        for axis in 0..if is_listed { 2 } else { 3 } {
            line!(self, "ld.param.u64 %word, [p{}]; mad.lo.u64 %offset, %i{axis}, %word, %offset", first + 1 + axis);
        }
        line!(self, "mad.lo.u64 %at, %offset, {}, %at", element.bytes());
    }

    /// The register that holds one part of an element as memory has it, that part's size, and PTX's name for its bits.
    fn raw(&self, element: Element) -> (String, usize, String) {
        let bytes = element.bytes() / self.parts;
        (format!("%raw{}", 8 * bytes.max(2)), bytes, if bytes == 1 { "s8".into() } else { format!("b{}", 8 * bytes) })
    }

    fn load(&mut self, to: &str, source: Source) {
        let ty = self.ty;
        match source {
            Source::One => {}
            Source::Parameter => {
                let (first, bytes) = (self.next_words(), if ty == "f64" { 8 } else { 4 });
                for part in 0..self.parts {
                    line!(self, "ld.param.{ty} %{to}{part}, [p{}+{}]", first + part * bytes / 8, part * bytes % 8);
                }
            }
            Source::Memory { element, is_listed } => {
                self.locate(element, is_listed);
                let ((raw, bytes, bits), convert) = (self.raw(element), conversion(ty, part_type(element)));
                for part in 0..self.parts {
                    line!(self, "ld.global.{bits} {raw}, [%at+{}]; {convert} %{to}{part}, {raw}", part * bytes);
                }
            }
        }
    }

    fn store_sum(&mut self, target: Option<Source>) {
        let Some(Source::Memory { element, is_listed }) = target else { return };
        self.locate(element, is_listed);
        let ((raw, bytes, bits), convert) = (self.raw(element), conversion(part_type(element), self.ty));
        for part in 0..self.parts {
            line!(self, "{convert} {raw}, %sum{part}; st.global.{bits} [%at+{}], {raw}", part * bytes);
        }
    }

    fn add_term(&mut self, index: usize, (factor, matrices, is_conjugated): (Source, Source, bool)) {
        let (ty, is_complex) = (self.ty, self.parts == 2);
        self.load("f", factor);
        if factor != Source::One {
            let last = self.parts - 1;
            line!(
                self,
                "setp.eq.{ty} %is, %f0, %zero; setp.eq.and.{ty} %is, %f{last}, %zero, %is; @%is bra AFTER{index}"
            );
        }
        self.load("x", matrices);
        if is_complex && is_conjugated {
            line!(self, "neg.{ty} %x1, %x1");
        }
        let fused = if ty == "s32" { "mad.lo.s32".into() } else { format!("fma.rn.{ty}") };
        for part in 0..self.parts {
            match (factor, index) {
                (Source::One, 0) => line!(self, "mov.{ty} %sum{part}, %x{part}"),
                (Source::One, _) => line!(self, "add.{ty} %sum{part}, %sum{part}, %x{part}"),
                _ => line!(self, "{fused} %sum{part}, %f0, %x{part}, %sum{part}"),
            }
        }
        if is_complex && factor != Source::One {
            line!(self, "{fused} %sum1, %f1, %x0, %sum1; neg.{ty} %f1, %f1; {fused} %sum0, %f1, %x1, %sum0");
        }
        self.body += &format!("AFTER{index}:\n");
    }

    fn activate(&mut self, activation: Activation) {
        let ty = self.ty;
        match activation {
            Activation::None => {}
            Activation::Relu => line!(self, "setp.lt.{ty} %is, %sum0, %zero; selp.{ty} %sum0, %zero, %sum0, %is"),
            // x (1 + tanh u) / 2 is x / (1 + e^-2u), where u is √(2/π) (x + 0.044715 x³).
            Activation::Gelu => {
                let linear = -2.0 * (2.0 / std::f64::consts::PI).sqrt() * std::f64::consts::LOG2_E;
                let [linear, cubic] = [linear, 0.044715 * linear].map(|factor| (factor as f32).to_bits());
                line!(self, "mul.f32 %x0, %sum0, %sum0; fma.rn.f32 %x0, %x0, 0f{cubic:08X}, 0f{linear:08X}");
                line!(self, "mul.f32 %x0, %x0, %sum0; ex2.approx.f32 %x0, %x0; add.f32 %x0, %x0, 0f3F800000");
                line!(self, "div.rn.f32 %sum0, %sum0, %x0");
            }
        }
    }
}

fn write(Variant { arithmetic, terms, bias, auxiliary, activation, out }: Variant) -> String {
    let (ty, parts) = (part_type(arithmetic), 1 + usize::from(arithmetic.is_complex()));
    let mut writer = Writer { body: String::new(), words: 3, ty, parts };
    for (index, term) in terms.into_iter().chain([bias.map(|bias| (Source::One, bias, false))]).enumerate() {
        term.into_iter().for_each(|term| writer.add_term(index, term));
    }
    writer.store_sum(auxiliary);
    writer.activate(activation);
    writer.store_sum(out);

    let mut body = format!("mov.{ty} %sum0, %zero; mov.{ty} %sum1, %zero;\n{}", writer.body);
    for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
        body = format!(
            "mov.u32 %block, %ctaid.{letter}; mov.u32 %threads, %ntid.{letter}; mov.u32 %raw32, %tid.{letter};\n\
             mad.lo.u32 %raw32, %block, %threads, %raw32; cvt.u64.u32 %i{axis}, %raw32;\n\
             mov.u32 %block, %nctaid.{letter}; mul.wide.u32 %step{axis}, %block, %threads;\n\
             NEXT{axis}: ld.param.u64 %word, [p{axis}]; setp.ge.u64 %is, %i{axis}, %word; @%is bra END{axis};\n\
             {body}add.u64 %i{axis}, %i{axis}, %step{axis}; bra NEXT{axis};\nEND{axis}:\n"
        );
    }
    let parameters: Vec<_> = (0..writer.words).map(|index| format!(".param .u64 p{index}")).collect();
    let bits = if ty == "f64" { "b64" } else { "b32" };
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry {NAME}({})\n{{\n\
         .reg .pred %is; .reg .u32 %block, %threads; .reg .u64 %i<3>, %step<3>, %at, %offset, %word;\n\
         .reg .b16 %raw16; .reg .b32 %raw32; .reg .b64 %raw64; .reg .{ty} %f<2>, %x<2>, %sum<2>, %zero;\n\
         mov.{bits} %zero, 0;\n{body}ret;\n}}\n",
        parameters.join(", "),
    )
}
