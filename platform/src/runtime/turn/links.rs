//! What `execute` and tool calls do to their user's addresses.

use deskbell_sdk::Result;
use deskbell_sdk::internal::{BoxFuture, Linker};

use super::host::ActiveTurn;
use super::journal::Action;
use super::remote::Acting;
use crate::runtime::linking::{LinkRefusal, NewLink, Unlinking};
use crate::runtime::storage_error;

macro_rules! linker_for {
    ($actor:ty) => {
        impl Linker for $actor {
            fn link(&self, address: String) -> BoxFuture<'_, Result<()>> {
                Box::pin(link(self, address))
            }

            fn unlink(&self, address: String) -> BoxFuture<'_, Result<()>> {
                Box::pin(unlink(self, address))
            }

            fn addresses(&self) -> BoxFuture<'_, Result<Vec<String>>> {
                Box::pin(addresses(self))
            }
        }
    };
}

linker_for!(ActiveTurn);
linker_for!(super::call::ActiveCall);

async fn link(acting: &impl Acting, written: String) -> Result<()> {
    let ActiveTurn { runtime, claim, .. } = acting.turn();
    let link = runtime.new_link(&claim.thread_id, &written).await?;
    let name = acting.actor().name(format!("link/{}", link.address.address));
    acting.act(name, |origin| Ok(Action::Link(Box::new(NewLink { origin, ..link })))).await.map(drop)
}

async fn unlink(acting: &impl Acting, written: String) -> Result<()> {
    let ActiveTurn { runtime, claim, .. } = acting.turn();
    let (address, thread_id) = (runtime.address(&written)?, claim.thread_id.clone());
    let name = acting.actor().name(format!("unlink/{}", address.address));
    acting.act(name, |origin| Ok(Action::Unlink(Unlinking { origin, thread_id, address }))).await.map(drop)
}

async fn addresses(acting: &impl Acting) -> Result<Vec<String>> {
    let ActiveTurn { runtime, claim, .. } = acting.turn();
    let read = async {
        runtime.outlast_outage(|| runtime.linked_addresses(&claim.thread_id)).await.map_err(storage_error)
    };
    acting.observe("addresses".into(), read).await
}

/// As the journal gives any action's.
pub(super) fn outcome(done: std::result::Result<(), LinkRefusal>) -> std::result::Result<String, String> {
    done.map(|()| String::new()).map_err(|refusal| refusal.to_string())
}
