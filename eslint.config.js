import { builtinModules } from 'node:module';
import { dirname, relative, resolve, sep } from 'node:path';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

const BASE = ['proofs', 'src/packing', 'src/time', 'src/crypto', 'src/files', 'src/net'];
const SERVER = [...BASE, 'src/terminal', 'src/store', 'src/tree', 'src/service'];
const COMMAND_ONLY = [
  'src/writer',
  'src/auditor',
  'src/gateway',
  'src/mcp',
  'src/monitor',
  'src/evidence',
  'src/dev',
  'src/doctor',
];

/** What each part may import of ours, besides itself. docs/internals/architecture.md says why. */
const MAY_IMPORT = {
  proofs: [],
  'src/store': [],
  'src/time': ['proofs'],
  'src/crypto': ['proofs'],
  'src/net': ['proofs'],
  'src/packing': ['proofs'],
  'src/files': ['proofs', 'src/packing', 'src/crypto'],
  'src/terminal': ['proofs', 'src/files'],
  'src/tree': ['proofs', 'src/store'],
  'src/service': SERVER,
  witness: SERVER,
  'src/log': SERVER,
  'src/records': [...SERVER, 'src/log'],
  'src/client': ['proofs', 'src/time'],
  'src/view': ['proofs'],
  'src/web': ['proofs', 'src/packing', 'src/time', 'src/client', 'src/view'],
  'src/recorder': ['proofs', 'src/time', 'src/client'],
  'src/auditor': [...BASE, 'src/client'],
  'src/writer': [...BASE, 'src/client', 'src/terminal'],
  'src/gateway': [...BASE, 'src/recorder', 'src/service'],
  'src/mcp': [...BASE, 'src/recorder', 'src/gateway'],
  'src/monitor': [...BASE, 'src/client', 'src/service'],
  'src/dev': [...BASE, 'src/client', 'src/log'],
  'src/evidence': [...SERVER, 'src/log', 'src/records', 'src/client', 'src/recorder', 'src/dev'],
  'src/doctor': [...SERVER, 'src/log', 'src/records', 'src/client', 'src/evidence'],
  'src/index.ts': ['proofs', 'src/client', 'src/recorder', 'src/auditor'],
  'src/cli': [
    ...BASE,
    ...COMMAND_ONLY,
    'src/terminal',
    'src/view',
    'src/client',
    'src/recorder',
    'src/service',
    'src/log',
    'src/records',
  ],
};
const RUN_IN_BROWSERS = ['proofs', 'src/packing', 'src/client', 'src/view', 'src/web'];

function partOf(path) {
  const [top, below] = relative(import.meta.dirname, path).split(sep);
  return top === 'src' ? `src/${below}` : top;
}

const layers = {
  create(context) {
    const part = partOf(context.filename);
    const check = ({ source }) => {
      if (typeof source?.value !== 'string') return;
      const name = source.value;
      const target = name.startsWith('.') ? partOf(resolve(dirname(context.filename), name)) : undefined;
      const isOfNode = name.startsWith('node:') || builtinModules.includes(name);
      const isAllowed = target
        ? target === part || MAY_IMPORT[part]?.includes(target)
        : !(isOfNode && RUN_IN_BROWSERS.includes(part));
      if (!isAllowed) context.report({ node: source, message: `${part} may not import ${target ?? name}` });
    };
    return { 'ImportDeclaration, ImportExpression, ExportAllDeclaration, ExportNamedDeclaration': check };
  },
};

const tapCall = (names) => `CallExpression[callee.object.name='t'][callee.property.name=/^(${names})$/]`;
const EMPTY = ':matches(ArrayExpression[elements.length=0], ObjectExpression[properties.length=0])';
const PATTERN = `${tapCall('match|matchStrict|has|hasStrict')} > .arguments:nth-child(2)`;

/** Assertions that tap passes whatever the code under test does. */
const CANNOT_FAIL = [
  {
    selector: `${PATTERN}${EMPTY}, ${PATTERN} :matches(Property, ArrayExpression) > ${EMPTY}`,
    message: 'An empty list or object matches any other. Use t.strictSame for it.',
  },
  {
    selector: `${tapCall('rejects|throws')}:matches([arguments.length=1], [arguments.1.value=type(string)], [arguments.1.type='TemplateLiteral'])`,
    message: 'Any error passes, even a mistake in the test. Give a pattern; a string is only the title.',
  },
];

export default defineConfig(
  { ignores: ['dist', '.tap', 'test/recorder/sdk-types.ts'] },
  js.configs.recommended,
  { files: ['**/*.js'], languageOptions: { globals: globals.node } },
  { files: ['test/**/*.js'], rules: { 'no-restricted-syntax': ['error', ...CANNOT_FAIL] } },
  {
    files: ['**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { anchorlog: { rules: { layers } } },
    rules: {
      'anchorlog/layers': 'error',
      eqeqeq: 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/unbound-method': 'off',
    },
  },
  {
    files: RUN_IN_BROWSERS.map((part) => `${part}/**/*.ts`),
    rules: { 'no-restricted-globals': ['error', 'Buffer', 'process'] },
  },
  { files: ['proofs/**/*.ts'], rules: { 'no-restricted-globals': ['error', 'Buffer', 'process', 'fetch'] } },
  {
    // What decides a verdict reads no clock, and owes nothing to what explains it.
    files: ['proofs/verdict/**/*.ts', 'proofs/authorship/**/*.ts'],
    rules: {
      'no-restricted-globals': ['error', 'Buffer', 'process', 'fetch', 'Date', 'performance', 'setTimeout'],
      'no-restricted-imports': ['error', { patterns: ['**/report/*', '**/options.js', '**/bundle/*'] }],
    },
  },
);
