//! What is kept of a module's text. Names are as they are written, without the sigil and the quotes.

use std::rc::Rc;

use crate::types::{Layout, Type};

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Local(&'a str),
    Global(&'a str),
    /// An integer, or the encoding of a float.
    Bits(u128),
    Zero,
    Undefined,
    Bytes(Rc<[u8]>),
    Parts(Vec<Operand<'a>>),
    Expression(Rc<Operation<'a>>),
}

#[derive(Clone, Debug)]
pub struct Operand<'a> {
    pub ty: Type,
    pub value: Value<'a>,
    pub passing: Passing,
}

/// The attributes of an argument or a result that change how it is passed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passing {
    /// The pointer stands for a copy of what it points at.
    pub by_value: Option<Layout>,
    pub is_signed: bool,
    /// Of what a pointer points at, or 0.
    pub align: u64,
}

/// An instruction or a constant expression. Each opcode uses the fields that its syntax has.
#[derive(Clone, Debug)]
pub struct Operation<'a> {
    pub opcode: &'a str,
    /// Flags, predicates and orderings.
    pub words: Vec<&'a str>,
    /// The type that it names: the result of a cast, load, call or phi, or what is indexed or allocated.
    pub ty: Type,
    /// A call's first is its callee, unless it has `assembly`.
    pub operands: Vec<Operand<'a>>,
    pub labels: Vec<&'a str>,
    pub indices: Vec<u64>,
    pub align: u64,
    /// The template and the constraints.
    pub assembly: Option<[String; 2]>,
    /// For a call of a variadic function, how many of the arguments it names.
    pub named_arguments: Option<usize>,
    /// A number of the module's metadata.
    pub location: Option<u32>,
    pub result: Option<&'a str>,
}

impl<'a> Operation<'a> {
    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    /// The function of a direct call.
    pub fn callee(&self) -> Option<&'a str> {
        match self.operands.first()?.value {
            Value::Global(name) if self.opcode == "call" && self.assembly.is_none() => Some(name),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct Block<'a> {
    pub label: &'a str,
    pub operations: Vec<Operation<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Public,
    /// Other modules may define it too.
    Weak,
    Private,
    Undefined,
}

#[derive(Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub result: Type,
    pub result_passing: Passing,
    pub parameters: Vec<Operand<'a>>,
    pub is_variadic: bool,
    /// PTX's directives for its launch bounds, with their values.
    pub bounds: Vec<(&'static str, &'a str)>,
    pub location: Option<u32>,
    /// The lines between the braces.
    pub body: &'a str,
}

#[derive(Debug)]
pub struct Variable<'a> {
    pub name: &'a str,
    pub linkage: Linkage,
    pub address_space: u64,
    /// Whether the host may write it.
    pub is_set_outside: bool,
    pub layout: Layout,
    pub initial: Option<Operand<'a>>,
}

#[derive(Debug)]
pub enum Symbol<'a> {
    Function(Function<'a>),
    Variable(Variable<'a>),
    Alias(Operand<'a>),
}
