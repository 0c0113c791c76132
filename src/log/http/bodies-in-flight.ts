import type { IncomingMessage } from 'node:http';
import { Transform, type Duplex } from 'node:stream';
import { Problem } from '../../service/http/problem.js';
import { MAX_BODY_BYTES, type LogConfig } from '../config.js';

/**
 * Each body counts for at least this much, so that many small bodies that never arrive cannot take all the connections.
 */
const MIN_CHARGED_BYTES = 64 * 1024;
/** One tenant's large bodies are worked on one at a time, so more would only wait in memory. */
const MAX_LARGE_BYTES = 1.5 * MAX_BODY_BYTES;

interface Body {
  bytes: number;
  /** Absent for a body that cannot outgrow its first charge. */
  meter?: Duplex;
}

interface TenantBodies {
  bytes: number;
  bodies: Set<Body>;
}

/**
 * Limits the memory of the bodies that are being read, and each tenant's share of it. A body is charged for the bytes
 * that have arrived, since declaring a length costs its sender nothing. When the memory is full, the tenant that holds
 * the most loses a body, so that a few tenants cannot shut out the rest.
 */
export class BodiesInFlight {
  readonly #capacity: number;
  readonly #share: number;
  readonly #tenants = new Map<string, TenantBodies>();
  #total = 0;

  constructor({ body_bytes, tenant_share }: LogConfig) {
    this.#capacity = body_bytes;
    this.#share = body_bytes * tenant_share;
  }

  /** Runs `read`, which must pass the body through the meter if it gets one. @throws a 429 or 503 problem. */
  async read<T>(name: string, request: IncomingMessage, read: (meter?: Duplex) => Promise<T>): Promise<T> {
    const tenant = this.#tenants.get(name) ?? { bytes: 0, bodies: new Set() };
    const body: Body = { bytes: 0 };
    this.#tenants.set(name, tenant);
    tenant.bodies.add(body);
    try {
      const refusal = this.#charge(tenant, body, MIN_CHARGED_BYTES);
      if (refusal) throw refusal;
      if (!(Number(request.headers['content-length']) <= MIN_CHARGED_BYTES)) body.meter = this.#meter(tenant, body);
      return await read(body.meter);
    } finally {
      this.#release(tenant, body);
      if (tenant.bodies.size === 0 && this.#tenants.get(name) === tenant) this.#tenants.delete(name);
    }
  }

  #meter(tenant: TenantBodies, body: Body): Duplex {
    let arrived = 0;
    const meter = new Transform({
      transform: (chunk: Buffer, _, done) => {
        arrived += chunk.length;
        done(this.#charge(tenant, body, Math.max(0, arrived - body.bytes)), chunk);
      },
    });
    // The reader reports the first error. One that comes after it has given up must not end the process.
    return meter.on('error', () => undefined);
  }

  /** Returns the problem with which to refuse the body, if these bytes do not fit. */
  #charge(tenant: TenantBodies, body: Body, bytes: number): Problem | undefined {
    body.bytes += bytes;
    tenant.bytes += bytes;
    this.#total += bytes;
    // One body always fits, because a small share would otherwise rule out a large request for good.
    const share = body.bytes > MIN_CHARGED_BYTES ? Math.min(this.#share, MAX_LARGE_BYTES) : this.#share;
    if (tenant.bytes > share && tenant.bodies.size > 1) {
      return new Problem(429, 'tenant-busy', `this tenant may send ${Math.floor(share)} bytes of bodies at once`);
    }
    while (this.#total > this.#capacity) {
      const busy = new Problem(503, 'busy', 'the log is reading as many bodies as it may');
      const largest = largestOf(this.#tenants.values());
      if (largest === tenant) return busy;
      const dropped = largestOf(largest.bodies);
      // A body with no meter cannot be stopped, but it is small, and from now on only the limit on connections counts it.
      dropped.meter?.destroy(busy);
      this.#release(largest, dropped);
    }
    return undefined;
  }

  #release(tenant: TenantBodies, body: Body): void {
    if (!tenant.bodies.delete(body)) return;
    tenant.bytes -= body.bytes;
    this.#total -= body.bytes;
  }
}

function largestOf<T extends { bytes: number }>(items: Iterable<T>): T {
  return [...items].reduce((most, item) => (item.bytes > most.bytes ? item : most));
}
