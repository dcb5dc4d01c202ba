//! Turns a call's arguments into text for a trace.

use std::ffi::{CStr, c_char};
use std::fmt::Debug;

use crate::{Status, peek};

/// Stands between a pointer and the value that it leads to.
pub(crate) const POINTS_TO: &str = " -> ";
const LONGEST_TEXT: usize = 4096;

/// The names and values of an enum.
pub type Constants = &'static [(&'static CStr, i64)];

/// What a call was given. [`arguments!`](crate::arguments) makes it.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    /// `name:type;` for each. One string keeps the exports small.
    pub declared: &'static str,
    /// In the same order.
    pub values: &'a [&'a dyn Debug],
}

/// The values are copied, so that untraced calls can keep theirs in registers.
#[macro_export]
macro_rules! arguments {
    ($($parameter:ident: $ty:ty),*) => {
        $crate::trace::Arguments {
            declared: concat!($(stringify!($parameter), ":", stringify!($ty), ";"),*),
            values: &[$(&{ $parameter }),*],
        }
    };
}

impl Arguments<'_> {
    /// Each parameter's name and value.
    pub fn describe<S: Status>(self) -> Vec<(&'static str, String)> {
        let declared = self.declared.split(';').filter_map(|parameter| parameter.split_once(':'));
        let one = |((name, ty), value): ((&'static str, _), _)| {
            (name.trim_start_matches("r#"), decode::<S>(ty, &format!("{value:?}")))
        };
        declared.zip(self.values).map(one).collect()
    }
}

/// The name of one of the library's result codes, or else its number.
pub fn status_name<S: Status>(code: u32) -> String {
    constant_name::<S>(S::TYPE, code.into())
}

/// The name of a value of the enum `ty`, or else its number.
pub fn constant_name<S: Status>(ty: &str, number: i64) -> String {
    let constant = S::constants(ty).iter().find(|(_, value)| *value == number);
    constant.map_or_else(|| number.to_string(), |(name, _)| name.to_string_lossy().into_owned())
}

/// Improves the plain form of a value by what its type says: names for enums, hex for addresses, text for strings.
fn decode<S: Status>(ty: &str, plain: &str) -> String {
    let ty = ty.replace(char::is_whitespace, "");
    if ty == "In<c_char>" || ty == "*constc_char" {
        let address = plain.split(POINTS_TO).next().and_then(|hex| usize::from_str_radix(&hex[2..], 16).ok());
        return address.and_then(text_at).map_or_else(|| plain.to_owned(), |text| format!("{text:?}"));
    }
    if let (Some((_, pointee)), Some((address, value))) = (ty.split_once('<'), plain.split_once(POINTS_TO)) {
        return format!("{address}{POINTS_TO}{}", decode::<S>(pointee.trim_end_matches('>'), value));
    }
    match plain.parse::<i64>() {
        Ok(number) if ty.ends_with("deviceptr") => format!("{number:#x}"),
        Ok(number) => constant_name::<S>(&ty, number),
        Err(_) => plain.to_owned(),
    }
}

fn text_at(address: usize) -> Option<String> {
    // SAFETY: any byte is a valid `c_char`.
    let byte = |offset| unsafe { peek((address + offset) as *const c_char) }.map(|byte| byte as u8);
    let bytes: Vec<u8> = (0..LONGEST_TEXT).map_while(byte).take_while(|&byte| byte != 0).collect();
    byte(0).map(|_| String::from_utf8_lossy(&bytes).into_owned())
}
