//! What the model can do at the front desk.

pub(crate) mod documents;
mod symptoms;
mod visits;

use deskbell_sdk::Tool;

pub(crate) fn all() -> [Tool; 6] {
    [
        visits::book_appointment(),
        visits::list_visits(),
        visits::move_visit(),
        visits::cancel_visit(),
        symptoms::check_symptoms(),
        documents::scan_document(),
    ]
}
