//! Running an agent's hooks.

use std::sync::Arc;

use deskbell_sdk::hooks::{AfterContext, AfterModel, AfterTurn, BeforeContext};
use deskbell_sdk::internal::{HookFunction, Point, TurnHost};
use deskbell_sdk::{ErrorKind, InputKind, Result};

use super::call::ActiveCall;
use super::host::ActiveTurn;
use crate::runtime::Agent;
use crate::runtime::guard::catch_panic;

impl Agent {
    pub(super) fn hooks<P: Point>(&self) -> impl Iterator<Item = &HookFunction<P>> {
        self.definition.hooks.iter().filter_map(|hook| hook.downcast_ref())
    }

    pub(in crate::runtime) fn has_hook<P: Point>(&self) -> bool {
        self.hooks::<P>().next().is_some()
    }
}

impl ActiveTurn {
    /// Hands what `fill` makes from hook to hook. `None`, at no cost, if there are none. `place` is the same on a replay.
    pub(super) async fn pass<P: Point + Default>(
        self: &Arc<Self>,
        place: &str,
        fill: impl FnOnce(&mut P),
    ) -> Result<Option<P>> {
        let mut hooks: Vec<_> = self.agent().into_iter().flat_map(Agent::hooks::<P>).collect();
        if hooks.is_empty() {
            return Ok(None);
        }
        if P::IS_AFTER {
            hooks.reverse();
        }
        let name = format!("{place}/{}", if P::IS_AFTER { "after" } else { "before" });
        let (host, mut point): (Arc<dyn TurnHost>, _) =
            (Arc::new(ActiveCall::new(self.clone(), name, true)), P::default());
        fill(&mut point);
        for hook in hooks {
            point = catch_panic("a hook", hook((host.clone(), point))).await?;
        }
        Ok(Some(point))
    }

    /// What the hooks leave of a piece of context. `None` if one refuses it.
    pub(super) async fn screen_context(self: &Arc<Self>, name: &str, text: String) -> Result<Option<String>> {
        let place = format!("context/{name}");
        let screen = async {
            let before = self
                .pass(&place, |point: &mut BeforeContext| {
                    (point.name, point.text) = (name.into(), text.clone())
                })
                .await?;
            let text = before.map_or(text, |point| point.text);
            let after = self
                .pass(&place, |point: &mut AfterContext| {
                    (point.name, point.text) = (name.into(), text.clone())
                })
                .await?;
            Ok::<_, deskbell_sdk::Error>(after.map_or(text, |point| point.text))
        };
        screen
            .await
            .map(Some)
            .or_else(|error| if error.kind() == ErrorKind::Refused { Ok(None) } else { Err(error) })
    }

    /// Text is streamed only if it is for the user, and neither may a hook yet refuse it nor is it likely to be silence.
    pub(super) fn may_stream(&self) -> bool {
        self.claim.named_input.is_none()
            && self.history.input.kind() != InputKind::Notification
            && self
                .agent()
                .is_some_and(|agent| !agent.has_hook::<AfterModel>() && !agent.has_hook::<AfterTurn>())
    }
}
