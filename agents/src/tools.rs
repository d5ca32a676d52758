//! What the model can do at the front desk.

mod symptoms;
mod visits;

use deskbell_sdk::Tool;

pub(crate) fn all() -> [Tool; 5] {
    [
        visits::book_appointment(),
        visits::list_visits(),
        visits::move_visit(),
        visits::cancel_visit(),
        symptoms::check_symptoms(),
    ]
}
