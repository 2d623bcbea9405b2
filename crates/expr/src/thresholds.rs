//! The numbers that a condition compares measured values with, for a chart to draw as limit lines.

use crate::{library::Body, operators::Operator, syntax::Node};

/// Functions whose value is on the same scale as their first argument.
const SAME_SCALE: [&str; 13] = [
    "asFloat", "asInt", "default", "filter", "first", "float", "get", "int", "last", "max", "mean", "median",
    "min",
];

/// `item_is_measured` says whether `#` stands for a measured value at this node.
pub fn collect(node: &Node, item_is_measured: bool, found: &mut Vec<f64>) {
    match node {
        Node::Binary(Operator::Less | Operator::AtMost | Operator::Greater | Operator::AtLeast, a, b) => {
            for (subject, bound) in [(a, b), (b, a)] {
                found.extend(constant(bound).filter(|_| is_measured(subject, item_is_measured)));
            }
        }
        Node::Call(function, arguments) if matches!(function.body, Body::Loop(_)) => {
            if let [list, rest @ ..] = &arguments[..] {
                collect(list, item_is_measured, found);
                rest.iter().for_each(|it| collect(it, is_measured(list, item_is_measured), found));
            }
            return;
        }
        _ => {}
    }
    node.children().into_iter().for_each(|child| collect(child, item_is_measured, found));
}

fn is_measured(node: &Node, item_is_measured: bool) -> bool {
    match node {
        Node::Result => true,
        Node::Variable(name) => item_is_measured && &**name == "#",
        Node::Member { of, key, .. } => constant(key).is_some() && is_measured(of, item_is_measured),
        Node::Slice { of, .. } | Node::Otherwise(of, _) => is_measured(of, item_is_measured),
        Node::Call(function, arguments) => {
            SAME_SCALE.contains(&function.name)
                && arguments.first().is_some_and(|it| is_measured(it, item_is_measured))
        }
        _ => false,
    }
}

fn constant(node: &Node) -> Option<f64> {
    let number = match node {
        Node::Literal(value) => value.number().ok()?,
        // The parser reads `-1` as a product.
        Node::Binary(Operator::Multiply, a, b) => constant(a)? * constant(b)?,
        Node::Binary(Operator::Divide, a, b) => constant(a)? / constant(b)?,
        _ => return None,
    };
    number.is_finite().then_some(number)
}
