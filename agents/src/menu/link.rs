//! `link +351912345678`: being known at a phone too.

use deskbell_sdk::{ErrorKind, Result, Turn};
use deskbell_workflows::parse_phone;

const LINKING_KEY: &str = "linking";

/// `None` if the message has nothing to do with linking.
pub(super) async fn reply(turn: &Turn, message: &str) -> Result<Option<String>> {
    // The platform has checked the code, and left only this of it.
    if message.contains("[code]") {
        let Some(before) = turn.state().get::<Vec<String>>(LINKING_KEY).await? else {
            return Ok(Some("Please type the code in the chat where you asked for it.".to_owned()));
        };
        return Ok(Some(match turn.addresses().await?.iter().find(|address| !before.contains(address)) {
            Some(phone) => format!("Thank you. I will know you at {phone} too."),
            None => "That code is wrong or has expired. Try again, or ask for a new one.".to_owned(),
        }));
    }
    let (word, rest) = message.trim().split_once(' ').unwrap_or_default();
    let Some(phone) = parse_phone(rest).ok().filter(|_| word.eq_ignore_ascii_case("link")) else {
        return Ok(None);
    };
    let before = turn.addresses().await?;
    if before.contains(&phone) {
        return Ok(Some(format!("I know you at {phone} already.")));
    }
    turn.state().set(LINKING_KEY, &before).await?;
    Ok(Some(match turn.link(&phone).await {
        Ok(()) => format!("I am sending a code to {phone}. Please type it here."),
        Err(error) if error.kind() == ErrorKind::Invalid => {
            "Sorry, I cannot send a code there now.".to_owned()
        }
        Err(error) => return Err(error),
    }))
}
