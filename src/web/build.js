// Builds dist/page.html, with the script and the styles inlined. The build is reproducible: nothing in the page depends
// on when or where it was made.
import { hash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const ROOT = join(import.meta.dirname, '../..');
const read = (path, encoding = 'utf8') => readFileSync(join(ROOT, path), encoding);

const attacks = readdirSync(join(ROOT, 'vectors/attacks')).filter((name) => name.endsWith('.jsonl'));
const sample = {
  policy: read('vectors/policy'),
  bundle: read('vectors/acme.bundle', 'base64'),
  files: Object.fromEntries(attacks.sort().map((name) => [name, read(`vectors/attacks/${name}`)])),
};

async function bundle(entry, tag) {
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    bundle: true,
    minify: true,
    write: false,
    metafile: true,
    legalComments: 'none',
    target: ['chrome120', 'firefox120', 'safari17'],
    define: { SAMPLE: JSON.stringify(sample) },
  });
  const { text } = outputFiles[0];
  if (new RegExp(`</${tag}|<!--|\r`, 'i').test(text))
    throw new Error(`${entry} holds text that HTML would not leave as it is`);
  return { text, source: `'sha256-${hash('sha256', text, 'base64')}'`, inputs: Object.keys(metafile.inputs) };
}

function licences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const file = readdirSync(join(ROOT, folder)).find((name) => /^licen[cs]e/i.test(name));
    return `${folder.split('node_modules/').at(-1)}\n\n${read(join(folder, file))
      .replace(/\r|-{2,}/g, '')
      .trim()}`;
  });
  return `<!-- The script includes these libraries.\n\n${notices.join('\n\n\n')}\n-->`;
}

const [script, style] = await Promise.all([
  bundle('src/web/main.ts', 'script'),
  bundle('src/web/styles/page.css', 'style'),
]);
const policy = [
  "default-src 'none'",
  `script-src ${script.source}`,
  `style-src ${style.source}`,
  'worker-src blob:',
  // Any host must be allowed, because the auditor's policy says where the witnesses are.
  'connect-src http: https:',
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
  'trusted-types worker',
];
const replacements = {
  policy: `<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}" />`,
  style: `<style>${style.text}</style>`,
  version: JSON.parse(read('package.json')).version,
  script: `<script>${script.text}</script>`,
  licences: licences(script.inputs),
};
const page = read('src/web/page.html').replace(/<!-- (\w+) -->/g, (_, name) => replacements[name]);
writeFileSync(join(ROOT, 'dist/page.html'), page);
// For the command's working papers.
writeFileSync(join(ROOT, 'dist/page.css'), style.text);
