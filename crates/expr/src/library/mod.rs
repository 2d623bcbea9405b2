//! The functions and methods that an expression can call. The parser refuses any other by name.

mod definition;
pub mod lists;
mod numbers;
mod text;
mod time;

use self::definition::define;
pub use self::definition::{Body, Function, Loop};

const GENERAL: &[Function] = &[
    define("len", 1..=1, Body::Length),
    define("isNaN", 1..=1, Body::IsNaN),
    define("isInf", 1..=1, Body::IsInf),
    define("isNil", 1..=1, Body::IsNil),
    define("default", 2..=2, Body::Default),
    define("type", 1..=1, Body::Arranges(|a| Ok(a[0].kind().into()))),
];

pub fn function(name: &str) -> Option<&'static Function> {
    let all = [GENERAL, lists::FUNCTIONS, numbers::FUNCTIONS, text::FUNCTIONS, time::FUNCTIONS];
    all.into_iter().flatten().find(|function| function.name == name)
}

pub fn method(name: &str) -> Option<&'static Function> {
    time::METHODS.iter().find(|method| method.name == name)
}
