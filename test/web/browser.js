import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { skipFile } from '../runner/modes.js';
import { scratch, until } from '../support/commands.js';
import { jsonLines } from '../support/chains.js';

const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];

/**
 * Playwright drives an unchanged Firefox through WebDriver BiDi, under this channel. It is held at 1.64, because later
 * versions need a command that Firefox ESR 153 lacks. So Firefox is checked in the light colours alone.
 */
const BROWSERS = {
  chromium: {
    names: ['chromium', 'chromium-browser', 'google-chrome'],
    args: [...QUIET, '--no-first-run', '--disable-sync'],
  },
  firefox: { names: ['firefox-esr', 'firefox'], channel: 'moz-firefox' },
};

/** The options of a test that needs this browser, and a function that starts it. */
export function findBrowser(name) {
  const { names, ...options } = BROWSERS[name];
  const variable = `ANCHORLOG_TEST_${name.toUpperCase()}`;
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) => names.map((one) => join(folder, one)));
  const executablePath = process.env[variable] || onPath.find(existsSync);
  async function start(t) {
    t.setTimeout(600_000);
    const downloadsPath = scratch();
    const browser = await (await import('playwright-core'))[name].launch({ executablePath, downloadsPath, ...options });
    t.teardown(() => browser.close());
    return Object.assign(browser, { downloadsPath });
  }
  return { needs: { skip: !executablePath && `put ${name} on PATH, or set ${variable}` }, start };
}

/** Starts Chromium. In a file that has none to run in, this skips every test and never returns. */
export async function startBrowser(t) {
  const { needs, start } = findBrowser('chromium');
  await skipFile(t, needs);
  return start(t);
}

/** Writes files, by path, into a new folder. Each is records, text or bytes. */
export function folderOf(files) {
  const folder = join(scratch(), 'export');
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), Array.isArray(content) ? jsonLines(content) : content);
  }
  return folder;
}

export const fileNamed = (name, content) => join(folderOf({ [name]: content }), name);

/** A report's JSON with the time of checking, in which two runs may differ, set to 0. */
export const untimed = (json) => json.replace(/"checked_at": \d{10},/, '"checked_at": 0,');

/** Playwright does not report Firefox's download of a blob, so this waits for the file itself. */
async function takeDownload(folder) {
  const isDone = (names) =>
    names.length === 1 && statSync(join(folder, names[0])).size > 0 && !names[0].endsWith('.part');
  await until(() => isDone(readdirSync(folder)), 'the download');
  const path = join(folder, readdirSync(folder)[0]);
  const text = readFileSync(path, 'utf8');
  rmSync(path);
  return text;
}

/** The page as a person uses it. The test fails if its script throws or breaks the content security policy. */
export async function visit(t, browser, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, ...options });
  const page = await context.newPage();
  const [requests, errors] = [[], []];
  context.on('request', (request) => /^https?:/.test(request.url()) && requests.push(request));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (line) => /Content Security Policy|Trusted/i.test(line.text()) && errors.push(line.text()));
  t.teardown(async () => {
    await context.close();
    if (errors.length > 0) throw new Error(`the page failed: ${errors.join('; ')}`);
  });
  await page.goto(url);
  const isChromium = browser.browserType().name() === 'chromium';

  const press = (name) => page.getByRole('button', { name, exact: true }).first().click();
  const field = (label) => page.getByLabel(label, { exact: true }).filter({ visible: true });
  const openOptions = () => page.getByText('More options', { exact: true }).click();
  const result = async (id = 'verify') => {
    await page.locator(`#${id}-output :is(.report, .problem), .field > [role=alert]`).waitFor({ timeout: 120_000 });
    const complaint = page.locator('.field > [role=alert]');
    return ((await complaint.count()) > 0 ? complaint : page.locator(`#${id}-output`)).innerText();
  };
  const save = async (start) => {
    if (!isChromium) return start().then(() => takeDownload(browser.downloadsPath));
    const [download] = await Promise.all([page.waitForEvent('download'), start()]);
    return readFileSync(await download.path(), 'utf8');
  };
  return {
    page,
    requests,
    errors,
    press,
    field,
    openOptions,
    result,
    save,
    /** The text of the page as it would be printed. */
    async printed() {
      await page.emulateMedia({ media: 'print' });
      await page.evaluate('dispatchEvent(new Event("beforeprint"))');
      const text = await page.innerText('body');
      await page.evaluate('dispatchEvent(new Event("afterprint"))');
      await page.emulateMedia({ media: 'screen' });
      return text;
    },
    json: () => save(() => press('Download as JSON')),
    verify: () => press('Verify').then(() => result()),
    async fill(values) {
      for (const [label, value] of Object.entries(values)) await field(label).fill(value);
    },
    /** Types the value that the verdict's advice gives into the field that it names. */
    async follow(label) {
      const steps = page.locator('.verdict .steps', { hasText: `“${label}”` });
      const value = await steps.locator('code').innerText();
      if (!(await field(label).isVisible())) await openOptions();
      await field(label).fill(value);
    },
    async choose(name, paths) {
      const [chooser] = await Promise.all([page.waitForEvent('filechooser'), press(name)]);
      await chooser.setFiles(paths);
    },
    /** As from a file manager, so that a folder is a real one. Only Chromium can be told to do this. */
    async drop(selector, ...files) {
      await page.locator(selector).scrollIntoViewIfNeeded();
      const { x, y } = await page.locator(selector).boundingBox();
      const at = { x: x + 8, y: y + 8, data: { items: [], files, dragOperationsMask: 1 } };
      const session = await context.newCDPSession(page);
      for (const type of ['dragEnter', 'dragOver', 'drop'])
        await session.send('Input.dispatchDragEvent', { type, ...at });
      await page.getByText('Listing the folder').waitFor({ state: 'hidden' });
    },
    /** What axe finds wrong with the page as it stands, in light and in dark. */
    async violations() {
      if (await page.evaluate('!window.axe')) await page.evaluate(createRequire(import.meta.url)('axe-core').source);
      const found = [];
      for (const colorScheme of isChromium ? ['dark', 'light'] : ['light']) {
        if (isChromium) await page.emulateMedia({ colorScheme });
        const { violations } = await page.evaluate('axe.run({ resultTypes: ["violations"], preload: false })');
        found.push(...violations.map(({ id, nodes }) => `${colorScheme} ${id}: ${nodes[0].html}`));
      }
      if (await page.evaluate('document.documentElement.scrollWidth > document.documentElement.clientWidth')) {
        found.push('the page scrolls sideways');
      }
      return found;
    },
  };
}

export function isInView(locator) {
  return locator.evaluate((it) => {
    const { top, bottom, right } = it.getBoundingClientRect();
    return top >= 0 && bottom <= globalThis.innerHeight && right <= globalThis.innerWidth;
  });
}
