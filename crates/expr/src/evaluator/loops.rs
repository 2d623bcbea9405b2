//! The functions that evaluate a predicate for the items of a list.

use std::{collections::BTreeMap, sync::Arc};

use super::{Evaluator, or_no_data};
use crate::{
    error::{Gap, Result},
    library::{Loop, lists},
    operators,
    syntax::Tree,
    value::Value,
};

type Item<'v> = (usize, &'v Value);

impl<'a> Evaluator<'a> {
    pub(super) fn run_loop(&mut self, kind: Loop, arguments: &'a [Tree]) -> Result<Value> {
        let list = self.evaluate(&arguments[0])?;
        self.rest_on(list.gap());
        let items = or_no_data(list.opened().list(), list.gap())?;
        let predicate = arguments.get(1);
        let extra = arguments.get(2).map(|node| self.evaluate(node)).transpose()?;
        let each = items.iter().enumerate();
        let test = |this: &mut Self, item: Item| this.holds(predicate, item);

        Ok(match kind {
            Loop::All => (!self.any_is(false, each, test)?).into(),
            Loop::Any => self.any_is(true, each, test)?.into(),
            Loop::None => (!self.any_is(true, each, test)?).into(),
            Loop::One => (self.matching(predicate, items)?.len() == 1).into(),
            Loop::Count => self.matching(predicate, items)?.len().into(),
            Loop::Filter => self.matching(predicate, items)?.into_iter().collect(),
            Loop::Find => self.first_match(predicate, each)?.map_or(Value::Nil, |at| items[at].clone()),
            Loop::FindLast => {
                self.first_match(predicate, each.rev())?.map_or(Value::Nil, |at| items[at].clone())
            }
            Loop::FindIndex => self.first_match(predicate, each)?.map_or(Value::Nil, Value::from),
            Loop::FindLastIndex => self.first_match(predicate, each.rev())?.map_or(Value::Nil, Value::from),
            Loop::Map => self.mapped(predicate, items)?.into_iter().collect(),
            Loop::Sum => self.mapped(predicate, items)?.iter().try_fold(Value::Int(0), |sum, item| {
                or_no_data(item.number(), item.gap()).and_then(|_| operators::add(&sum, item))
            })?,
            Loop::SortBy => {
                let keys = self.mapped(predicate, items)?;
                self.rest_on(keys.iter().find_map(Value::gap));
                lists::sorted_by(items, &keys, extra.as_ref())?
            }
            Loop::GroupBy => {
                let mut groups = BTreeMap::<Arc<str>, Vec<Value>>::new();
                for (key, item) in self.mapped(predicate, items)?.iter().zip(items) {
                    groups.entry(or_no_data(key.text(), key.gap())?.into()).or_default().push(item.clone());
                }
                Value::Map(Arc::new(
                    groups.into_iter().map(|(key, group)| (key, Value::List(group.into()))).collect(),
                ))
            }
            Loop::Reduce => {
                let mut each = each;
                let mut total = extra.or_else(|| Some(each.next()?.1.clone())).ok_or(Gap::Empty)?;
                for item in each {
                    self.variables.push(("#acc", (total, None)));
                    let next = self.of_item(predicate, item);
                    self.variables.pop();
                    total = next?;
                }
                total
            }
        })
    }

    /// Without a predicate, the item itself.
    fn of_item(&mut self, predicate: Option<&'a Tree>, (index, item): Item) -> Result<Value> {
        match predicate {
            Some(body) => self.with([("#index", (index.into(), None)), ("#", (item.clone(), None))], body),
            None => self.charged(item.clone()),
        }
    }

    fn holds(&mut self, predicate: Option<&'a Tree>, item: Item) -> Result<bool> {
        let value = self.of_item(predicate, item)?;
        or_no_data(value.bool(), value.gap())
    }

    fn mapped(&mut self, predicate: Option<&'a Tree>, items: &[Value]) -> Result<Vec<Value>> {
        let mapped = items
            .iter()
            .enumerate()
            .map(|item| self.of_item(predicate, item).and_then(|new| self.charged(new)));
        mapped.collect()
    }

    fn matching(&mut self, predicate: Option<&'a Tree>, items: &[Value]) -> Result<Vec<Value>> {
        let mut matching = Vec::new();
        for item in items.iter().enumerate() {
            matching.extend(self.holds(predicate, item)?.then(|| item.1.clone()));
        }
        Ok(matching)
    }

    fn first_match<'v>(
        &mut self,
        predicate: Option<&'a Tree>,
        items: impl Iterator<Item = Item<'v>>,
    ) -> Result<Option<usize>> {
        for item in items {
            if self.holds(predicate, item)? {
                return Ok(Some(item.0));
            }
        }
        Ok(None)
    }
}
