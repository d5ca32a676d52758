import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { after } from 'node:test';

import axe from 'axe-core';
import { chromium } from 'playwright-core';

/** One for all of a file's tests. */
let browser;
after(async () => (await browser)?.close());

function launch() {
  const places = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'chromium'));
  const executablePath = process.env.CHROMIUM ?? places.find(existsSync);
  assert.ok(executablePath, 'Install chromium, or name the program in CHROMIUM.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/**
 * A page with cookies and storage of its own. Its `faults` are uncaught errors, dialogs and breaches of a content
 * security policy; end a test with `assertNoFaults`.
 * @param {import('node:test').TestContext} t
 * @param {import('playwright-core').BrowserContextOptions} [options]
 */
export async function openPage(t, options = {}) {
  const context = await (await (browser ??= launch())).newContext({ reducedMotion: 'reduce', ...options });
  t.after(() => context.close());
  const page = Object.assign(await context.newPage(), { faults: [] });
  page.on('pageerror', (error) => page.faults.push(error.stack));
  page.on('dialog', (dialog) => {
    page.faults.push(`a dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on('console', (message) => {
    if (/Content.Security.Policy|Trusted(HTML|Script)/i.test(message.text())) page.faults.push(message.text());
  });
  return page;
}

export function assertNoFaults(page) {
  assert.deepEqual(page.faults, []);
}

/** Fails on what axe-core finds serious or critical, in light and in dark. */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme });
    // Preloading would fetch style sheets, which a page's policy may forbid.
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ['violations'] }));
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    const found = serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    assert.deepEqual(found, [], `${page.url()} in ${colorScheme}: ${found.join('\n')}`);
  }
}
