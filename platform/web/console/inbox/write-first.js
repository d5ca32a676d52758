/** @import {Channel} from '../lib/types.js' */
import { all, path, postOnce } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { channelKind, channelName } from '../lib/format.js';
import { ask, dialog, field, input, select } from '../lib/forms.js';

/** Starts a conversation with an address. */
export async function writeFirst() {
  /** @type {Channel[]} */
  const channels = await all('/v1/channels');
  if (!channels.length) {
    return dialog('Write first', h('p', {}, 'This needs a WhatsApp, SMS or email channel, and deskbell.toml has none yet.'));
  }
  const channel = select(channels.map(({ id }) => [id, channelName(id)]), { name: 'channel', onchange: adapt });
  const to = h('input', { name: 'to', required: true, autocomplete: 'off' });
  const subject = input('Subject', 'subject', { required: false });
  const hold = h('p', { class: 'callout warn' }, 'Unless they have written in the last 24 hours, the message is held and your template invites them to answer. Without a template it fails.');
  function adapt() {
    subject.hidden = channelKind(channel.value).icon !== 'mail';
    to.placeholder = subject.hidden ? '+351912345678' : 'ana@example.org';
    hold.hidden = !channels[channel.selectedIndex].has_window;
  }
  adapt();
  const message = field('Message', h('textarea', { name: 'message', required: true, rows: 5 }), 'You take the thread over until you hand it back.');
  return ask('Write first', [field('Channel', channel), field('To', to), subject, message, hold], 'Send', async (values) => {
    const body = { to: values.to.trim(), message: values.message, subject: (!subject.hidden && values.subject) || undefined };
    const { thread_id } = await postOnce(path`/v1/channels/${values.channel}/messages`, body);
    location.hash = path`#/inbox/${thread_id}`;
  });
}
