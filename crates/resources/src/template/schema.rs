//! The fields of a pod template, read from the table in `schema.txt`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde_json::Value;

pub const KUBERNETES_VERSION: &str = "1.34";
pub const ROOT: Shape = Shape::Struct("PodTemplateSpec");

#[derive(Debug, PartialEq)]
pub enum Shape {
    String,
    Int,
    Bool,
    /// A number or a name.
    Port,
    Quantity,
    Any,
    List(Box<Shape>),
    Map(Box<Shape>),
    Struct(&'static str),
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    /// Its zero value differs from leaving it out.
    pub is_pointer: bool,
    pub is_always_written: bool,
    /// What the API server fills in.
    pub default: Option<Value>,
}

static STRUCTS: LazyLock<BTreeMap<&str, Vec<Field>>> = LazyLock::new(|| {
    let rows = include_str!("schema.txt").lines().filter(|line| !line.starts_with('#'));
    let mut structs = BTreeMap::<_, Vec<_>>::new();
    let mut current = "";
    for word in rows.flat_map(str::split_whitespace) {
        match word.strip_suffix(':') {
            Some(name) => current = name,
            None => structs.entry(current).or_default().push(Field::parse(word)),
        }
    }
    structs
});

/// In the order that Go writes them.
pub fn fields(of_struct: &str) -> &'static [Field] {
    STRUCTS.get(of_struct).map_or(&[], Vec::as_slice)
}

pub fn field(of_struct: &str, name: &str) -> Option<&'static Field> {
    fields(of_struct).iter().find(|field| field.name == name)
}

impl Field {
    fn parse(word: &'static str) -> Self {
        let (word, default) = word.split_once('=').map_or((word, None), |(word, text)| (word, Some(text)));
        let (name, shape) = word.split_once(':').unwrap_or((word, "string"));
        Self {
            name: name.trim_end_matches(['?', '!']),
            shape: Shape::parse(shape),
            is_pointer: name.contains('?'),
            is_always_written: name.contains('!'),
            default: default.map(|text| serde_json::from_str(text).unwrap_or_else(|_| text.into())),
        }
    }

    /// Whether Go reads `value` just as if the field were absent.
    pub fn is_unset(&self, value: &Value) -> bool {
        let is_zero = match value {
            Value::Null => return true,
            Value::Bool(flag) => !flag,
            Value::Number(number) => number.as_f64() == Some(0.0),
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(entries) => entries.is_empty(),
        };
        is_zero && !self.is_pointer
    }
}

impl Shape {
    fn parse(text: &'static str) -> Self {
        let within = |open, close| Some(Box::new(Self::parse(text.strip_prefix(open)?.strip_suffix(close)?)));
        match text {
            "string" => Self::String,
            "int" => Self::Int,
            "bool" => Self::Bool,
            "port" => Self::Port,
            "quantity" => Self::Quantity,
            "any" => Self::Any,
            name => within('[', ']')
                .map(Self::List)
                .or(within('{', '}').map(Self::Map))
                .unwrap_or(Self::Struct(name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_defines_every_struct_that_it_names() {
        assert!(include_str!("schema.txt").contains(&format!("Kubernetes {KUBERNETES_VERSION}")));
        for field in STRUCTS.values().flatten() {
            let shape = match &field.shape {
                Shape::List(inner) | Shape::Map(inner) => inner,
                shape => shape,
            };
            assert!(!matches!(shape, Shape::Struct(name) if fields(name).is_empty()), "{field:?}");
        }
    }
}
