use std::collections::BTreeSet;

use clap::{Command, CommandFactory};
use deskbell_sdk::Result;

use crate::cli::Arguments;

fn all_commands(name: String, command: &Command) -> Vec<(String, &Command)> {
    let children = command.get_subcommands().filter(|child| child.get_name() != "help");
    let mut all: Vec<_> =
        children.flat_map(|child| all_commands(format!("{name} {}", child.get_name()), child)).collect();
    all.push((name, command));
    all
}

#[test]
fn every_command_flag_and_value_stays() -> Result<()> {
    let (mut root, mut lines) = (Arguments::command(), BTreeSet::new());
    root.build();
    for (name, command) in all_commands("deskbell".into(), &root) {
        let required = command.get_arguments().filter(|argument| argument.is_required_set()).count();
        lines.insert(format!("{name} needs {required} arguments"));
        for argument in command.get_arguments().filter(|argument| argument.get_id() != "help") {
            let flag = argument.get_long().map_or_else(
                || format!("argument {}", argument.get_index().unwrap_or(0)),
                |long| format!("--{long}"),
            );
            let takes_value = argument.get_action().takes_values();
            lines.insert(format!("{name} {flag}{}", if takes_value { " VALUE" } else { "" }));
            let values = argument.get_possible_values().into_iter().filter(|_| takes_value);
            lines.extend(values.map(|value| format!("{name} {flag} {}", value.get_name())));
        }
    }
    super::assert_keeps("commands", lines)
}

#[test]
fn the_help_of_every_command_has_an_example_of_it() {
    for (name, command) in all_commands("deskbell".into(), &Arguments::command()) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(
            command.get_about().is_some() && help.starts_with("Example") && help.contains(&name),
            "{name}"
        );
    }
}
