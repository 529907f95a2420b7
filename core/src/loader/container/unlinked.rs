//! Relocatable objects that wait for the rest of their file.

use alloc::{borrow::Cow, vec::Vec};

use super::Found;
use crate::{
    Result, Text,
    heap::{self, TryVec},
    loader::{Target, link::link},
};

/// The objects so far, in groups that can be linked together.
#[derive(Default)]
pub(super) struct Unlinked<'a>(Vec<Group<'a>>);

struct Group<'a> {
    target: Target,
    objects: Vec<(Text, Cow<'a, [u8]>)>,
}

impl<'a> Unlinked<'a> {
    /// `lasting` starts with the same `bytes` where they outlive the walk. Otherwise they are copied.
    pub fn add(
        &mut self,
        target: Target,
        name: &str,
        bytes: &[u8],
        lasting: Option<&'a [u8]>,
    ) -> Result<()> {
        let bytes = match lasting {
            Some(lasting) => Cow::Borrowed(&lasting[..bytes.len()]),
            None => Cow::Owned(heap::copied(bytes)?),
        };
        let object = (Text::new(name), bytes);
        for group in &mut self.0 {
            if let Some(merged) = group.target.merge(target) {
                group.target = merged;
                return group.objects.try_push(object);
            }
        }
        self.0.try_push(Group { target, objects: heap::collect([Ok(object)])? })
    }

    pub fn link(&self, visit: &mut dyn FnMut(Found<'_>) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(|group| {
            let objects = group.objects.iter().map(|(name, bytes)| Ok((name.as_str(), &**bytes)));
            let bytes = Cow::Owned(link(&heap::collect(objects)?)?);
            visit(Found { bytes, offset: None, label: "" })
        })
    }
}
