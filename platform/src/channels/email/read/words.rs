//! The words of mail clients, in lower case unless their case matters.

pub(super) const WROTE: &[&str] = &[
    "wrote", "writes", "écrit", "schrieb", "escribió", "escreveu", "scritto", "schreef", "skrev",
    "kirjoitti", "napisał", "pisze", "napsal", "napísal", "написал", "написав", "пишет", "írta",
    "scris", "yazdı", "escriure", "έγραψε", "kirjutas", "rašė", "rakstīja", "menulis", "viết",
    "napisao", "写道", "寫道", "書きました", "メッセージ", "メール", "작성", "เขียนว่า", "כתב", "מאת", "كتب", "लिखा",
];

pub(super) const FROM: &[&str] = &[
    "from", "von", "de", "da", "van", "fra", "från", "frá", "od", "от", "від", "lähettäjä",
    "feladó", "kimden", "de la", "από", "dari", "từ", "发件人", "寄件者", "差出人", "送信者", "보낸 사람", "보낸사람",
    "מאת", "من", "mittente", "expéditeur", "absender", "จาก",
];

/// Labels that a form or a travel request would not have.
pub(super) const SENT_OR_SUBJECT: &[&str] = &[
    "sent", "gesendet", "envoyé", "enviado", "enviada", "enviado el", "enviada em", "inviato",
    "verzonden", "skickat", "sendt", "wysłano", "отправлено", "lähetetty", "odesláno", "发送时间",
    "寄件日期", "送信日時", "보낸 날짜", "subject", "betreff", "objet", "sujet", "asunto", "assunto", "oggetto",
    "onderwerp", "ämne", "emne", "temat", "тема", "aihe", "předmět", "tárgy", "konu", "subiect",
    "θέμα", "主题", "主旨", "件名", "제목", "נושא", "الموضوع",
];

pub(super) const ORIGINAL: &[&str] = &[
    "origin", "ursprüng", "ursprung", "oorspronkelijk", "oprindelig", "opprinnelig", "alkuperäinen",
    "oryginal", "původní", "eredeti", "исходное", "orijinal", "reply message", "原始", "原邮件", "元の",
    "원본",
];

pub(super) const FORWARDED: &[&str] = &[
    "forwarded", "weitergeleitet", "transféré", "réexpédié", "reenviado", "encaminhada",
    "reencaminhada", "inoltrato", "doorgestuurd", "vidarebefordrat", "videresendt", "välitetty",
    "przekazana", "přeposlaná", "пересылаемое", "пересланное", "转发", "轉寄", "転送", "전달",
];

pub(super) const MESSAGE: &[&str] = &[
    "mess", "mens", "mesaj", "mail", "nachricht", "bericht", "meddel", "melding", "viesti",
    "wiadomo", "zpráva", "üzenet", "сообщение", "письмо", "ileti", "邮件", "郵件", "メッセージ", "メール",
    "메시지", "메일",
];

/// What comes before the date of an attribution.
pub(super) const OPENERS: &[&str] = &[
    "On", "Le", "Am", "El", "Em", "Il", "Op", "Den", "Dne", "Dnia",
];

/// Words in lower case that an attribution has after its date, or within a name.
pub(super) const FILLERS: &[&str] = &[
    "a", "ha", "am", "pm", "a.m", "p.m", "uhr", "h", "kl", "uur", "u", "ч", "г", "de", "da", "do",
    "du", "van", "von", "der", "het", "volgende", "geschreven", "följande", "følgende",
    "użytkownik", "пользователь", "uživatel", "via",
];

/// By these a sender says that their answers are within the history, where nothing marks them.
pub(super) const ANSWERS_WITHIN: &[&str] = &[
    "inline", "in-line", "in line", "in red", "in blue", "in bold", "in caps", "im text", "in rot",
    "dans le texte", "en rouge", "entre líneas", "en rojo", "in green", "in italics", "in capitals",
    "highlighted", "my answers", "my replies", "my responses", "my comments", "answered your",
    "answered each", "answered the question", "answers to your", "meine antworten", "in blau",
    "fragen beantwortet", "mes réponses", "en bleu", "en gras", "répondu à vos", "mis respuestas",
    "en azul", "en negrita", "minhas respostas", "em vermelho", "a vermelho", "em azul",
    "mie risposte", "in rosso", "in blu", "in grassetto", "nel testo", "mijn antwoorden",
    "in het rood", "in rood", "mina svar", "mine svar", "moje odpowiedzi", "na czerwono",
    "мои ответы", "красным", "红色", "紅色", "赤字", "インライン", "빨간",
];
/// These may say the same, but often only refer to the history.
pub(super) const BELOW: &[&str] = &[
    "below", "unten", "ci-dessous", "abajo", "abaixo", "qui sotto", "di seguito", "hieronder", "nedan",
    "nedenfor", "poniżej", "ниже", "下面", "如下", "下記", "아래",
];

/// By these a sender hands somebody else's mail to the desk.
pub(super) const BRINGING_IN: &[&str] = &[
    "adding ", "looping ", "copying ", "cc'ing", "ccing", "cc-ing", "in cc", "in copy", "forwarding",
    "passing this", "fyi", "book this", "this?", "these?", "in kopie", "leite ", "en copie",
    "j'ajoute", "transfère", "en copia", "reenvío", "em cópia", "encaminho", "in copia", "inoltro",
    "in de cc", "в копию", "пересылаю", "抄送",
];

pub(super) const GREETINGS: &[&str] = &[
    "hi", "hello", "hey", "dear", "good", "hallo", "guten", "bonjour", "hola", "buenos", "buenas",
    "olá", "bom", "boa", "ciao", "buongiorno", "salve", "hoi", "hej", "hei", "здравствуйте", "你好", "您好",
];

/// In the name of a small image, these tell that a person pasted it, or else that it is an ornament.
pub(super) const PASTED_IMAGES: &[&str] = &[
    "screen", "bildschirm", "captur", "scherm", "skärm", "zrzut", "снимок", "截图", "截屏", "スクリーン",
    "스크린", "paste", "clipboard", "snip", "photo", "foto", "scan", "img_", "image.",
];
pub(super) const ORNAMENTS: &[&str] = &[
    "logo", "icon", "signature", "banner", "spacer", "facebook", "instagram", "linkedin", "twitter",
];

pub(super) const FOOTER_VERBS: &[&str] = &[
    "sent from", "sent via", "sent with", "sent using", "get outlook", "gesendet", "envoyé",
    "obtenir outlook", "télécharger outlook", "enviado", "obter o outlook", "obtener outlook",
    "inviato", "verzonden", "verstuurd", "skickat", "sendt", "lähetetty", "wysłane", "odesláno",
    "отправлено", "надіслано", "küldve", "gönderildi", "trimis", "发自", "從我的", "から送信", "에서 보냄",
    "נשלח", "outlook für", "outlook voor",
];

pub(super) const DEVICES: &[&str] = &[
    "iphone", "ipad", "android", "ios", "galaxy", "samsung", "blackberry", "huawei", "xperia",
    "pixel", "windows", "outlook", "yahoo", "gmail", "proton", "aol", "smartphone", "mobile",
    "phone", "tablet", "mailbox", "sparrow", "手机",
];

/// Words in lower case that a stock footer has after its device.
pub(super) const FOOTER_ENDS: &[&str] = &[
    "device", "wireless", "handheld", "mail", "email", "e-mail", "secure", "app", "for", "on",
    "from", "the", "network", "using", "with", "mit", "für", "pour", "para", "per", "voor",
    "sécurisée", "seguro",
];
