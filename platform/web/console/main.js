// Decides between the pages for those who are signed in and those who are not.

/** @import {Account} from './lib/types.js' */
import { Problem, calls, get } from './lib/api.js';
import { fill, h } from './lib/dom.js';
import { succession } from './lib/live.js';
import { failure } from './lib/parts.js';
import { shell } from './shell.js';
import { forgotPage, linkPage, signInPage } from './sign-in.js';

const app = document.getElementById('app') ?? document.body;
const nextSignal = succession();
/** @type {Account | undefined} */
let account;
/** @type {ReturnType<typeof shell> | undefined} */
let desk;

/** The page and the id in an address such as `#/inbox/ID`. */
function place() {
  const [, name = '', id = ''] = location.hash.split('/');
  try {
    return [name, decodeURIComponent(id)];
  } catch {
    return [name, ''];
  }
}

/** @param {Account} signedIn */
function enter(signedIn) {
  account = signedIn;
  // A one-time link has no place in the history.
  if (['setup', 'reset', 'forgot'].includes(place()[0])) history.replaceState(null, '', '#/inbox');
  show();
}

function show() {
  const [name, id] = place();
  const isLink = name === 'setup' || name === 'reset';
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  if (account && !isLink) {
    if (!desk) fill(app, (desk = shell(account, nextSignal())).element);
    return desk.go(name, id);
  }
  desk = undefined;
  nextSignal();
  fill(app, isLink ? linkPage(name === 'setup', id, enter) : name === 'forgot' ? forgotPage() : signInPage(enter));
  app.querySelector('input')?.focus();
}

async function start() {
  try {
    account = await get('/v1/session');
  } catch (error) {
    if (!(error instanceof Problem && error.status === 401)) return void fill(app, h('main', { class: 'gate' }, failure(error, start)));
  }
  window.addEventListener('hashchange', show);
  show();
}

calls.addEventListener('signedout', () => {
  if (!account) return;
  account = undefined;
  show();
});
start();
