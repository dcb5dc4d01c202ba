//! Special registers.
use crate::{
    decode::Decoder,
    diagnostic::Result,
    ir::Value,
    lower::Emitter,
    syntax::{Special, Type},
};
pub fn check(_d: &mut Decoder<'_>, _special: Special, _ty: Type) -> Result<()> {
    Ok(())
}
pub fn read(_e: &Emitter<'_>, _special: Special) -> Value {
    Value::i32(0)
}
