//! The fields of a referral letter and of an insurance card. The model reads their doc comments.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Fill in the one that the document is. If it is neither, or cannot be read, leave both null.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Reading {
    referral: Option<Referral>,
    insurance_card: Option<InsuranceCard>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(super) struct Referral {
    patient: Field,
    /// The doctor or the practice that wrote it.
    referred_by: Field,
    /// In a few words.
    reason: Option<Field>,
    /// As YYYY-MM-DD.
    date: Option<Field>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(super) struct InsuranceCard {
    /// The insured person's name.
    member: Field,
    insurer: Field,
    member_number: Field,
    /// As it is printed.
    valid_until: Option<Field>,
}

// One short line, so that no field can pass for another in what the patient confirms.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Field(#[schemars(length(min = 1, max = 150), pattern(r"^[^\r\n]*$"))] String);

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Document {
    Referral(Referral),
    InsuranceCard(InsuranceCard),
}

impl Reading {
    pub(super) fn into_document(self) -> Option<Document> {
        self.referral.map(Document::Referral).or(self.insurance_card.map(Document::InsuranceCard))
    }
}

impl Document {
    /// In user memory, where it replaces the last of its kind.
    pub(super) fn key(&self) -> &'static str {
        match self {
            Self::Referral(_) => "document/referral",
            Self::InsuranceCard(_) => "document/insurance-card",
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (title, fields) = match self {
            Self::Referral(Referral { patient, referred_by, reason, date }) => (
                "referral letter",
                [
                    ("Patient", Some(patient)),
                    ("Referred by", Some(referred_by)),
                    ("Reason", reason.as_ref()),
                    ("Date", date.as_ref()),
                ],
            ),
            Self::InsuranceCard(InsuranceCard { member, insurer, member_number, valid_until }) => (
                "insurance card",
                [
                    ("Member", Some(member)),
                    ("Insurer", Some(insurer)),
                    ("Member number", Some(member_number)),
                    ("Valid until", valid_until.as_ref()),
                ],
            ),
        };
        write!(f, "I read this from your {title}:")?;
        let mut filled = fields.into_iter().filter_map(|(label, field)| Some((label, &field?.0)));
        filled.try_for_each(|(label, value)| write!(f, "\n- {label}: {value}"))
    }
}
