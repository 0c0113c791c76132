const CURRENT = new URL('current.js', import.meta.url).href;

/** Makes `import t from 'tap'` give a test file its own subtest, so that its hooks and teardowns end with the file. */
export function resolve(specifier, context, nextResolve) {
  if (specifier !== 'tap' || !context.parentURL?.endsWith('.test.js')) return nextResolve(specifier, context);
  // A module is evaluated once for each URL, so the comment makes this one differ from file to file.
  const source = `import { current } from "${CURRENT}"; export default current.test; // ${context.parentURL}`;
  return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
}
