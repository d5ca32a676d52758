//! Time-based one-time codes (RFC 6238), as authenticator apps make them: SHA-1, six digits, thirty seconds.

use std::fmt::Write;

use data_encoding::BASE32_NOPAD;
use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use qrcodegen::{QrCode, QrCodeEcc};
use schemars::JsonSchema;
use serde::Serialize;
use sha1::Sha1;

use super::Denial;
use crate::clock::Timestamp;
use crate::store::Account;

const STEP_MILLIS: i64 = 30_000;
/// The blank modules that a scanner needs around a QR code.
const MARGIN: i32 = 4;

/// A new secret, in the three ways in which an app takes one.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Enrolment {
    secret: String,
    uri: String,
    qr_svg: Option<String>,
}

impl Enrolment {
    pub(super) fn new(secret: &[u8], email: &str) -> Self {
        let (secret, email) = (BASE32_NOPAD.encode(secret), utf8_percent_encode(email, NON_ALPHANUMERIC));
        let uri = format!("otpauth://totp/Deskbell:{email}?secret={secret}&issuer=Deskbell");
        Self { qr_svg: qr_svg(&uri), secret, uri }
    }
}

/// If the account has TOTP, takes the code, and with it all earlier ones. The account must then be saved.
pub(super) fn take_code(account: &mut Account, code: Option<&str>, now: Timestamp) -> Result<(), Denial> {
    let Some(secret) = &account.totp_secret else { return Ok(()) };
    let code = code.filter(|code| !code.trim().is_empty()).ok_or(Denial::CodeRequired)?;
    let step = step_of(secret, code, now).filter(|step| *step > account.totp_step);
    account.totp_step = step.ok_or(Denial::WrongCredentials)?;
    Ok(())
}

/// The steps on either side count too, for a slow hand or a phone whose clock is off.
pub(super) fn step_of(secret: &[u8], code: &str, now: Timestamp) -> Option<i64> {
    let code = Some(code.replace(' ', "")).filter(|code| code.len() == 6)?.parse().ok()?;
    let step = now.0 / STEP_MILLIS;
    (step - 1..=step + 1).rfind(|step| code_at(secret, *step) == Some(code))
}

fn code_at(secret: &[u8], step: i64) -> Option<u32> {
    let mac = Hmac::<Sha1>::new_from_slice(secret).ok()?.chain_update(step.to_be_bytes());
    let mac = mac.finalize().into_bytes();
    let chosen = mac.get(usize::from(mac.last()? & 0xF)..)?.first_chunk()?;
    Some((u32::from_be_bytes(*chosen) & 0x7FFF_FFFF) % 1_000_000)
}

fn qr_svg(text: &str) -> Option<String> {
    let (code, mut path) = (QrCode::encode_text(text, QrCodeEcc::Medium).ok()?, String::new());
    for y in 0..code.size() {
        for x in (0..code.size()).filter(|x| code.get_module(*x, y)) {
            write!(path, "M{} {}h1v1h-1z", x + MARGIN, y + MARGIN).ok()?;
        }
    }
    let side = code.size() + 2 * MARGIN;
    Some(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {side} {side}" shape-rendering="crispEdges"><rect width="{side}" height="{side}" fill="#fff"/><path d="{path}"/></svg>"##
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_codes_are_those_of_the_rfc() {
        for (seconds, code) in [(59, "287082"), (1_111_111_109, "081 804"), (20_000_000_000, "353130")] {
            let step = step_of(b"12345678901234567890", code, Timestamp(seconds * 1000));
            assert_eq!(step, Some(seconds / 30));
        }
    }
}
