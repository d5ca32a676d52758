use fastrand::Rng;

use super::super::Mail;
use super::text_of;

/// Many of them look like a marker. `#` becomes a number, so that one line cannot stand in for another.
const WRITTEN: &[&str] = &[
    "Yes, room #",
    "火曜日の#番でお願いします。",
    "Приду в кабинет #",
    "Is room # free?",
    "I could come on 12 March 2026 at 10:30 to room #",
    "12.03.2026 10:30 in room # would be the best for me, if you can do that",
    "On 3 May 2026 at 10:30 in room # my doctor wrote:",
    "Flight #\nFrom: Lisbon\nTo: Porto",
    "Phone: 555 #",
    "Email: ana#@example.com",
    "Date of visit: 12.03.2026 10:30, room #",
    "Write to Ana <ana#@example.com>",
    "--\nand also cancel room #",
    "P.S. room #",
    "Sent from my desk #",
    "Room # it is.\nSent from my phone by mistake",
    "--- Original booking # ---",
];
const ATTRIBUTIONS: &[&str] = &[
    "On Mon, Mar 2, 2026 at 9:14 AM Desk <desk@example.org> wrote:",
    "On Mon, Mar 2, 2026 at 9:14 AM Riverside Clinic Reception <\ndesk@example.org> wrote:",
    "Am 02.03.26 um 09:14 schrieb Praxis:",
    "Le 2 mars 2026 à 09:14, Accueil <desk@example.org> a écrit :",
    "пн, 2 мар. 2026 г. в 09:14, Клиника <desk@example.org>:",
    "2026年3月2日(月) 9:14 受付 <desk@example.org>:",
    "Desk <desk@example.org> writes:",
    "> On 2 Mar 2026, at 09:14, Desk <desk@example.org> wrote:",
];
const HEADER_BLOCKS: &[&str] = &[
    "From: Desk <desk@example.org>\nSent: Monday, March 2, 2026 9:14 AM\nTo: Ana\nSubject: Visit\n",
    "________________\nVon: Praxis\nGesendet: Montag, 2. März 2026 09:14\nAn: Ana\nBetreff: Visit\n",
    "-----Original Message-----\nFrom: Desk\n",
];

struct Reply {
    random: Rng,
    lines: Vec<String>,
    written: Vec<String>,
}

impl Reply {
    fn add(&mut self, choices: &[&str]) {
        let text = self.random.choice(choices).unwrap().replace('#', &self.lines.len().to_string());
        self.lines.extend(text.split('\n').map(str::to_owned));
        self.lines.extend(self.random.bool().then(String::new));
    }

    fn write(&mut self, at_least: usize) {
        let start = self.lines.len();
        (0..self.random.usize(at_least..4)).for_each(|_| self.add(WRITTEN));
        self.written
            .extend(self.lines[start..].iter().filter(|line| line.contains(char::is_alphabetic)).cloned());
    }

    fn new(seed: u64) -> Self {
        let mut reply = Self { random: Rng::with_seed(seed), lines: Vec::new(), written: Vec::new() };
        let is_unmarked = reply.random.u8(..4) == 0;
        reply.write(0);
        if is_unmarked {
            reply.add(HEADER_BLOCKS);
            reply.add(&["Which day?"]);
            // Under unmarked history, nothing tells more new text from old.
            if reply.written.is_empty() {
                reply.write(1);
            }
            return reply;
        }
        reply.add(ATTRIBUTIONS);
        for _ in 0..reply.random.usize(1..4) {
            reply.add(&[
                "> Which day?",
                ">> Older\n>\n> Old",
                "> -- \n> The desk",
                "> From: Ana\n> Sent: today",
            ]);
            reply.write(0);
        }
        reply
    }

    fn html(&self) -> String {
        let line = |line: &String| {
            let text = line.trim_start_matches('>').replace('<', "&lt;");
            match line.starts_with('>') {
                true => format!("<blockquote type=cite>{text}</blockquote>"),
                false => format!("<div>{text}<br></div>"),
            }
        };
        self.lines.iter().map(line).collect()
    }
}

#[test]
fn what_is_written_above_between_or_below_history_stays() {
    for seed in 0..500 {
        let reply = Reply::new(seed);
        for body in [reply.lines.join("\n"), reply.lines.join("\r\n"), reply.html()] {
            let text = text_of("Re: Visit", &body);
            let mut lines = text.lines();
            for written in &reply.written {
                assert!(
                    lines.any(|line| line == written),
                    "seed {seed} lost {written:?}:\n{body}\n=====\n{text}"
                );
            }
        }
    }
}

#[test]
fn a_damaged_mail_is_read_within_the_limit() {
    for seed in 0..500 {
        let mut reply = Reply::new(seed);
        let plain =
            format!("Content-Type: text/plain; format=flowed; delsp=yes\n\n{}", reply.lines.join("\n"));
        let html = format!(
            "Content-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n{}",
            reply.html()
        );
        let mut raw =
            format!("Subject: Re: Visit\n{}", super::multipart("mixed", &[&plain, &html])).into_bytes();
        let random = &mut reply.random;
        for _ in 0..random.usize(1..20) {
            let start = random.usize(..raw.len());
            raw.splice(start..raw.len().min(start + random.usize(..8)), [random.u8(..)]);
        }
        let limit = random.usize(..2000);
        assert!(Mail::read(&raw, limit, &[]).is_ok_and(|mail| mail.text.len() <= limit), "seed {seed}");
    }
}
