//! Taking new secrets from the configuration as it is now. The rest of it holds until a restart.

use std::collections::BTreeMap;

use super::{Config, Live};

/// The keys whose values were replaced, and those that were added or removed, which takes a restart.
#[derive(Default)]
pub(crate) struct Rotation {
    pub(crate) replaced: Vec<String>,
    pub(crate) left: Vec<String>,
}

impl Rotation {
    fn take<T: Clone + PartialEq>(&mut self, key: String, old: Option<&Live<T>>, new: Option<&T>) {
        match (old, new) {
            (Some(old), Some(new)) if **old != *new => {
                old.replace(new.clone());
                self.replaced.push(key);
            }
            (Some(_), None) | (None, Some(_)) => self.left.push(key),
            _ => {}
        }
    }

    fn take_from_tables<Name: Ord + ToString, Table, T: Clone + PartialEq>(
        &mut self,
        (kind, key): (&str, &str),
        (old, new): (&BTreeMap<Name, Table>, &BTreeMap<Name, Table>),
        secret: fn(&Table) -> Option<&Live<T>>,
    ) {
        for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(name))) {
            let (old, new) = (old.get(name).and_then(secret), new.get(name).and_then(secret));
            self.take(format!("{kind}.{}.{key}", name.to_string()), old, new.map(|new| &**new));
        }
    }
}

impl Config {
    /// All that was made from this configuration, or from a clone of it, uses them from now on.
    pub(crate) fn take_secrets_of(&self, new: &Self) -> Rotation {
        let mut rotation = Rotation::default();
        macro_rules! take {
            ($($kind:ident $key:literal: $secret:expr;)*) => {$(
                rotation.take_from_tables((stringify!($kind), $key), (&self.$kind, &new.$kind), $secret);
            )*};
        }
        take! {
            whatsapp "app_secret": |table| Some(&table.app_secret);
            whatsapp "verify_token": |table| Some(&table.verify_token);
            whatsapp "access_token": |table| Some(&table.access_token);
            twilio "auth_token": |table| Some(&table.auth_token);
            email "password": |table| table.password.as_ref();
            email "webhook_secret": |table| table.webhook_secret.as_ref();
            email "mailgun_signing_key": |table| table.mailgun_signing_key.as_ref();
            email "oauth.client_secret": |table| table.oauth.as_ref()?.client_secret.as_ref();
            widgets "secret": |table| table.secret.as_ref();
            webhooks "secrets": |table| Some(&table.secrets);
        }
        rotation
    }
}
