import { isTenant } from '../../proofs/anchor/names.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { isJsonObject } from '../../proofs/json/strict.js';
import { requireToken } from '../../proofs/read-tokens.js';
import { Endpoint, type HttpOptions, type HttpResponse, type RequestOptions } from './http.js';

export interface ConnectionOptions extends Omit<HttpOptions, 'readTokens'> {
  /** The log's URL. */
  url: string;
  token: string;
  /** The expected tenant. If given, the token must belong to it. */
  tenant?: string;
  /**
   * Why the requests are made. It is recorded in the tenant's events, and a token limited to one purpose requires it.
   */
  purpose?: string;
}

/** Makes requests to a log with one token. */
export class Connection {
  readonly endpoint: Endpoint;
  readonly #token: string;
  readonly #expectedTenant: string | undefined;
  readonly #purpose: string | undefined;
  #tenant: string | undefined;

  constructor(options: ConnectionOptions) {
    this.endpoint = new Endpoint(options.url, options);
    this.#token = requireToken(options.token);
    this.#expectedTenant = options.tenant;
    this.#purpose = options.purpose;
  }

  call(route: string, call: RequestOptions = {}): Promise<HttpResponse> {
    return this.endpoint.call(route, { ...call, query: { ...call.query, purpose: this.#purpose }, token: this.#token });
  }

  async text(route: string): Promise<string> {
    return this.endpoint.text(route, { token: this.#token });
  }

  async json(route: string, call?: RequestOptions): Promise<unknown> {
    return this.endpoint.parseJson((await this.call(route, call)).body);
  }

  /**
   * Asks the log once for the token's tenant, and checks that it is the expected one. Call it before the first write,
   * because another tenant's token would anchor that tenant's chain.
   */
  async tenant(): Promise<string> {
    if (this.#tenant) return this.#tenant;
    const answer = await this.json('v1/token');
    const tenant = isJsonObject(answer) ? answer.tenant : undefined;
    if (tenant === null)
      throw new AnchorlogError('missing-scope', "the operator's token has no tenant, and only manages tokens");
    if (!isTenant(tenant)) throw this.endpoint.badAnswer('did not say whose token this is');
    if (this.#expectedTenant !== undefined && tenant !== this.#expectedTenant) {
      throw new AnchorlogError('bad-argument', `the token is of the tenant "${tenant}", not "${this.#expectedTenant}"`);
    }
    this.#tenant = tenant;
    return tenant;
  }
}
