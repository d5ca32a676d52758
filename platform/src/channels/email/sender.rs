//! Whose mail it is, when `From` may be shared by many people.

use mail_parser::Addr;

use super::address::{self, leads_to};
use super::read::Headers;
use super::trust;
use crate::config::EmailConfig;
use crate::runtime::channel::Person;

pub(super) struct Sender {
    pub(super) person: Person,
    pub(super) is_verified: bool,
    /// A listed relay has written it, and may have marked it as automatic.
    pub(super) is_by_relay: bool,
    /// Why nobody can be answered.
    pub(super) doubt: Option<&'static str>,
}

impl Sender {
    pub(super) fn of(headers: &Headers<'_>, config: &EmailConfig) -> Option<Self> {
        let from = person(headers.addresses("from").next()?)?;
        let address = from.address.clone()?;
        let is_listed = |address: &str| config.relays.iter().any(|relay| leads_to(address, relay));
        let is_own = config.aliases.iter().chain([&config.address]).any(|own| leads_to(&address, own));
        let is_by_relay = is_listed(&address);
        let is_rewritten = headers.has("x-original-from") || is_own || is_the_lists(headers, &from, &address);
        let has_one_sender = headers.addresses("from").count() == 1 && headers.all("from").count() == 1;
        // What vouches for a shared address says nothing of the person behind it.
        let is_verified = has_one_sender
            && !is_by_relay
            && !is_rewritten
            && trust::is_verified(headers, config.trusted_authserv_id.as_deref(), &address);

        let is_relayed = is_by_relay || (config.is_group && is_rewritten);
        let original = headers.all("x-original-from").next().filter(|_| !is_by_relay);
        let author = (original.and_then(|original| address::person_at(address::bare(&original))).into_iter())
            .chain(headers.addresses("reply-to").filter_map(person))
            .find(|author| {
                author.address.as_ref().is_some_and(|other| !leads_to(other, &address) && !is_listed(other))
            })
            .filter(|_| is_relayed);
        let doubt = match has_one_sender {
            true => (is_relayed && author.is_none())
                .then_some("it was relayed, and has no Reply-To that names a person"),
            false => Some("it names several senders"),
        };
        Some(Self { person: author.unwrap_or(from), is_verified, is_by_relay, doubt })
    }
}

/// A list puts its own address in `From` when the author's domain forbids others to send for it.
fn is_the_lists(headers: &Headers<'_>, from: &Person, address: &str) -> bool {
    let names = |name, sought: &str| {
        headers
            .get(name)
            .is_some_and(|value| value.split([' ', '<', '>', ':', ';', '?']).any(|word| word == sought))
    };
    let mut recipients = headers.addresses("to").chain(headers.addresses("cc")).filter_map(Addr::address);
    names("list-id", &address.replace('@', "."))
        || ["list-post", "mailing-list", "x-beenthere"].into_iter().any(|name| names(name, address))
        || (from.name.as_ref().is_some_and(|name| name.contains(" via "))
            && recipients.any(|recipient| recipient.eq_ignore_ascii_case(address)))
}

fn person(from: &Addr<'_>) -> Option<Person> {
    Some(Person { name: from.name().map(str::to_owned), ..address::person_at(from.address()?)? })
}
