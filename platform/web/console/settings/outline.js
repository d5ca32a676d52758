// A JSON Schema as a few lines that a person can read.

const INDENT = '  ';

/**
 * @param {any} schema
 * @param {any} document what a `$ref` points into
 * @param {string[]} within the `$ref`s on the way here, since a type may contain itself
 * @returns {string}
 */
export function outline(schema, document, within = []) {
  const inner = (/** @type {any} */ part) => outline(part, document, within);
  if (typeof schema?.$ref === 'string') {
    /** @type {string[]} */
    const steps = schema.$ref.split('/').slice(1).map((/** @type {string} */ step) => decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~'));
    if (within.includes(schema.$ref)) return steps.at(-1) ?? 'itself';
    return outline(steps.reduce((found, step) => found?.[step], document), document, [...within, schema.$ref]);
  }
  if (schema?.const !== undefined) return JSON.stringify(schema.const);
  if (schema?.enum) return schema.enum.map((/** @type {unknown} */ value) => JSON.stringify(value)).join(' | ');
  const own = [schema?.type ?? []].flat().map((type) => {
    if (type === 'array') return `[${(schema.prefixItems ?? [schema.items]).map(inner).join(', ')}]`;
    return type === 'object' ? members(schema, inner) : type;
  });
  const parts = [own, (schema?.anyOf ?? schema?.oneOf ?? []).map(inner)].map((choices) => choices.join(' | '));
  return [...parts, ...(schema?.allOf ?? []).map(inner)].filter(Boolean).join(' & ') || 'any';
}

/** @param {any} schema @param {(part: any) => string} inner */
function members({ properties = {}, required = [], additionalProperties: others }, inner) {
  const lines = Object.entries(properties).flatMap(([name, part]) => [
    ...(part.description ? [`// ${part.description.replaceAll('\n', ' ')}`] : []),
    `${name}${required.includes(name) ? '' : '?'}: ${inner(part)}`,
  ]);
  if (others) lines.push(`…: ${inner(others)}`);
  return lines.length ? `{${['', ...lines].join('\n').replaceAll('\n', `\n${INDENT}`)}\n}` : '{}';
}
