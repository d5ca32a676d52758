//! Every file of the console. A browser test fails if one on disk is missing here.

macro_rules! assets {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../../web/console/", $name)))),*] };
}

pub(super) const PAGE: &str = include_str!("../../web/console/index.html");

pub(super) const ASSETS: &[(&str, &str)] = assets![
    "css/base.css",
    "css/inbox.css",
    "css/pages.css",
    "css/parts.css",
    "css/shell.css",
    "css/thread.css",
    "icon.svg",
    "inbox/composer.js",
    "inbox/list.js",
    "inbox/log.js",
    "inbox/message.js",
    "inbox/page.js",
    "inbox/scroller.js",
    "inbox/side.js",
    "inbox/thread.js",
    "inbox/transcript.js",
    "inbox/turn.js",
    "inbox/write-first.js",
    "keys.js",
    "lib/api.js",
    "lib/dom.js",
    "lib/format.js",
    "lib/forms.js",
    "lib/icons.js",
    "lib/live.js",
    "lib/parts.js",
    "main.js",
    "playground/page.js",
    "playground/simulated.js",
    "playground/web.js",
    "runs/page.js",
    "runs/run.js",
    "settings/account.js",
    "settings/audit.js",
    "settings/channels.js",
    "settings/keys.js",
    "settings/page.js",
    "settings/staff.js",
    "shell.js",
    "sign-in.js",
    "usage/page.js",
    "usage/plot.js",
    "work.js",
];
