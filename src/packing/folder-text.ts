import { describeFileStart, MAGIC_BYTES, PDF, UTF16 } from '../../proofs/file-kind.js';
import type { ByteStream } from '../../proofs/profiles/profile.js';
import { kindByPath } from '../../proofs/verdict/folder/pass-over.js';
import { Cursor } from './stored-file.js';
import { isBinary, RAW, readAsText, utf16Of } from './text.js';

// A folder holds more than chains, and not all in one encoding. This decides how an audit reads each file. A wrong
// choice cannot give `verified`, since a chain must still match its anchors.

/** Windows PowerShell saves a report that is redirected to a file as UTF-16. */
const REPORT_START = /^\W{0,12}(verdict"|verified\r?\n|(failed|unconfirmed): [a-z-]+\r?\n)/;

/** Returns a function that opens the file's text. @param open opens its unpacked bytes. */
export function readInFolder(open: () => ByteStream, path: string, given: string | undefined): () => ByteStream {
  let isUtf8: Promise<boolean> | undefined;

  async function chooseEncoding(start: Uint8Array): Promise<string | undefined> {
    const kind = describeFileStart(start);
    if (given === RAW || kind === PDF) return RAW;
    if (kind === UTF16) {
      const isReport = REPORT_START.test(new TextDecoder(utf16Of(start)).decode(start));
      return isReport || kindByPath(path) ? RAW : given;
    }
    if (given === undefined || given.startsWith('utf-16') || isBinary(start)) return undefined;
    // Text in ISO-2022-JP is also valid UTF-8, since it has only ASCII bytes.
    if (given === 'utf-8' || given === 'iso-2022-jp') return given;
    return (await (isUtf8 ??= isValidUtf8(open()))) ? undefined : given;
  }

  return async function* () {
    const cursor = new Cursor(open());
    try {
      const { start, whole } = await cursor.peek(MAGIC_BYTES);
      yield* readAsText(whole, path, { encoding: await chooseEncoding(start) });
    } finally {
      await cursor.close();
    }
  };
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
