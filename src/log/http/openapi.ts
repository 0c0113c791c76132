import { openApiDocument } from '../../service/openapi/document.js';
import type { Operation } from '../../service/openapi/operation.js';
import { readOperations } from '../../service/openapi/read-operations.js';
import {
  PRIVATE_READS,
  PUBLIC_READS,
  READ_TOKEN_SCHEME,
  serverOperations,
  type ReadSecurity,
} from '../../service/openapi/server-operations.js';
import type { LogConfig } from '../config.js';
import { writeOperations } from './operations.js';
import { tokenOperations } from './token-operations.js';

/** A private log also lets any tenant's token read. The operator's token may not, since it only manages tokens. */
const PRIVATE_LOG: ReadSecurity = {
  security: [...PRIVATE_READS.security!, { tenantToken: [] }],
  refusals: [...PRIVATE_READS.refusals, '403 missing-scope'],
};

/** Builds the log's OpenAPI document. @param hosted the operations that `src/records/` adds to the log. */
export function describeLog(config: Pick<LogConfig, 'read_token_sha256'>, hosted: Operation[]): object {
  const isPrivate = config.read_token_sha256 !== undefined;
  const guard = isPrivate ? PRIVATE_LOG : PUBLIC_READS;
  return openApiDocument({
    title: 'anchorlog log',
    summary: 'A transparency log that anchors audit chains, and hosts them.',
    tokens: {
      tenantToken: 'From `POST /v1/tokens`. Its tenant is the tenant of the request. No scope implies another.',
      operatorToken: "From `operator.token` in the log's folder. It only manages tokens.",
      ...(isPrivate && READ_TOKEN_SCHEME),
    },
    operations: [
      ...writeOperations,
      ...hosted,
      ...readOperations({ guard, isLog: true }),
      ...tokenOperations,
      ...serverOperations(guard, ['503 not-ready', '503 stopping']),
    ],
  });
}
