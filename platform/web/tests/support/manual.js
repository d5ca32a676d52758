import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

/** The code blocks of one language on a page of the manual. */
export function examples(page, language) {
  const text = readFileSync(new URL(`../../../../docs/${page}.md`, import.meta.url), 'utf8');
  const blocks = text.split(`\`\`\`${language}\n`).slice(1).map((rest) => rest.split('```')[0]);
  assert.ok(blocks.length, `${page}.md has no ${language}`);
  return blocks;
}

/** The manual's address for a server. */
export const DESK = 'https://desk.clinic.example';

/** Loads an example as a module, with its imports taken from this package. */
export function load(source) {
  const resolved = source.replace(/from '([^']+)'/g, (_, name) => `from '${import.meta.resolve(name)}'`);
  return import(`data:text/javascript,${encodeURIComponent(resolved)}`);
}
