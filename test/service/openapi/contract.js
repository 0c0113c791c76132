import Ajv from 'ajv/dist/2020.js';
import { call } from '../../support/servers.js';

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i;
const FORMATS = { 'date-time': RFC_3339, int64: true, binary: true };
/** Headers that mean something to a client, and so may be on no answer that does not describe them. */
const TELLING_HEADERS = ['Retry-After', 'WWW-Authenticate', 'Content-Salt', 'Content-Encoding'];

export function operationsOf({ paths }) {
  return Object.entries(paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, operation]) => ({ ...operation, path, method: method.toUpperCase() })),
  );
}

export const codesOf = ({ content }) =>
  content?.['application/problem+json']?.schema.allOf[1].properties.code.enum ?? [];

/** An OpenAPI document, and what it has against a request or an answer. */
export class Contract {
  /** The `ID STATUS` of each answer that was held to it, and each `STATUS code`. */
  seen = new Set();
  #ajv = new Ajv({ formats: FORMATS, allowUnionTypes: true, strictTypes: false });
  #compiled = new Map();

  constructor(document) {
    this.document = document;
    this.operations = operationsOf(document);
    for (const [name, schema] of Object.entries(document.components.schemas))
      this.#ajv.addSchema(this.#withNames(schema), name);
  }

  static async of({ url }) {
    return new Contract((await call(`${url}/openapi.json`)).json);
  }

  #withNames(schema) {
    return JSON.parse(JSON.stringify(schema).replaceAll('#/components/schemas/', ''));
  }

  operation(id) {
    return this.operations.find(({ operationId }) => operationId === id);
  }

  /** @param schema one of the document's, or a component's name. */
  faults(schema, value, what = 'the value') {
    const whole = typeof schema === 'string' ? { $ref: schema } : schema;
    const key = JSON.stringify(whole);
    if (!this.#compiled.has(key)) this.#compiled.set(key, this.#ajv.compile(this.#withNames(whole)));
    const validate = this.#compiled.get(key);
    return validate(value) ? [] : [this.#ajv.errorsText(validate.errors, { dataVar: what })];
  }

  /** Of a parameter or a header, which travel as text. */
  fieldFaults(name, { required, schema }, text) {
    if (text === undefined || text === null) return required ? [`${name} is missing`] : [];
    return this.faults(schema, schema.type === 'integer' ? Number(text) : String(text), name);
  }

  requestFaults(id, { json, body, ...given }) {
    const { parameters, requestBody } = this.operation(id);
    const unknown = Object.keys(given).filter((name) => !parameters.some((one) => one.name === name));
    return [
      ...unknown.map((name) => `${name} is not described`),
      ...parameters.flatMap((parameter) => this.fieldFaults(parameter.name, parameter, given[parameter.name])),
      ...(json === undefined ? [] : this.faults(requestBody.content['application/json'].schema, json, 'the body')),
      ...(!requestBody === ((json ?? body) === undefined) ? [] : ['the body is missing, or not described']),
    ];
  }

  answerFaults(id, { status, headers, text }) {
    const described = this.operation(id).responses[status];
    if (!described) return [`status ${status} is not described`];
    const fields = described.headers ?? {};
    const untold = TELLING_HEADERS.filter((name) => headers.has(name) && !fields[name]);
    return [
      ...untold.map((name) => `${name} is not described`),
      ...Object.entries(fields).flatMap(([name, field]) => this.fieldFaults(name, field, headers.get(name))),
      ...this.#contentFaults(described.content, headers.get('Content-Type')?.split(';')[0], text),
    ];
  }

  #contentFaults(content, type, text) {
    if (!content && !type && text === '') return [];
    if (!content?.[type]) return [`${type} is not described`];
    const lines = type === 'application/jsonl' ? text.split('\n').slice(0, -1) : [];
    return [
      ...this.faults(content[type].schema, type.endsWith('json') ? JSON.parse(text) : text, 'the answer'),
      ...lines.flatMap((line) => this.faults('LinkedRecord', JSON.parse(line), 'a line')),
    ];
  }

  /** Calls an operation as a generated client would, knowing only the document. */
  send(url, id, { token, accept, json, body, ...given } = {}) {
    const { method, path, parameters, requestBody } = this.operation(id);
    const placed = (place) =>
      parameters.flatMap(({ name, in: own }) =>
        own === place && given[name] !== undefined ? [[name, given[name]]] : [],
      );
    const target = path.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(given[name]));
    const headers = {
      ...Object.fromEntries(placed('header')),
      ...(requestBody && { 'Content-Type': Object.keys(requestBody.content)[0] }),
      ...(accept && { Accept: accept }),
    };
    return call(`${url}${target}?${new URLSearchParams(placed('query'))}`, { method, token, headers, json, body });
  }

  /**
   * Gives `ask(t, id, wanted, request)`, which asserts that the answer is the wanted `STATUS` or `STATUS code`, and as
   * described. So must the request be, if it was taken.
   */
  client({ url }, defaults = {}) {
    return async (t, id, wanted, request = {}) => {
      const { token, accept, ...given } = request;
      const known = this.operation(id).parameters.filter(({ name }) => name in defaults);
      const parts = { ...Object.fromEntries(known.map(({ name }) => [name, defaults[name]])), ...given };
      const answer = await this.send(url, id, { ...parts, accept, token: 'token' in request ? token : defaults.token });
      const outcome = answer.json?.code ? `${answer.status} ${answer.json.code}` : answer.status;
      const faults = [...this.answerFaults(id, answer), ...(answer.status < 300 ? this.requestFaults(id, parts) : [])];
      t.strictSame({ outcome, faults }, { outcome: wanted, faults: [] }, `${id}: ${wanted}`);
      this.seen.add(`${id} ${answer.status}`).add(outcome);
      return answer;
    };
  }

  /** The described answers, other than problems, that no call has met; and the operations never seen to refuse. */
  unmet() {
    return this.operations.flatMap(({ operationId: id, responses }) => {
      const statuses = Object.keys(responses).filter((status) => status !== '500');
      const refusals = statuses.filter((status) => codesOf(responses[status]).length > 0);
      const wasMet = (status) => this.seen.has(`${id} ${status}`);
      return [
        ...statuses.filter((status) => !refusals.includes(status) && !wasMet(status)).map((one) => `${id} ${one}`),
        ...(refusals.length === 0 || refusals.some(wasMet) ? [] : [`${id} refusing`]),
      ];
    });
  }
}
