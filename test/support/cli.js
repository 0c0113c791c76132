import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { anchorlog, output, scratch } from './commands.js';
import { aatChain, jsonLines } from './chains.js';
import { call, mockServer } from './servers.js';

/** The path of a new file that holds these records, or this text or these bytes. */
export function fileOf(content) {
  const path = join(scratch(), 'file');
  writeFileSync(path, Array.isArray(content) ? jsonLines(content) : content);
  return path;
}

export const chainOf = (chain, length, fields) => aatChain(length, { chain_id: chain, ...fields });

export function anchorRecords({ env }, records, ...args) {
  return output(anchorlog(['anchor', fileOf(records), ...args], { env }));
}

/** The report of `verify --json`, with the exit code as `code`. */
export async function verifyJson({ env }, content, chain, ...args) {
  const { code, stdout, stderr } = await anchorlog(['verify', fileOf(content), '--chain', chain, '--json', ...args], {
    env,
  });
  if (stderr) throw new Error(`verify exited ${code}: ${stderr}`);
  return { code, ...JSON.parse(stdout) };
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
