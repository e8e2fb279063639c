//! The labels that rules give a group or a topic.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Cheap to copy, and free while there are none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(Option<Arc<BTreeMap<String, String>>>);

impl Labels {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|labels| labels.iter()).map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn to_map(&self) -> BTreeMap<String, String> {
        self.0.as_deref().cloned().unwrap_or_default()
    }
}

impl From<BTreeMap<String, String>> for Labels {
    fn from(labels: BTreeMap<String, String>) -> Self {
        Self((!labels.is_empty()).then(|| Arc::new(labels)))
    }
}
