import { printable } from '../../../proofs/printable.js';
import { list } from '../../view/components.js';
import { h, type Child } from '../../view/markup.js';
import { byId } from '../dom.js';

// A report's advice is written for the command line. This file rewords it for the page: flags become the labels of
// fields, and their values become what to type there.

/** A field's ID is the name of its flag, except for these. */
const FIELD_IDS: Record<string, string> = { bundle: 'from-bundle' };

const SHELL_WORD = String.raw`(?:'[^']*'|\\'|[\w@%+=:,./-])+`;
/**
 * The phrases to reword. Each flag is matched together with its value, so that a file's name is never read as a flag.
 */
const COMMAND_PHRASES = new RegExp(
  [
    String.raw`add --bundle (?<path>${SHELL_WORD})`,
    String.raw`as in --exclude (?<glob>${SHELL_WORD})`,
    String.raw`add --(?<setting>as-of|allow-tail|late-after) (?<value>[\w:-]+)`,
    String.raw`(?<tick>give --trust-log)`,
    String.raw`(?<key>--tenant-key-file or ANCHORLOG_TENANT_KEY)`,
    String.raw`(?<tokens>with --read-tokens)`,
    String.raw`as in --since (?<since>\w+)`,
    String.raw`--(?<flag>[a-z][a-z-]*)`,
  ].join('|'),
  'g',
);

function fieldForFlag(flag: string): HTMLInputElement | null {
  return document.querySelector(`#verify-form #${FIELD_IDS[flag] ?? flag}:is(input, select, textarea)`);
}

const labelOf = (field: HTMLInputElement): string => `“${field.labels![0]!.textContent.trim()}”`;

const literal = (text: string): Child => h('code', 'literal', text);

function unquote(word: string): string {
  return word.replace(/'([^']*)'|\\(')/g, '$1$2');
}

/** Puts the wildcard "?" in place of each character that the page cannot show, or that the field would trim. */
function toTypableGlob(glob: string): string {
  return glob
    .replace(/^\s|\s$/g, '?')
    .replace(/[^]/g, (character) => (printable(character) === character ? character : '?'));
}

export function rewordForPage(advice: string): Child {
  const named = new Set<HTMLInputElement>();
  function label(flag: string): string {
    const field = fieldForFlag(flag);
    if (field) named.add(field);
    return field ? labelOf(field) : `the command’s --${flag}`;
  }
  function reword({
    path,
    glob,
    setting,
    value,
    tick,
    key,
    tokens,
    since,
    flag,
  }: Record<string, string | undefined>): Child {
    if (path) return [`pick ${label('bundle')}, choose `, literal(unquote(path))];
    if (glob) return [`in ${label('exclude')}, with this line: `, literal(toTypableGlob(unquote(glob)))];
    if (setting) return [`set ${label(setting)} to `, literal(value!)];
    if (since) return [`in ${label('since')}, such as `, literal(since)];
    if (tokens) return 'under “Read tokens”';
    if (tick) return `tick ${label('trust-log')}`;
    return label(key ? 'tenant-key' : flag!);
  }

  const pieces: Child[] = [];
  let end = 0;
  for (const match of advice.matchAll(COMMAND_PHRASES)) {
    pieces.push(advice.slice(end, match.index), reword(match.groups!));
    end = match.index + match[0].length;
  }
  const folded = [...named].filter((field) => byId('options').contains(field)).map(labelOf);
  const where = folded.length > 0 && ` (${list(folded)} ${folded.length > 1 ? 'are' : 'is'} under “More options”.)`;
  return [pieces, advice.slice(end), where];
}
