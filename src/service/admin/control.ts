import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import express, { type Router } from 'express';
import type { Logger } from 'pino';
import { z } from 'zod';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { OWNER_ONLY, replaceFile } from '../../files/files.js';
import { formatJsonFile, readJsonFile, versionOne } from '../../files/json-file.js';
import { StoreError } from '../../store/store.js';
import { readDatabaseUrl } from '../engine.js';
import { answerError } from '../http/app.js';
import { notFound, Problem } from '../http/problem.js';
import { createErrorResponder } from '../http/response-hooks.js';

// A running server holds the lock on its store, so a command that needs the store asks the server instead. The server
// listens for this on a separate loopback port, and requires a secret that it writes into its folder. Whoever can read
// that secret could read the store anyway.

const CONTROL_FILE = 'control.json';

const controlSchema = z.strictObject({ version: versionOne, port: z.int().min(1).max(65_535), secret: z.hex() });

/** Serves `routes` on the control port, and returns a function that stops it. */
export async function startControl(
  folder: string,
  routes: readonly Router[],
  logger: Logger,
): Promise<() => Promise<void>> {
  const secret = randomBytes(32).toString('hex');
  const digest = (header: string | undefined): Buffer => hash('sha256', header ?? '', 'buffer');
  const app = express().use(
    (request, _response, next) => {
      if (timingSafeEqual(digest(request.headers.authorization), digest(`Bearer ${secret}`))) return next();
      throw new Problem(401, 'bad-token', `this port takes the secret in ${CONTROL_FILE}`);
    },
    ...routes,
    () => {
      throw notFound('there is no such route');
    },
  );
  const server = app.use(answerError(createErrorResponder({ logger }))).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const path = join(folder, CONTROL_FILE);
  const { port } = server.address() as AddressInfo;
  // A full disk must not keep the server from serving what it has.
  await replaceFile(path, formatJsonFile({ version: 1, port, secret }), OWNER_ONLY).catch((error: unknown) =>
    logger.warn(`commands cannot reach this server: ${messageOf(error)}`),
  );
  return async () => {
    server.close().closeAllConnections();
    await rm(path, { force: true });
  };
}

/** Resolves to undefined if the store is locked, in which case the caller should ask the running server. */
export function unlessLocked<T>(opening: Promise<T>): Promise<T | undefined> {
  return opening.catch((error: unknown) => {
    if (error instanceof StoreError && error.code === 'locked') return undefined;
    throw error;
  });
}

/**
 * Calls a route on the control port of the server that is running on a folder.
 * @throws unless it answers with success.
 */
export async function callControl(folder: string, route: string, body?: Uint8Array | string): Promise<Response> {
  if (!existsSync(join(folder, CONTROL_FILE)) && (await readDatabaseUrl(folder)) !== undefined) {
    const advice = "If a server runs on it from another folder, such as a pod's, run this command there";
    throw new AnchorlogError(
      'locked',
      `the database of ${folder} is in use, and no server runs on ${folder}. ${advice}`,
    );
  }
  const response = await readJsonFile(join(folder, CONTROL_FILE), controlSchema)
    .then(({ port, secret }) => {
      const headers = { Authorization: `Bearer ${secret}` };
      return fetch(`http://127.0.0.1:${port}/${route}`, { method: 'POST', headers, body, redirect: 'error' });
    })
    .catch((cause: unknown) => {
      const message = `${folder} is locked by a process that is not a server, or does not answer: ${messageOf(cause)}`;
      throw new AnchorlogError('locked', message, { cause });
    });
  if (response.ok) return response;
  const { code, detail } = (await response.json().catch(() => ({}))) as { code?: string; detail?: string };
  throw new AnchorlogError(code ?? 'bad-answer', detail ?? `the server on ${folder} answered ${response.status}`);
}
