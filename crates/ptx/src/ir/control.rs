//! Branches, conditionals and loops.

use std::fmt;

use super::{Block, Builder, Value, Values};

impl Builder<'_> {
    pub fn jump(&self, target: Block) {
        self.terminate(format_args!("br {target}"));
    }

    pub fn branch(&self, condition: Value, if_true: Block, if_false: Block) {
        self.terminate(format_args!("br {condition}, {if_true}, {if_false}"));
    }

    pub fn ret(&self, value: Option<Value>) {
        match value {
            Some(value) => self.terminate(format_args!("ret {value}")),
            None => self.terminate("ret void"),
        }
    }

    /// Jumps if `condition` holds, and otherwise goes on.
    pub fn jump_if(&self, condition: Value, target: Block) {
        let next = self.block();
        self.branch(condition, target, next);
        self.start_dominated(next);
    }

    pub fn switch(&self, value: Value, default: Block, cases: &[(u64, Block)]) {
        let case =
            |f: &mut fmt::Formatter<'_>, &(key, block)| write!(f, " {}, {block}", Value::from_bits(value.ty, key));
        let cases = fmt::from_fn(|f| cases.iter().try_for_each(|entry| case(f, entry)));
        self.terminate(format_args!("switch {value}, {default} [{cases} ]"));
    }

    /// Writes `body` to run only where `condition` holds. The values that it makes cannot be used afterwards.
    pub fn when<T>(&self, condition: Value, body: impl FnOnce() -> T) -> T {
        let (then, join) = (self.block(), self.block());
        self.branch(condition, then, join);
        let result = self.region(|| {
            self.start_dominated(then);
            body()
        });
        self.start_dominated(join);
        result
    }

    /// An `if` and `else` that each give a value.
    pub fn if_else(&self, condition: Value, then: impl FnOnce() -> Value, otherwise: impl FnOnce() -> Value) -> Value {
        self.if_else_many(condition, || Values::from_elem(then(), 1), || Values::from_elem(otherwise(), 1))[0]
    }

    /// An `if` and `else` that each give the same number of values, perhaps none.
    pub fn if_else_many(
        &self,
        condition: Value,
        then: impl FnOnce() -> Values,
        otherwise: impl FnOnce() -> Values,
    ) -> Values {
        let (first, second, join) = (self.block(), self.block(), self.block());
        self.branch(condition, first, second);
        let (first_values, Block(first)) = self.arm(first, join, then);
        let (second_values, Block(second)) = self.arm(second, join, otherwise);
        self.start_dominated(join);
        let merge = |(a, b): (Value, Value)| {
            self.value(a.ty, format_args!("phi {} [ {}, %b{first} ], [ {}, %b{second} ]", a.ty, a.bare(), b.bare()))
        };
        first_values.into_iter().zip(second_values).map(merge).collect()
    }

    fn arm(&self, start: Block, join: Block, body: impl FnOnce() -> Values) -> (Values, Block) {
        self.region(|| {
            self.start_dominated(start);
            let result = (body(), self.current_block());
            self.jump(join);
            result
        })
    }

    /// A loop that runs `body`, and again while the value that it returns holds. State goes in variables.
    pub fn repeat(&self, body: impl FnOnce() -> Value) {
        let top = self.block();
        self.start(top);
        self.jump_if(body(), top);
    }
}
