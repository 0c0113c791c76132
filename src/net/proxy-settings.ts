// This folder sends outgoing requests through the proxy that the environment names. Start with `proxyFor` below, which
// chooses the route. proxy-agent.ts connects, and is loaded only if a proxy is set. Nothing here changes a global,
// since the library runs inside other programs. A proxy's URL may hold a password, so no message quotes it.

import { BlockList, isIP } from 'node:net';
import { AnchorlogError } from '../../proofs/errors.js';

/** In NO_PROXY, this sends even loopback requests through the proxy, as it does in Chromium. */
const PROXY_LOOPBACK = '<-loopback>';
const LOOPBACK = ['localhost', '127.0.0.0/8', '::1'];

type Environment = Record<string, string | undefined>;

function setting(name: string, env: Environment): string {
  return (env[name.toLowerCase()] || env[name] || '').trim();
}

export function isAnyProxySet(): boolean {
  return ['HTTP_PROXY', 'HTTPS_PROXY'].some((name) => setting(name, process.env));
}

/** Returns the proxy for a URL, or undefined if it is reached directly. @throws `bad-argument` */
export function proxyFor(target: URL, env: Environment = process.env): URL | undefined {
  const isSecure = target.protocol === 'https:';
  const name = isSecure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const value = setting(name, env);
  if (!value) return undefined;
  const exceptions = setting('NO_PROXY', env)
    .toLowerCase()
    .split(/[\s,]+/);
  if (!exceptions.includes(PROXY_LOOPBACK)) exceptions.push(...LOOPBACK);
  const [host, port] = [target.hostname.replace(/^\[|\]$|\.$/g, ''), target.port || (isSecure ? '443' : '80')];
  if (exceptions.some((exception) => covers(exception, host, port))) return undefined;

  const text = value.includes('://') ? value : `http://${value}`;
  if (/^https?:/i.test(text) && URL.canParse(text)) return new URL(text);
  throw new AnchorlogError('bad-argument', `${name} is not the URL of an http or https proxy`);
}

/** Whether an item of NO_PROXY covers a host. It is `*`, a domain or an address with an optional port, or a subnet. */
function covers(exception: string, host: string, port: string): boolean {
  if (exception === '*') return true;
  const [, name = exception, onlyPort = port] = isIP(exception)
    ? []
    : (/^\[?(.*?)\]?(?::(\d+))?$/.exec(exception) ?? []);
  if (onlyPort !== port) return false;
  const [address = '', bits] = name.split('/');
  const family = isIP(address);
  if (!family) return name !== '' && !isIP(host) && `.${host}`.endsWith(`.${name.replace(/^\*?\./, '')}`);

  const [type, allBits] = family === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const prefix = bits ?? String(allBits);
  if (isIP(host) !== family || !/^\d+$/.test(prefix) || Number(prefix) > allBits) return false;
  const subnet = new BlockList();
  subnet.addSubnet(address, Number(prefix), type);
  return subnet.check(host, type);
}
