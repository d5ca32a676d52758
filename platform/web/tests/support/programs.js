import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Runs a program of the Python environment that `.ci/run` makes. A failure has all that it printed. */
export async function runPython(name, args, options) {
  const program = fileURLToPath(new URL(`../../node_modules/.venv/bin/${name}`, import.meta.url));
  return promisify(execFile)(program, args, { maxBuffer: 64e6, env: {}, ...options }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
}
