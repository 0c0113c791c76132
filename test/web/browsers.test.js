// An auditor's whole job, in each browser, on a page and with servers that speak HTTPS.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { generate } from 'selfsigned';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { fileOf } from '../support/cli.js';
import { anchorlog, output, scratch } from '../support/commands.js';
import { editJson, policyText } from '../support/servers.js';
import { fileNamed, findBrowser, visit } from './browser.js';
import { halfYear } from './half-year.js';

await skipFile(t, fullOnly);
t.setTimeout(600_000);
const { stack, dateOf, zip } = await halfYear(t);
const { log, witness, env } = stack;

const day = fileNamed('app.log', 'day 7 started\nday 7 paid 100\nday 7 ended\n');
const proof = await output(anchorlog(['proof', 'get', day, '--chain', 'app.log#7', '--record', 2], { env }));
const commandsPaper = join(scratch(), 'paper.html');
const archive = fileNamed('logs.zip', readFileSync(zip));
await anchorlog(['audit', archive, '--since', dateOf(20), '--report', commandsPaper], { env });

const pem = await generate([{ name: 'commonName', value: '127.0.0.1' }], { keyType: 'ec', algorithm: 'sha256' });
for (const server of [log, witness]) await server.stop();
editJson(join(witness.folder, 'config.json'), { tls: { cert_file: fileOf(pem.cert), key_file: fileOf(pem.private) } });
await witness.start();
// The log is off, as it may be for an audit.
const policy = policyText({ vkey: log.vkey }, [witness]);

/** The sections of a report that do not depend on who made it, or when. */
const findingsIn = (page) =>
  page
    .locator('.verdict, .rows summary, .part:has(> h3:text-matches("^(Whole|Missing|Expired|Files)"))')
    .allInnerTexts();

for (const name of ['chromium', 'firefox']) {
  const { needs, start } = findBrowser(name);
  t.test(
    `in ${name}, a zip, a policy and a key show what is whole, what is not, and what to ask for`,
    needs,
    async (t) => {
      const browser = await start(t);
      t.match(witness.url, /^https:/);
      const visitor = await visit(t, browser, witness.url, { ignoreHTTPSErrors: true });
      const { page } = visitor;
      await visitor.choose('Choose files', [
        archive,
        fileNamed('policy', policy),
        fileNamed('key', `${stack.tenantKey}\r\n`),
      ]);
      await visitor.press('Use it as the policy');
      await visitor.fill({ Tenant: 'acme', Since: dateOf(20) });
      t.match(await visitor.verify(), /^failed: replaced\s+5 problems were found/);
      t.match(await page.locator('.problems > li').allInnerTexts(), [
        /^agent \(in agent.jsonl\) failed: truncated[^]*records 18 to 20 are missing[^]*Ask for the records up to 20/,
        RegExp(`^app.log#100 failed: missing-chain[^]*at ${dateOf(100)}[^]*after app.log-${dateOf(99)}.gz and before`),
        RegExp(`^app.log#150 \\(in app.log-${dateOf(150)}.gz\\) failed: replaced[^]*ask its owner for the original`),
        /^imports \(in imports.jsonl\) unconfirmed: witnessed-late[^]*30 days late/,
        /^notes \(in notes.jsonl\) unconfirmed: unanchored-tail/,
      ]);
      const words = (texts) => texts.map((text) => text.trim().replace(/\s+/g, ' '));
      t.same(words(await page.locator('.rows summary').allInnerTexts()), [
        'app.log altered missing',
        'agent missing',
        'imports late',
        'notes unanchored',
        'billing verified',
      ]);

      const row = page.locator('.rows details').first();
      const track = await row.locator('.track').boundingBox();
      const dayAt = async (selector) => {
        const { x, width } = await row.locator(selector).boundingBox();
        return Math.round(1 + (199 * (x + width - track.x)) / track.width);
      };
      t.same(
        [await dayAt('.expired'), await dayAt('.missing'), await dayAt('.wrong')],
        [15, 100, 150],
        'on their days',
      );
      await row.locator('summary').click();
      await row.locator('table').waitFor();
      t.same(words(await row.locator('tbody :is(th, .mark)').allInnerTexts()), [
        ...['Record 1 of app.log to record 3 of app.log#15', 'expired'],
        ...['Record 1 of app.log#16 to record 3 of app.log#99', 'verified'],
        ...['Records 1 to 3 of app.log#100', 'missing'],
        ...['Record 1 of app.log#101 to record 3 of app.log#149', 'verified'],
        ...['Records 1 to 3 of app.log#150', 'altered'],
        ...['Record 1 of app.log#151 to record 3 of app.log#200', 'verified'],
      ]);
      t.same(await visitor.violations(), []);

      const saved = await visitor.save(() => visitor.press('Save a working paper'));
      t.notMatch(saved, stack.tenantKey.slice(9));
      const open = (path) => visit(t, browser, pathToFileURL(path).href);
      const [own, commands] = [await open(fileNamed('paper.html', saved)), await open(commandsPaper)];
      const shown = async ({ page }) =>
        (await findingsIn(page)).map((text) => text.replace(/\S*logs\.zip/, 'logs.zip'));
      t.same(await shown(own), await shown(commands), "the page's paper is the command's");
      t.match(await own.page.innerText('body'), `app.log-${dateOf(110)}.gz`, 'and nothing in it is folded');
      t.same(await own.violations(), []);

      await page.getByRole('link', { name: 'Proof' }).click();
      const check = async (text) => {
        await visitor.choose('Choose the proof', fileNamed('record.proof', text));
        return visitor.press('Check the proof').then(() => visitor.result('check-proof'));
      };
      t.match(await check(proof), /^valid\s+The proof holds: record 2 of the chain "app.log#7"[^]*day 7 paid 100/);
      t.same(await visitor.violations(), []);
      const altered = proof.replace('paid 100', 'paid 900');
      t.not(altered, proof);
      t.match(await check(altered), /^invalid/);
      await visitor.fill({ Chain: 'app.log' });
      t.match(await check(proof), /^valid/, 'the name of its series will do');
      await visitor.fill({ Chain: 'billing' });
      t.match(await check(proof), /^invalid[^]*is of the chain "app.log#7"/);

      await page.getByRole('link', { name: 'Explore' }).click();
      await visitor.fill({ Tenant: 'acme', Chain: 'billing' });
      await visitor.press('List the anchors');
      t.match(await visitor.result('anchors'), /^Checked against your policy\s+20 anchors/);
      await page.getByRole('link', { name: 'Sample', exact: true }).click();
      await visitor.press('Truncate');
      t.same(await page.locator('.outcome .mark').allInnerTexts(), ['unconfirmed: no-policy', 'failed: truncated']);
      t.equal(new URL(page.url()).search, '', 'nothing went into the URL');
    },
  );
}
