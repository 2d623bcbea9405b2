//! A pod template as Go writes it after reading it into Kubernetes' types: the input of the pod hash.
//!
//! Fields that those types lack come last, so that a change to one makes a new revision.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{
    quantity::Quantity,
    schema::{self, Field, Shape},
};

#[derive(Clone, Copy)]
pub struct GoJson<'a> {
    value: &'a Value,
    shape: &'a Shape,
    /// Before 1.34, Kubernetes' libraries wrote `"creationTimestamp":null` into all metadata.
    is_legacy: bool,
}

impl<'a> GoJson<'a> {
    pub fn current(template: &'a Value) -> Self {
        Self { value: template, shape: &schema::ROOT, is_legacy: false }
    }

    pub fn legacy(template: &'a Value) -> Self {
        Self { is_legacy: true, ..Self::current(template) }
    }

    /// `None` when Go omits the field.
    fn field(self, field: &'a Field) -> Option<(&'a str, Self)> {
        let value = &self.value[field.name];
        let is_written = field.is_always_written
            || !field.is_unset(value)
            || (self.is_legacy && field.name == "creationTimestamp");
        let shape = if field.is_pointer && value.is_null() { &Shape::Any } else { &field.shape };
        is_written.then_some((field.name, Self { value, shape, ..self }))
    }

    /// Unknown fields count only in the pod's spec, because no others reach a ReplicaSet.
    fn unknown_fields(self, of_struct: &'a str) -> impl Iterator<Item = (&'a str, Self)> {
        let fields =
            self.value.as_object().filter(|_| !matches!(of_struct, "PodTemplateSpec" | "ObjectMeta"));
        let is_unknown = move |(key, value): &(&String, &Value)| {
            !value.is_null() && schema::field(of_struct, key).is_none()
        };
        let unknown = fields.into_iter().flatten().filter(is_unknown);
        unknown.map(move |(key, value)| (key.as_str(), Self { value, shape: &Shape::Any, ..self }))
    }
}

impl Serialize for GoJson<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match (self.shape, self.value) {
            (Shape::Struct(name), _) => {
                let known = schema::fields(name).iter().filter_map(|field| self.field(field));
                out.collect_map(known.chain(self.unknown_fields(name)))
            }
            (Shape::List(shape), Value::Array(items)) => {
                out.collect_seq(items.iter().map(|value| Self { value, shape, ..*self }))
            }
            (Shape::Map(shape), Value::Object(entries)) => {
                out.collect_map(entries.iter().map(|(key, value)| (key, Self { value, shape, ..*self })))
            }
            (Shape::Quantity, value) => match Quantity::read(value) {
                Some(quantity) => out.collect_str(&quantity),
                None => value.serialize(out),
            },
            (Shape::String, Value::Null) => out.serialize_str(""),
            (Shape::Int | Shape::Port, Value::Null) => out.serialize_u8(0),
            (Shape::Bool, Value::Null) => out.serialize_bool(false),
            (_, value) => value.serialize(out),
        }
    }
}
