const WIDTH = 120;

/** Joins a page's blocks under its title, and says that it is generated. */
export function page(title, source, ...blocks) {
  const notice = wrap(`_\`npm run docs\` overwrites this page from ${source}._`);
  const texts = blocks
    .flat(Infinity)
    .map((block) => block.trim())
    .filter(Boolean);
  return `${[`# ${title}`, notice, ...texts].join('\n\n')}\n`;
}

export const code = (text) => `\`${text}\``;

export const list = (items) => items.map((item) => wrap(`- ${item}`, '  ')).join('\n');

/** Breaks one paragraph into lines, and starts all but the first with `indent`. */
export function wrap(paragraph, indent = '') {
  // A line that started with "1." would begin a list, so such a number stays with the word before it.
  // A route likewise stays with its method.
  const [first, ...words] = paragraph.split(/(?<!`(?:GET|POST|PATCH|DELETE)) (?!\d+\.(?: |$))/);
  const lines = [first];
  for (const word of words) {
    if (`${lines.at(-1)} ${word}`.length > WIDTH) lines.push(indent + word);
    else lines[lines.length - 1] += ` ${word}`;
  }
  return lines.join('\n');
}
