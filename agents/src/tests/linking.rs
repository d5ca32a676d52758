use super::*;

const PHONE: &str = "+351912345678";

async fn last_on_phone(desk: &Desk) -> Result<String> {
    desk.settle().await?;
    Ok(desk.whatsapp("main")?.received(PHONE).pop().ok_or("nothing has come")?.text)
}

/// Taps the template that announces the code, and reads that.
async fn read_code(desk: &Desk) -> Result<String> {
    desk.settle().await?;
    desk.whatsapp("main")?.tap(PHONE, "Show message").await?;
    desk.settle().await?;
    let messages = desk.whatsapp("main")?.received(PHONE);
    let code = messages.iter().find_map(|message| message.text.strip_prefix("Your code is "));
    Ok(code.ok_or("no code has come")?[..6].to_owned())
}

#[tokio::test]
async fn a_patient_books_on_the_web_links_whatsapp_and_is_known_there() -> Result<()> {
    let desk = clinic()?.whatsapp(AGENT, "").start().await?;
    book(&desk, "web", "10:00").await?;
    use_tool(&desk, "web", "link_address", json!({ "address": PHONE })).await?;
    desk.model().says("There it is.");
    let code = read_code(&desk).await?;
    assert_contains(told_to_model(&desk).concat(), "no visit booked");

    desk.model().says("Linked.");
    desk.chat_as(AGENT, "web", "web", &code).await?;
    assert_contains(told_to_model(&desk).concat(), "is now linked");

    desk.model().calls("cancel_visit", json!({ "date": DAY, "time": "10:00" })).says("One moment.");
    desk.whatsapp("main")?.write(PHONE, "Please drop my visit.").await?;
    desk.settle().await?;
    assert_contains(told_to_model(&desk).concat(), "next visit is on Wednesday 2027-01-06 at 10:00");
    assert_contains(last_said(&desk, "web").await?, "Cancelled");
    Ok(())
}

#[tokio::test]
async fn the_menu_links_a_number() -> Result<()> {
    let desk = clinic()?.whatsapp(AGENT, "").without_model().start().await?;
    desk.chat(AGENT, "web", &format!("book Ana {DAY} 10:00")).await?;
    assert_contains(desk.chat(AGENT, "web", "Link +351 912 345 678").await?, "sending a code");
    let code = read_code(&desk).await?;
    let wrong = if code == "000000" { "000001" } else { "000000" };
    assert_contains(desk.chat(AGENT, "web", wrong).await?, "wrong");
    assert_contains(desk.chat(AGENT, "web", &code).await?, "I will know you at +351912345678");
    desk.whatsapp("main")?.write(PHONE, "C").await?;
    assert_contains(last_on_phone(&desk).await?, "10:00, for Ana");
    Ok(())
}
