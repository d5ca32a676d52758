//! Robots that carry no marker.

use super::*;

#[tokio::test]
async fn the_brake_counts_across_threads_tags_and_restarts() -> Result<()> {
    let mut rig = desk("messages_per_minute = 2\nmessages_per_day = 3").await?;
    let mut answered = Vec::new();
    for (index, minutes) in [0, 0, 0, 1, 1, 24 * 60].into_iter().enumerate() {
        rig.go_down_for(Duration::from_mins(minutes)).await?;
        let from = format!("tickets+{index}@example.org");
        rig.deliver(mail(&from, "", "We have your request")).await?;
        answered.push(rig.texts(&from).await?.len());
        rig.exchange(&format!("person{index}@example.org"), "", "Hi").await?;
    }
    assert_eq!(answered, [1, 1, 0, 1, 0, 1]);
    assert_eq!(rig.notices().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_forger_neither_floods_an_address_nor_spends_its_owners_share() -> Result<()> {
    for words in ["Hi", "STOP"] {
        let rig = desk(&format!("{TRUSTING}\nmessages_per_minute = 2")).await?;
        let first = rig.exchange(ANA, "", "Hi").await?;
        for _ in 0..4 {
            rig.deliver(mail(ANA, "", words)).await?;
        }
        assert_eq!(rig.texts(ANA).await?.len(), 2, "{words}");
        for headers in [VOUCHED, &citing(&first)] {
            assert_eq!(rig.exchange(ANA, headers, "Still me").await?.text, "re: Still me");
        }
    }
    Ok(())
}

#[tokio::test]
async fn two_desks_pointed_at_each_other_fall_silent() -> Result<()> {
    const OTHER: &str = "desk@shop.example";
    // The first mail begins a thread. Then each desk answers as many as its limit allows, by the minute or the day.
    for (strips, pause, keys, mails) in
        [(false, 0, "", 1), (true, 0, "", 22), (true, 600, "messages_per_day = 3", 8)]
    {
        let start = async |address| desk_with(&table("desk", address, keys).replace(UNBRAKED, "")).await;
        let desks = [(start(DESK).await?, OTHER), (start(OTHER).await?, DESK)];
        desks[0].0.speak(None, json!({ "text": "Hi", "to": OTHER })).await?;
        let mut count = 0;
        while let Some(mail) = desks[count % 2].0.server().received(desks[count % 2].1).get(count / 2) {
            count += 1;
            assert!(count <= mails, "they go on");
            let lines = mail.raw.split_inclusive('\n');
            let is_marker = |line: &str| line.starts_with("Auto-Submitted") || line.starts_with("X-Auto");
            let rig = &desks[count % 2].0;
            rig.set_time(rig.now() + Duration::from_secs(pause));
            rig.deliver(lines.filter(|line| !(strips && is_marker(line))).collect::<String>()).await?;
        }
        assert_eq!(count, mails);
        assert_eq!(desks[count % 2].0.notices().await?.len(), 1);
    }
    Ok(())
}

#[tokio::test]
async fn a_robot_that_answers_from_ever_new_addresses_is_braked() -> Result<()> {
    for (trust, by_token) in [("", false), ("", true), (VOUCHED, false)] {
        let rig = desk(&format!("{TRUSTING}\nmessages_per_minute = 3")).await?;
        let first = rig.exchange(ANA, trust, "Hi").await?;
        let (mut last, mut answered) = (first.clone(), 0);
        for case in 1000..1005 {
            let from = format!("case-{case}@example.org");
            let link = if by_token { format!("To: {}\n", header(&last, "Reply-To")) } else { citing(&last) };
            rig.deliver(mail(&from, &format!("{trust}{link}"), "We have your request")).await?;
            let Some(answer) = rig.server().received(&from).pop() else { break };
            (last, answered) = (answer, answered + 1);
        }
        assert_eq!((answered, rig.notices().await?.len()), (3, 1));
        rig.exchange(ANA, &format!("{trust}{}", citing(&first)), "Still me").await?;
    }
    Ok(())
}

#[tokio::test]
async fn past_the_mailboxs_hourly_total_staff_are_alerted_and_conversations_go_on() -> Result<()> {
    let rig = desk("total_messages_per_hour = 2").await?;
    let first = rig.exchange(ANA, "", "Hi").await?;
    let mut answered = Vec::new();
    for case in 0..3 {
        let from = format!("case-{case}@example.org");
        rig.deliver(mail(&from, "", "We have your request")).await?;
        answered.push(rig.texts(&from).await?.len());
    }
    assert_eq!(answered, [1, 0, 0]);
    assert_eq!(
        rig.notices().await?.iter().filter(|notice| notice.contains("total_messages_per_hour")).count(),
        1
    );
    rig.exchange(ANA, &citing(&first), "Still me").await?;
    rig.set_time(rig.now() + Duration::from_hours(1));
    rig.exchange(BEN, "", "Hi").await.map(drop)
}
