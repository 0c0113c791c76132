// This folder receives OpenTelemetry's spans and log records over OTLP/HTTP, and has the recorder write those of tools,
// agents and models as `action.observed`. Start with `otlpRoutes` below, then intake.ts and conventions.ts. An exporter
// sends a batch again only after a 503, and drops it after any other answer. So whatever may pass is a 503, and a 200
// means that the records are on disk.

import type { IncomingMessage, ServerResponse } from 'node:http';
import { Transform } from 'node:stream';
import type { Request, Router } from 'express';
import type { Recorder } from '../../recorder/recorder.js';
import { reply, strictRouter } from '../../service/http/app.js';
import { Problem } from '../../service/http/problem.js';
import { readRawBody } from '../../service/http/request.js';
import { MAX_BODY_BYTES } from '../bodies.js';
import { SIGNALS, type Encoding } from './encodings.js';
import { Intake, type IntakeOptions } from './intake.js';
import { json } from './json.js';
import { MAX_HELD_BYTES, MAX_REQUESTS } from './limits.js';

export function otlpRoutes(recorder: Recorder, options: IntakeOptions): Router {
  const router = strictRouter();
  const intake = new Intake(recorder, options);
  const held = { requests: 0, bytes: 0 };
  const busy = (): Problem => new Problem(503, 'busy', 'too many exports are arriving or waiting');

  for (const [path, signal] of Object.entries(SIGNALS)) {
    router.post(path, async (request, response) => {
      const encoding = await encodingOf(request);
      if (!encoding) throw new Problem(415, 'bad-type', 'send application/x-protobuf or application/json');
      const packing = request.headers['content-encoding']?.toLowerCase() || 'identity';
      if (packing !== 'gzip' && packing !== 'identity')
        throw new Problem(415, 'bad-encoding', 'send the body as it is, or in gzip');

      let bytes = 0;
      const meter = new Transform({
        transform(chunk: Buffer, _, pass): void {
          bytes += chunk.length;
          held.bytes += chunk.length;
          pass(held.bytes > MAX_HELD_BYTES ? busy() : null, chunk);
        },
      });
      try {
        if (++held.requests > MAX_REQUESTS) throw busy();
        const body = await readRawBody(request, { limit: MAX_BODY_BYTES, meter });
        const rejections = await intake.record({ signal, encoding, body, isGzipped: packing === 'gzip' });
        reply(response, encoding.type, encoding.encodeAnswer(signal, rejections));
      } finally {
        meter.destroy();
        held.requests--;
        held.bytes -= bytes;
      }
    });
  }
  return router;
}

export function isExport({ path }: Request): boolean {
  return Object.hasOwn(SIGNALS, path);
}

/** Sends an error as OTLP asks: a `Status` in the request's own type, or in JSON if that is unknown. */
export async function sendStatus(response: ServerResponse, { status, message, retrySeconds }: Problem): Promise<void> {
  const encoding = (await encodingOf(response.req)) ?? json;
  if (status === 401) response.setHeader('WWW-Authenticate', 'Bearer');
  if (status === 503) response.setHeader('Retry-After', retrySeconds);
  reply(response, encoding.type, encoding.encodeStatus(message), status);
}

async function encodingOf({ headers }: IncomingMessage): Promise<Encoding | undefined> {
  const type = headers['content-type']?.split(';', 1)[0]!.trim().toLowerCase();
  if (type === 'application/x-protobuf') return (await import('./protobuf.js')).binary;
  return type === json.type ? json : undefined;
}
