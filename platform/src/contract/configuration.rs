use deskbell_sdk::Result;
use toml::Table;

use crate::config::{Config, Environment};

#[test]
fn every_recorded_key_is_taken_and_every_key_is_recorded() -> Result<()> {
    let text = std::fs::read_to_string(super::path("contract/deskbell.toml"))?;
    Config::parse(&text, "contract/deskbell.toml", &Environment::default())?;

    let (whole, mut unrecorded, mut tables) = (text.parse::<Table>()?, Vec::new(), 0);
    for header in [""].into_iter().chain(text.lines().filter(|line| line.starts_with('['))) {
        // The error for an unknown key lists the known ones. A table of names has no such error.
        let probe = text.replacen(header, &format!("{header}\nunknown_key = 'x'\n"), 1);
        let message = toml::from_str::<Config>(&probe)
            .err()
            .map(|error| error.message().to_owned())
            .unwrap_or_default();
        let Some(known) = message.strip_prefix("unknown field `unknown_key`") else { continue };
        let mut names = header.trim_matches(['[', ']']).split_terminator('.');
        let table = names.try_fold(&whole, |table, name| table.get(name)?.as_table()).ok_or(header)?;
        let missing = known.split('`').skip(1).step_by(2).filter(|key| !table.contains_key(*key));
        unrecorded.extend(missing.map(|key| format!("{header} {key}")));
        tables += 1;
    }
    assert!(tables > 15 && unrecorded.is_empty(), "add to contract/deskbell.toml: {unrecorded:#?}");
    Ok(())
}

#[test]
fn every_line_of_the_file_that_init_writes_can_be_used() -> Result<()> {
    let text = std::fs::read_to_string(super::path("examples/starter/declared.toml"))?.replace("\n# ", "\n");
    let names = text.split("${").skip(1).filter_map(|rest| rest.split('}').next());
    let environment = names.map(|name| (name.to_owned(), "value".to_owned())).collect();

    let config = Config::parse(&text, "declared.toml", &environment)?;

    assert_eq!((config.whatsapp.len(), config.email.len(), config.tools.len()), (1, 1, 1));
    Ok(())
}

#[test]
fn every_configuration_in_the_manual_and_in_deploy_is_taken() -> Result<()> {
    let mut examples =
        vec![("deploy".to_owned(), std::fs::read_to_string(super::path("../deploy/deskbell.toml"))?)];
    for entry in super::path("../docs").read_dir()? {
        let page = entry?.path();
        let text = String::from_utf8_lossy(&std::fs::read(&page)?).into_owned();
        let blocks = text.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
        examples.extend(blocks.map(|block| (page.display().to_string(), block.to_owned())));
    }
    assert!(examples.len() > 15);
    let mut faults = Vec::new();
    for (place, text) in examples {
        let names = text.split("${").skip(1).filter_map(|rest| rest.split('}').next());
        // It passes for any kind of secret.
        let environment = names.map(|name| (name.to_owned(), format!("whsec_{}", "A".repeat(32)))).collect();
        faults.extend(Config::parse(&text, &place, &environment).err());
    }
    assert!(faults.is_empty(), "{faults:#?}");
    Ok(())
}
