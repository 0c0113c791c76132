import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { anchorlog, output, scratch } from './commands.js';
import { aatChain, jsonLines } from './chains.js';
import { call, mockServer } from './servers.js';

/** The path of a new file that holds these records, or this text or these bytes. */
export function fileOf(content) {
  const path = join(scratch(), 'file');
  writeFileSync(path, Array.isArray(content) ? jsonLines(content) : content);
  return path;
}

/** The path of a new folder that holds such files, by their paths in it. */
export function folderOf(files) {
  const folder = scratch();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), Array.isArray(content) ? jsonLines(content) : content);
  }
  return folder;
}

export const chainOf = (chain, length, fields) => aatChain(length, { chain_id: chain, ...fields });

export function anchorRecords({ env }, records, ...args) {
  return output(anchorlog(['anchor', fileOf(records), ...args], { env }));
}

/** What a command prints under `--json`, with the exit code as `code`. */
export async function reportOf({ env, cwd, clock }, ...args) {
  const { code, stdout, stderr } = await anchorlog([...args, '--json'], { env, cwd, clock });
  // Only `history` remarks on silent servers beside its report.
  if (code === 2 || (stderr && args[0] !== 'history')) throw new Error(`${args[0]} exited ${code}: ${stderr}`);
  return { code, ...JSON.parse(stdout) };
}

export function verifyJson({ env }, content, chain, ...args) {
  return reportOf({ env }, 'verify', fileOf(content), '--chain', chain, ...args);
}

/** The arguments that a shell makes of the pattern's first group, as when a user pastes it from what was printed. */
export function pasted(printed, pattern) {
  const text = [printed].flat().join('\n');
  const [, words] = pattern.exec(text) ?? [];
  if (!words) throw new Error(`${pattern} is not in: ${text}`);
  return execFileSync('sh', ['-c', `printf '%s\\0' ${words}`], { encoding: 'utf8' })
    .split('\0')
    .slice(0, -1);
}

/** Asserts an exit code, and a one-line complaint that names the cause. */
export function refuses(t, { code, stderr }, cause, expectedCode = 2) {
  t.equal(code, expectedCode, `exits ${expectedCode} for ${cause}`);
  t.match(stderr, cause);
  t.notMatch(stderr, /^\s+at /m, 'no stack trace');
}

/** A proxy for `target`. `tamper(path, forward)` gives the answer; `forward(path)` gets the real one. */
export function tamperingProxy(t, target, tamper) {
  return mockServer(t, async (request, response, body) => {
    const token = request.headers.authorization?.replace('Bearer ', '');
    const forward = (path = request.url) => call(target + path, { token, body: body.length > 0 ? body : undefined });
    const { status = 200, json, bytes } = await tamper(request.url, forward);
    response.writeHead(status).end(json === undefined ? bytes : JSON.stringify(json));
  });
}
