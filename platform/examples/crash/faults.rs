//! The faults. Each strikes while messages are flowing, and the next may come before it is mended.

use std::time::Duration;

use clap::ValueEnum;
use deskbell_platform::testing::Mishap;
use deskbell_sdk::Result;
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use crate::people::Crowd;
use crate::seen::Channel;
use crate::site::{LEASE, Site};
use crate::{Arguments, SetUp, lock};

const FAULTS_AT_ONCE: usize = 2;
const MISHAPS: [Mishap; 6] = [
    Mishap::Refused(131_000),
    Mishap::Failed(131_000),
    Mishap::NoStatus,
    Mishap::Unanswered { arrives: false, has_status: false },
    Mishap::Unanswered { arrives: true, has_status: false },
    Mishap::Unanswered { arrives: true, has_status: true },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Fault {
    /// `kill -9` of a node
    Kill,
    /// SIGTERM, as in a rolling restart
    Stop,
    /// A node is frozen past its lease
    Freeze,
    /// A node's connections to one server are cut, at once or after a silence longer than the lease
    Cut,
    /// The model fails, or breaks off or stalls in its answers
    Model,
    /// Meta and the mail server refuse sends, or leave their outcome unknown
    Provider,
    /// PostgreSQL crashes and recovers
    Database,
    /// `kill -9` of Temporal
    Temporal,
}

/// Each kind in turn, in a new order each round.
pub(crate) fn plan(arguments: &Arguments, random: &mut Rng) -> Result<Vec<Fault>> {
    let mut round = [Fault::value_variants(), &[Fault::Kill]].concat();
    round.retain(|fault| match fault {
        _ if !arguments.only.is_empty() && !arguments.only.contains(fault) => false,
        Fault::Database => arguments.set_up != SetUp::Sqlite,
        Fault::Temporal => arguments.set_up == SetUp::Temporal,
        _ => true,
    });
    if round.is_empty() {
        return Err("this set-up has none of those faults".into());
    }
    let rounds = std::iter::repeat_with(|| {
        random.shuffle(&mut round);
        round.clone()
    });
    Ok(rounds.flatten().take(arguments.faults).collect())
}

pub(crate) async fn inject(site: &Site, crowd: &Crowd<'_>, plan: &[Fault], mut random: Rng) -> Result<()> {
    let faults = plan.iter().enumerate().map(|(index, fault)| (index, *fault, random.fork()));
    let due = stream::iter(faults).then(async |(index, fault, mut random)| {
        sleep(Duration::from_millis(random.u64(200..1000))).await;
        let share = |index| crowd.messages * index / plan.len();
        crowd.let_write(share(index + 1));
        crowd
            .has_written(share(index) + (share(index + 1) - share(index)) * random.usize(50..100) / 100)
            .await;
        (fault, random)
    });
    let strikes = due.map(|(fault, random)| strike(site, crowd, fault, random));
    strikes.buffer_unordered(FAULTS_AT_ONCE).try_collect::<()>().await?;
    crowd.let_write(crowd.messages);
    Ok(())
}

async fn strike(site: &Site, crowd: &Crowd<'_>, fault: Fault, mut random: Rng) -> Result<()> {
    let node = &site.nodes[random.usize(..site.nodes.len())];
    let past_lease = LEASE.mul_f64(1.5 + random.f64() / 2.0);
    match fault {
        Fault::Kill | Fault::Stop => {
            let mut node = node.lock().await;
            node.end(if fault == Fault::Kill { "KILL" } else { "TERM" }).await?;
            sleep(Duration::from_millis(random.u64(..500))).await;
            node.start().await?;
        }
        Fault::Freeze => {
            let mut node = node.lock().await;
            node.signal("STOP")?;
            sleep(past_lease).await;
            node.signal("CONT")?;
        }
        Fault::Cut => {
            let silence = if random.bool() { past_lease } else { Duration::from_millis(20) };
            site.wires[random.usize(..site.wires.len())].cut_after(silence).await;
        }
        Fault::Model => *lock(&site.services.spoilt) += random.usize(5..40),
        Fault::Provider => crowd.spoil_sends(|channel, address| match channel {
            Channel::WhatsApp => {
                let mishap = MISHAPS[random.usize(..MISHAPS.len())];
                site.providers.meta.spoil_next(address, mishap);
                matches!(mishap, Mishap::Unanswered { arrives: true, .. })
            }
            Channel::Email => {
                let arrives = random.bool();
                site.providers.mail.spoil_next(address, if arrives { 0 } else { 451 });
                arrives
            }
            Channel::Chat => false,
        }),
        Fault::Database => site.postgres.as_ref().ok_or("no PostgreSQL")?.lock().await.restart().await?,
        Fault::Temporal => site.temporal.as_ref().ok_or("no Temporal")?.lock().await.restart().await?,
    }
    Ok(())
}
