//! Interns the strings that many objects repeat, to save memory.

use std::{
    borrow::Borrow,
    cell::RefCell,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use serde::{Deserialize, Deserializer};

/// Longer text, such as a copy of a manifest, is seldom seen twice.
const LONGEST: usize = 128;
const PLACES: usize = 1024;

thread_local! {
    static STRINGS: RefCell<Vec<Arc<String>>> = RefCell::new(vec![Arc::default(); PLACES]);
    static NAMES: RefCell<Vec<Arc<str>>> = RefCell::new(vec![Arc::default(); PLACES]);
}

/// For the keys and values of labels and annotations.
pub fn string(text: String) -> Arc<String> {
    STRINGS.with_borrow_mut(|recent| among(recent, text))
}

/// For namespaces, and for references to other objects.
pub fn name<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<str>, D::Error> {
    let text = String::deserialize(from)?;
    Ok(NAMES.with_borrow_mut(|recent| among(recent, text)))
}

/// Returns this thread's cached copy of `text`, and caches it if there is none. A new string replaces whatever is in
/// its slot, so the table never grows.
fn among<T: Borrow<str> + ?Sized>(recent: &mut [Arc<T>], text: String) -> Arc<T>
where
    Arc<T>: From<String>,
{
    if text.len() > LONGEST {
        return text.into();
    }
    let place = &mut recent[BuildHasherDefault::<DefaultHasher>::new().hash_one(&text) as usize % PLACES];
    if T::borrow(place) != text {
        *place = text.into();
    }
    place.clone()
}
