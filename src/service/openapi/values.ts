// Schemas of the values that many routes share.

import { z } from 'zod';

export const count = z.int().nonnegative();
export const hex = (bytes: number): z.ZodString => z.string().regex(new RegExp(`^[0-9a-f]{${2 * bytes}}$`));
export const time = z.string().meta({ format: 'date-time' });

/** Canonical base64: the standard alphabet, padded, and with the unused bits of the last digit zero. */
export const base64 = z
  .string()
  .regex(/^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?$/)
  .meta({ contentEncoding: 'base64' });

export const hash = z
  .string()
  .regex(/^[A-Za-z0-9+/]{43}=$/)
  .meta({ id: 'Hash', description: 'A SHA-256 hash in base64.' });

/** A string that starts with a pattern. The rest is matched too, since some languages match only whole strings. */
export const startingWith = (start: RegExp): z.ZodString => z.string().regex(new RegExp(`^${start.source}[\\s\\S]*$`));

export const checkpoint = startingWith(/[^\n]+\n[0-9]+\n[A-Za-z0-9+/]{43}=\n/).meta({
  id: 'Checkpoint',
  description: 'A signed note, as c2sp.org/tlog-checkpoint defines it.',
});

export const tlogProof = startingWith(/c2sp\.org\/tlog-proof@v1\nextra /).meta({
  id: 'TlogProof',
  description: 'A c2sp.org/tlog-proof whose `extra` line is the leaf.',
});
