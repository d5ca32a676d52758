// Stand-ins for what a desk talks to, besides its model.

import { createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';

import { serve } from './http.js';

const SECRET = 'the-secret-of-the-webhooks';
const NUMBER = '100000000000001';

async function deliver(server, path, headers, body) {
  const response = await fetch(server.url + path, { method: 'POST', headers, body });
  if (!response.ok) throw new Error(`${path} gave ${response.status}: ${await response.text()}`);
}

/** Meta, for the channel `whatsapp.main`. `sent` has the messages that it has taken. */
export async function startMeta(t, settings = '') {
  const sent = [];
  const url = await serve(t, (request, body, response) => {
    const id = `wamid.${randomUUID()}`;
    const message = request.url.endsWith('/messages') ? JSON.parse(body) : {};
    if (message.type) sent.push({ ...message, id });
    response.end(JSON.stringify({ id: '300000000000001', messages: [{ id }] }));
  });
  const webhook = (server, update) => {
    const value = { messaging_product: 'whatsapp', metadata: { phone_number_id: NUMBER }, ...update };
    const body = JSON.stringify({ object: 'whatsapp_business_account', entry: [{ id: '2', changes: [{ field: 'messages', value }] }] });
    const signature = `sha256=${createHmac('sha256', SECRET).update(body).digest('hex')}`;
    return deliver(server, '/webhooks/whatsapp/main', { 'x-hub-signature-256': signature }, body);
  };
  const timestamp = (hoursAgo = 0) => String(Math.floor(Date.now() / 1000) - hoursAgo * 3600);
  return {
    sent,
    texts: () => sent.map((message) => message.text?.body),
    config: `[whatsapp.main]
agent = "health-chat"
phone_number_id = "${NUMBER}"
app_secret = "${SECRET}"
verify_token = "${SECRET}"
access_token = "${SECRET}"
base_url = "${url}"
${settings}
`,
    write: (server, { from = '351912345678', name = 'Ana Costa', text, hoursAgo }) => webhook(server, {
      contacts: [{ profile: { name }, wa_id: from }],
      messages: [{ from, id: `wamid.${randomUUID()}`, timestamp: timestamp(hoursAgo), type: 'text', text: { body: text } }],
    }),
    report: (server, { id, to, biz_opaque_callback_data }, status, errors) => webhook(server, {
      statuses: [{ id, status, errors, timestamp: timestamp(), recipient_id: to, biz_opaque_callback_data }],
    }),
  };
}

/** A mail server that takes everything, for the channel `email.desk`. */
export async function startMail(t) {
  const smtp = createServer((socket) => {
    let isInMail = false;
    socket.write('220 ready\r\n');
    createInterface({ input: socket }).on('error', () => {}).on('line', (line) => {
      if (isInMail && line !== '.') return;
      isInMail = line === 'DATA';
      socket.write(isInMail ? '354 go on\r\n' : '250 ok\r\n');
    });
  });
  await once(smtp.listen(0, '127.0.0.1'), 'listening');
  t.after(() => smtp.close());
  return {
    config: `[email.desk]
agent = "health-chat"
address = "desk@clinic.example"
smtp_url = "smtp://127.0.0.1:${smtp.address().port}"
webhook_secret = "${SECRET}"
`,
    write(server, { name, address, subject, text, type = 'text/plain' }) {
      const encoded = (words) => `=?utf-8?B?${Buffer.from(words).toString('base64')}?=`;
      const mail = [`From: ${encoded(name)} <${address}>`, 'To: desk@clinic.example', `Subject: ${encoded(subject)}`,
        `Message-ID: <${randomUUID()}@example.org>`, `Content-Type: ${type}; charset=utf-8`, '', text];
      return deliver(server, '/webhooks/email/desk', { authorization: `Basic ${btoa(`mail:${SECRET}`)}` }, mail.join('\r\n'));
    },
  };
}

/** The agent `billing`, whose tool `refund` needs approval. `calls` has the arguments that reached it. */
export async function startBilling(t, result = 'Refunded.') {
  const calls = [];
  const url = await serve(t, (_, body, response) => {
    calls.push(JSON.parse(body));
    response.end(result);
  });
  const config = `[agents.billing]
instructions = "You answer questions about invoices."
tools = ["refund"]
[tools.refund]
description = "Refund an invoice."
url = "${url}"
approval = true
`;
  return { calls, config };
}
