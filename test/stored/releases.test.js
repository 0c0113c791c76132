// What each release stored, as freeze.js saved it, opens whole in this one.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parseTimeline } from '../../dist/proofs/anchor/timeline.js';
import { parseBundleFile } from '../../dist/proofs/bundle/format.js';
import { parseNote } from '../../dist/proofs/tlog/note.js';
import { mirrorUrl, parsePolicy, Recorder } from '../../dist/src/index.js';
import { fileOf, reportOf } from '../support/cli.js';
import { timeText } from '../support/clocks.js';
import { ANCHORLOG, anchorlog, output, scratch, serve, WITNESS, witnessCommand } from '../support/commands.js';
import { event } from '../support/hosted.js';
import { tagOf } from '../support/log-harness.js';
import { AGENT, PRINCIPAL } from '../support/recorders.js';
import { call, confirmTokens, ORIGIN, whenReady } from '../support/servers.js';
import { unpack } from './pack.js';

const frozen = readdirSync(import.meta.dirname).filter((name) => name.endsWith('.json.gz'));
t.ok(frozen.length > 0);

for (const name of frozen) {
  t.test(name, async (t) => {
    const folder = scratch();
    unpack(readFileSync(join(import.meta.dirname, name)), folder);
    const read = (path) => readFileSync(join(folder, path), 'utf8');
    const env = { ANCHORLOG_POLICY: 'policy', ANCHORLOG_TENANT: 'acme' };
    const run = (...args) => output(anchorlog(args, { env, cwd: folder }));
    const verify = (chain, ...args) => run('verify', `chains/${chain}.jsonl`, '--chain', chain, ...args);
    const report = (...args) => reportOf({ env, cwd: folder }, ...args);
    const recorders = new Map([['tools', 'aat-ref-1']]);
    // The first set has no such recorder.
    if (name !== '0.1.0.json.gz') recorders.set('agent', 'nhe-1');

    const bundle = ['--bundle', 'acme.bundle'];
    const nonce = ['--nonce', parseBundleFile(readFileSync(join(folder, 'acme.bundle'))).nonce];
    t.match(await verify('orders', ...bundle, ...nonce), /^verified/, 'a bundle');
    for (const proof of ['orders.proof', 'record.proof']) await t.resolves(run('proof', 'verify', proof), proof);
    await run('restore', 'log.backup', 'restored', '--policy-unchanged');
    cpSync(join(folder, 'log/master.key'), join(folder, 'restored/master.key'));
    for (const store of ['log', 'restored']) t.match(await run('fsck', store), /^sound/, store);
    t.match(await output(witnessCommand(['fsck', join(folder, 'witness')])), /^sound/, 'witness');

    const point = (path, kind, { url }) =>
      writeFileSync(join(folder, path), read(path).replace(new RegExp(`^(${kind} .*)http.*$`, 'm'), `$1${url}`));
    // Since 0.2.0 a server notices that its store was unpacked, and so is a copy.
    const isKnownCopy = name !== '0.1.0.json.gz';
    if (isKnownCopy) await output(witnessCommand(['confirm-copy', join(folder, 'witness')]));
    const witness = await serve(t, WITNESS, join(folder, 'witness'));
    for (const path of ['policy', 'log/policy']) point(path, 'witness', witness);
    const log = await serve(t, ANCHORLOG, join(folder, 'log'));
    point('policy', 'log', log);
    await whenReady(log);
    if (isKnownCopy) await confirmTokens({ ...log, operatorToken: read('log/operator.token').trim() });

    const stored = [];
    for (const url of [`${log.url}/`, mirrorUrl(witness.url, ORIGIN)]) {
      const get = async (route) => (await call(`${url}v1/${route}/${tagOf('orders')}`)).json[route];
      const { took } = parseTimeline(parseNote(await get('timeline'), 'the timeline').text);
      t.equal(took.map(({ length }) => length).join(), '2,4,6', 'a timeline');
      t.match(await get('status'), `\nfirst ${took[0].time}\nlast ${took[2].time}\n`, 'with the stored times');
      stored.push(took.map(({ time }) => time));
    }
    const history = await report('history', 'orders');
    t.same([history.code, history.anchors.map(({ witnessed }) => witnessed)], [0, stored[1]], "the mirror's times");

    const token = read('token');
    const ask = (path, options) => call(log.url + path, { token, ...options });

    // The hosted chains are in the store, and the bundle says how far they went.
    const names = fileOf('hosted\nthoughts\n_events\n');
    const lacking = await report('audit', 'chains', ...bundle, ...nonce, '--expect', names);
    t.same(lacking.missing_chains.map(({ name }) => name).sort(), ['_events', 'hosted', 'thoughts']);
    for (const { name, length } of lacking.missing_chains) {
      writeFileSync(join(folder, `chains/${name}.jsonl`), (await ask(`/v1/chains/${name}/records?to=${length}`)).text);
    }
    t.ok(history.last_witnessed <= lacking.as_of, 'those times are from before the bundle');
    for (const guard of [nonce, ['--as-of', timeText(lacking.as_of)]]) {
      const { code, detail, chains } = await report('audit', 'chains', ...bundle, ...guard);
      t.same([code, chains.length], [0, 4 + recorders.size], `an audit with ${guard[0]}: ${detail}`);
      const notes = chains.find(({ chain }) => chain === 'agent')?.checked.join('\n');
      if (recorders.has('agent')) t.match(notes, /The content of \d+ of the entries, in agent\.jsonl\.recorder/);
    }

    const contents = await Promise.all([1, 2].map((at) => ask(`/v1/chains/thoughts/records/${at}/content`)));
    t.match(contents, [{ status: 200, text: 'kept' }, { status: 410 }], 'content');
    t.same((await ask('/v1/entries', { json: [btoa('entry 1')] })).json.indexes, [4], 'an entry keeps its index');
    const append = (json, key) => ask('/v1/chains/hosted/records', { json, headers: { 'Idempotency-Key': key } });
    t.match((await append([event(), event()], 'first')).json.records, [{ sequence: 1 }, { sequence: 2 }], 'a retry');
    t.match((await append(event(), 'later')).json.records, [{ sequence: 3 }]);
    writeFileSync(join(folder, 'chains/hosted.jsonl'), (await ask('/v1/chains/hosted/records')).text);

    for (const [chain, profile] of recorders) {
      const path = `chains/${chain}.jsonl`;
      const before = read(path);
      const recorder = await Recorder.open({
        ...{ file: join(folder, path), chain, profile, actor: AGENT, onBehalfOf: PRINCIPAL },
        log: { url: log.url, token, policy: parsePolicy(read('policy')) },
      });
      t.equal(await recorder.guard({ name: 'pay', consequence: 'transfer' }, async () => 'paid')({}), 'paid');
      await recorder.close();
      t.ok(read(path).startsWith(`${before}{`), `the ${profile} recorder goes on`);
    }
    for (const chain of ['orders', 'hosted', ...recorders.keys()]) t.match(await verify(chain), /^verified/, chain);
  });
}
