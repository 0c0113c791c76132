import { describeFileStart, MAGIC_BYTES, PDF, UTF16 } from '../../proofs/file-kind.js';
import type { ByteStream } from '../../proofs/profiles/profile.js';
import type { Packing } from '../../proofs/report/provenance.js';
import { kindByPath } from '../../proofs/verdict/folder/pass-over.js';
import { NAMED_GZIP, unpackGzip } from './gzip.js';
import { Cursor, type StoredFile } from './stored-file.js';
import { isBinary, RAW, readAsText, utf16Of } from './text.js';

// A folder holds more than chains, and not all in one encoding. This decides how an audit reads each file. A wrong
// choice cannot give `verified`, since a chain must still match its anchors.

/** Windows PowerShell saves a report that is redirected to a file as UTF-16. */
const REPORT_START = /^\W{0,12}(verdict"|verified\r?\n|(failed|unconfirmed): [a-z-]+\r?\n)/;

interface ListedFile {
  path: string;
  file: StoredFile;
  /** What `describeFileStart` says of it. */
  content?: string;
}

/** A file of an audited folder. It is a class because closures would take more memory. */
export class TextInFolder {
  readonly path: string;
  readonly packing: Packing;
  readonly #file: StoredFile;
  readonly #given: string | undefined;
  readonly #isPlain: boolean;
  #isUtf8: Promise<boolean> | undefined;

  /** @param given the encoding that the auditor gave. */
  constructor({ path, file, content }: ListedFile, packing: Packing, given: string | undefined) {
    this.path = path;
    this.packing = packing;
    this.#file = file;
    this.#given = given;
    this.#isPlain = content === undefined && given === undefined && !NAMED_GZIP.test(path);
  }

  stored(): ByteStream {
    return this.#file.read(0);
  }

  open(): ByteStream {
    return this.#isPlain ? readAsText(this.stored(), this.path) : this.#openConverted();
  }

  async *#openConverted(): AsyncGenerator<Uint8Array> {
    const cursor = new Cursor(unpackGzip(this.stored(), this.path));
    try {
      const { start, whole } = await cursor.peek(MAGIC_BYTES);
      yield* readAsText(whole, this.path, { encoding: await this.#chooseEncoding(start) });
    } finally {
      await cursor.close();
    }
  }

  async #chooseEncoding(start: Uint8Array): Promise<string | undefined> {
    const [kind, given] = [describeFileStart(start), this.#given];
    if (given === RAW || kind === PDF) return RAW;
    if (kind === UTF16) {
      const isReport = REPORT_START.test(new TextDecoder(utf16Of(start)).decode(start));
      return isReport || kindByPath(this.path) ? RAW : given;
    }
    if (given === undefined || given.startsWith('utf-16') || isBinary(start)) return undefined;
    // Text in ISO-2022-JP is also valid UTF-8, since it has only ASCII bytes.
    if (given === 'utf-8' || given === 'iso-2022-jp') return given;
    return (await (this.#isUtf8 ??= isValidUtf8(unpackGzip(this.stored(), this.path)))) ? undefined : given;
  }
}

async function isValidUtf8(bytes: ByteStream): Promise<boolean> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const decodes = (chunk?: Uint8Array): boolean => {
    try {
      decoder.decode(chunk, { stream: chunk !== undefined });
      return true;
    } catch {
      return false;
    }
  };
  for await (const chunk of bytes) if (!decodes(chunk)) return false;
  return decodes();
}
