//! The clinic's front desk.

use std::time::Duration;

use deskbell_sdk::Capability::{Image, Pdf, Tools};
use deskbell_sdk::{Agent, InputKind, Reply, Result, Skill, Turn, chat_agent, link_tools};
use deskbell_workflows::{
    BookedVisit, EMERGENCY_ADVICE, OPENING_HOURS, Symptoms, local_time, names_an_emergency, red_flag, scan,
    upcoming_visits,
};
use jiff::civil::Date;

use crate::tools::documents;
use crate::{menu, tools};

/// While a turn runs, later messages and what runs say wait for it, and either may concern an emergency.
const MODEL_TIME: Duration = Duration::from_secs(30);

/// Its needs are optional, so that the clinic also opens without a model that calls tools, as a plain menu.
pub(crate) fn health_chat() -> Agent {
    chat_agent("health-chat", execute)
        .tools(tools::all().into_iter().chain(link_tools()))
        .tools([deskbell_sdk::person_tool()])
        .skills([policies()])
        .wants("default", [Tools, Image, Pdf])
}

/// Compiled in, so that an installed binary needs no folder beside it.
fn policies() -> Skill {
    Skill::files([
        ("SKILL.md", include_str!("../skills/clinic-policies/SKILL.md")),
        ("references/fees.md", include_str!("../skills/clinic-policies/references/fees.md")),
    ])
}

async fn execute(turn: Turn) -> Result<Reply> {
    // Only a message is the user's own words.
    let message = (turn.input().kind() == InputKind::Message).then(|| turn.input().text());
    // First, and with no model to argue with the advice. It still waits for the thread's earlier turns.
    if let Some(text) = message.filter(|text| names_an_emergency(text)) {
        turn.start("red-flag", red_flag(), Symptoms::advised(text)).await?;
        return Ok(Reply::new(EMERGENCY_ADVICE));
    }

    let clinic = turn.env().get("CLINIC_NAME").unwrap_or("Maple Clinic");
    let now = local_time(turn.now(), turn.env())?;
    let visits = upcoming_visits(&turn.user(), &now).await?;
    let pages = documents::just_sent(&turn);
    if turn.has_model() {
        documents::keep_for_tool(&turn, &pages).await?;
        return turn
            .submit(turn.messages())
            .instructions(instructions(clinic, now.date(), visits.first()))
            .timeout(MODEL_TIME)
            .await;
    }
    if !pages.is_empty() {
        turn.start("scan", scan(), pages).await?;
        return Ok(Reply::new("Thank you. I will have a look."));
    }
    Ok(Reply::new(match message {
        Some(text) => menu::reply(&turn, text, clinic, &visits, &now).await?,
        None => menu::greeting(clinic),
    }))
}

/// Leaves out the time of day, and ends with what differs between patients, so that providers can cache it.
fn instructions(clinic: &str, today: Date, next_visit: Option<&BookedVisit>) -> String {
    let next_visit = match next_visit {
        // The name is quoted, since the user chose it.
        Some(visit) => {
            format!("The patient's next visit is on {}, under the name {:?}.", visit.slot, visit.name)
        }
        None => "The patient has no visit booked.".to_owned(),
    };
    format!(
        "You are the front desk of {clinic}. Today is {today}.\n\
         The clinic is open {OPENING_HOURS}. A visit takes half an hour and starts on the hour or half hour.\n\
         To book a visit, call book_appointment with the patient's name, the date and the time. \
         Ask for any of these that you have not been told. Add a phone only if the patient gives one.\n\
         For visits that are already booked, use list_visits, move_visit and cancel_visit.\n\
         The outcome reaches the patient in a separate message, so do not confirm a visit yourself.\n\
         If the activity block shows that somebody else has changed a visit, mention that first, even unasked.\n\
         If the patient describes symptoms that might be serious, call check_symptoms before anything else.\n\
         If the patient sends a referral letter or an insurance card, call scan.\n\
         If the patient wants to be known at another number or mail address, call link_address. A name proves nothing.\n\
         Never ask the patient to reply with a word such as stop, cancel, end or quit: by text, it unsubscribes them.\n\
         Answer briefly, and give no medical advice.\n\
         {next_visit}",
        today = today.strftime("%A %Y-%m-%d"),
    )
}
