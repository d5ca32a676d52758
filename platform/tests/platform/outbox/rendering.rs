//! Whatever is said becomes requests that Meta takes.

use reqwest::Method;

use super::*;

/// Gives what arrives of it. No part may be refused.
async fn render(rig: &Rig, mut input: Value) -> Result<Vec<PhoneMessage>> {
    let before = rig.meta().received(ANA).len();
    input["to"] = json!(ANA);
    // The time lets the next burst go at once.
    rig.set_time(rig.now() + 5 * MINUTE);
    rig.speak(None, input.clone()).await?;
    assert_eq!(tries(rig, ANA).into_iter().flatten().next(), None, "{input}");
    Ok(rig.meta().received(ANA).split_off(before))
}

#[tokio::test]
async fn markdown_is_converted_and_the_log_keeps_it() -> Result<()> {
    let rig = desk("").await?;
    let thread = rig.greet(ANA).await?;
    for (markdown, phone) in [
        (
            "# Plan\n**Go** *now*, [here](https://a.example).",
            "*Plan*\n\n*Go* _now_, here (https://a.example).",
        ),
        (
            "Pay at https://a.example/__x__/-_y_-/~~z~~ **today**",
            "Pay at https://a.example/__x__/-_y_-/~~z~~ *today*",
        ),
        ("[Map](https://a.example \"Back door\")", "Map (https://a.example) Back door"),
        ("|Day|\n|-|\n|Mon|closed|\n|Tue|", "*Day*\nMon | closed\nTue"),
        ("[Mon]: open\n[Mon]: late\n\nBye", "[Mon]: open\n[Mon]: late\n\nBye"),
        ("```Your code is\n1234\n```", "```Your code is\n1234```"),
    ] {
        assert_eq!(render(&rig, json!({ "text": markdown })).await?[0].text, phone);
        assert_eq!(rig.transcript(&thread).await?.pop(), Some(format!("assistant: {markdown}")));
    }
    Ok(())
}

#[tokio::test]
async fn a_long_text_goes_in_as_few_parts_as_fit() -> Result<()> {
    let rig = desk("").await?;
    rig.greet(ANA).await?;
    for (words, lengths) in [
        ("x".repeat(4096), &[4096][..]),
        ("x".repeat(4097), &[4096, 1]),
        ("🙂".repeat(2049), &[2048, 1]),
        (format!("**{}**", "x".repeat(4094)), &[4096]),
        (format!("{}\n\n{}", "x ".repeat(1500), "y ".repeat(1500)), &[2999, 2999]),
        (format!("x {} y", "\u{a0}".repeat(9000)), &[1, 1]),
    ] {
        let parts = render(&rig, json!({ "text": words })).await?;
        assert_eq!(parts.iter().map(|part| part.text.trim().chars().count()).collect::<Vec<_>>(), lengths);
    }
    Ok(())
}

#[tokio::test]
async fn choices_are_buttons_or_a_list_or_numbered_and_each_can_be_answered() -> Result<()> {
    let rig = desk("").await?;
    let thread = rig.greet(ANA).await?;
    for (count, title, body, forms) in [
        (3, 20, 1024, &["button"][..]),
        (4, 20, 10, &["list"]),
        (3, 21, 10, &["list"]),
        (3, 20, 1025, &["list"]),
        (10, 24, 4096, &["list"]),
        (2, 5, 4097, &["text", "button"]),
        (11, 5, 10, &["text"]),
        (2, 25, 10, &["text"]),
        (20, 256, 10, &["text", "text"]),
    ] {
        let choices: Vec<_> = (0..count).map(|index| format!("{index:x>title$}")).collect();
        let parts = render(&rig, json!({ "text": "q".repeat(body), "choices": choices })).await?;
        let form =
            |part: &PhoneMessage| part.request["interactive"]["type"].as_str().unwrap_or("text").to_owned();
        assert_eq!(parts.iter().map(form).collect::<Vec<_>>(), forms, "{count} of {title} after {body}");

        if forms.last() == Some(&"text") {
            assert!(parts[0].text.contains(&format!("\n2. {}", choices[1])));
            rig.meta().write(ANA, "2").await?;
        } else {
            rig.meta().tap(ANA, &choices[1]).await?;
        }
        assert_eq!(rig.transcript(&thread).await?.pop().as_deref(), Some("assistant: Thank you."));
        let run = rig.list("/v1/runs").await?.pop().ok_or("no run")?;
        assert_eq!(rig.output(text(&run["id"])).await?["answer"], choices[1]);
    }
    Ok(())
}

#[tokio::test]
async fn files_go_first_and_carry_a_short_text_as_their_caption() -> Result<()> {
    let rig = desk("").await?;
    rig.meta().write(ANA, "map").await?;
    assert_eq!(rig.seen(ANA).await?, ["(a map) *Here.*"]);
    assert_eq!(rig.last_to(ANA).request["type"], "image");

    let files = ["a.pdf", "application/pdf", "b.gif", "image/gif"];
    for (input, seen) in [
        (json!({ "text": "x".repeat(1024), "files": files }), &["(a.pdf) x…", "(b.gif)"][..]),
        (json!({ "text": "x".repeat(1025), "files": files }), &["(a.pdf)", "(b.gif)", "x…"]),
        (json!({ "text": "Ok?", "files": files, "choices": ["Yes"] }), &["(a.pdf)", "(b.gif)", "Ok? [Yes]"]),
    ] {
        let parts = render(&rig, input).await?;
        assert_eq!(parts.iter().map(shown).collect::<Vec<_>>(), seen);
        assert_eq!(parts[1].request["document"]["filename"], "b.gif");
    }
    Ok(())
}

#[tokio::test]
async fn a_files_address_is_signed_when_it_is_sent_and_lapses() -> Result<()> {
    let rig = desk(ANNOUNCED).await?;
    rig.speak(None, json!({ "text": "Held.", "to": ANA, "files": ["a", "text/plain", "b", "text/plain"] }))
        .await?;
    rig.advance(3 * DAY).await?;
    rig.greet(ANA).await?;
    assert_eq!(rig.seen(ANA).await?, ["<news>", "(a) Held.", "(b)", "re: hi"]);

    let (url, parts) = (rig.url()?, rig.meta().received(ANA));
    let path = |part: usize| text(&parts[part].request["document"]["link"]).replace(&url, "");
    let (first, second) = (path(1), path(2));
    let ((file, token), (other_file, _)) =
        first.rsplit_once('/').zip(second.rsplit_once('/')).ok_or("no token")?;
    assert_eq!(rig.keyless(Method::GET, &first).send().await?.text().await?, "a");
    for altered in [format!("{other_file}/{token}"), format!("{file}/9{token}"), format!("{file}/x")] {
        assert_eq!(refusal(rig.keyless(Method::GET, &altered)).await?, "403 invalid_signature");
    }
    rig.advance(DAY + MINUTE).await?;
    assert_eq!(refusal(rig.keyless(Method::GET, &first)).await?, "403 invalid_signature");
    Ok(())
}

#[tokio::test]
async fn any_text_goes_in_parts_that_fit_and_loses_no_word() -> Result<()> {
    let marks = [
        " ",
        " ",
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        "    ",
        "*",
        "**",
        "_",
        "~~",
        "`",
        "```",
        "# ",
        "> ",
        "- ",
        "1. ",
        "|",
        "\n|-|-|\n",
        "[",
        "]",
        "](",
        ")",
        "]: ",
        "![",
        "\"",
        "<",
        ">",
        "\\",
        "&amp;",
        "---",
        "https://",
        "\0",
        "é",
        "好。",
        "👩‍👩‍👧",
        "\u{301}",
        "\u{a0}",
        "\u{2028}",
        "\u{202e}",
        "\u{3000}",
    ];
    let (rig, mut random) = (desk("sends_per_second = 1000").await?, fastrand::Rng::with_seed(17));
    rig.greet(ANA).await?;
    for _ in 0..30 {
        let (mut markdown, mut words) = (String::from("."), Vec::new());
        for _ in 0..[20, 200, 2000][random.usize(..3)] {
            let mark = marks[random.usize(..marks.len())];
            if random.u8(..4) == 0 {
                words.push(format!("W{}X", words.len()));
                markdown.extend(words.last().map(String::as_str));
            }
            markdown += &mark.repeat(if random.u16(..1500) == 0 { 9000 / mark.len() } else { 1 });
        }
        // The stand-in refuses a part that is empty or too long.
        let parts = render(&rig, json!({ "text": markdown })).await?;
        let arrived: String = parts.iter().map(|part| part.text.as_str()).collect();
        assert!(!parts.is_empty());
        assert_eq!(words.iter().find(|word| !arrived.contains(*word)), None, "{markdown:?}");
    }
    Ok(())
}
