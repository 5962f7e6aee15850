//! The built-in functions, and the @@ variables.

mod numbers;
mod system;
mod text;

use std::ops::RangeInclusive;

pub use text::format_message;

use crate::failure::Result;
use crate::run::Connection;
use crate::values::Value;

pub struct Function {
    /// The names that it goes by, between spaces.
    names: &'static str,
    pub arity: RangeInclusive<usize>,
    /// Whether it is run when an argument is NULL, rather than giving NULL.
    takes_null: bool,
    run: fn(&mut Connection, &[Value]) -> Result<Value>,
}

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        let mut all = [system::FUNCTIONS, text::FUNCTIONS, numbers::FUNCTIONS].into_iter().flatten();
        all.find(|function| function.names.split(' ').any(|known| known.eq_ignore_ascii_case(name)))
    }

    pub fn call(&self, connection: &mut Connection, arguments: &[Value]) -> Result<Value> {
        if !self.takes_null && arguments.iter().any(Value::is_null) {
            Ok(Value::Null)
        } else {
            (self.run)(connection, arguments)
        }
    }
}

/// Each line is `"names" arity => |connection, arguments| value`, with `or NULL` after the arity if it takes NULL.
macro_rules! functions {
    ($($names:literal ($arity:expr) $(or $null:ident)? => |$connection:pat_param, $arguments:pat_param| $value:expr;)+) => {
        pub static FUNCTIONS: &[super::Function] = &[$(super::Function {
            names: $names,
            arity: $arity,
            takes_null: !stringify!($($null)?).is_empty(),
            run: |$connection, $arguments| Ok($value),
        }),+];
    };
}
use functions;
