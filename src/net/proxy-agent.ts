import http from 'node:http';
import https from 'node:https';
import { isIPv6, type Socket } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { Agent, type AgentConnectOpts } from 'agent-base';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { proxyFor } from './proxy-settings.js';

const TUNNEL_TIMEOUT_MS = 10_000;
const KEEP_ALIVE = { keepAlive: true };

/** An agent for `node:http` and `node:https` that sends each request directly or by proxy, as the environment says. */
export class EnvironmentAgent extends Agent {
  readonly #agents = new Map<string, http.Agent>();

  constructor() {
    super(KEEP_ALIVE);
  }

  connect(_request: http.ClientRequest, { secureEndpoint, host = '', port }: AgentConnectOpts): http.Agent {
    const scheme = secureEndpoint ? 'https' : 'http';
    const proxy = proxyFor(new URL(`${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}`));
    const route = `${scheme} ${proxy?.href}`;
    if (!this.#agents.has(route)) this.#agents.set(route, createAgent(secureEndpoint, proxy));
    return this.#agents.get(route)!;
  }

  override destroy(): void {
    for (const agent of this.#agents.values()) agent.destroy();
    super.destroy();
  }
}

function createAgent(isSecure: boolean, proxy: URL | undefined): http.Agent {
  if (!proxy) return new (isSecure ? https : http).Agent(KEEP_ALIVE);
  // `HttpProxyAgent` puts the full URL into a request only when it connects, so it must not reuse a connection.
  return isSecure ? new TunnelAgent(proxy, KEEP_ALIVE) : new HttpProxyAgent(proxy);
}

class TunnelAgent extends HttpsProxyAgent<string> {
  override async connect(request: http.ClientRequest, options: AgentConnectOpts): Promise<Socket> {
    let status: number | undefined;
    request.once('proxyConnect', ({ statusCode }: { statusCode: number }) => (status = statusCode));
    // Ending a request does not end its wait for the proxy, which would keep the process alive.
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), TUNNEL_TIMEOUT_MS);
    this.connectOpts.signal = abort.signal;
    // For an IP address, the library would check the certificate against the name of the proxy.
    const identity = {
      checkServerIdentity: (_: string, cert: PeerCertificate) => checkServerIdentity(options.host!, cert),
    };
    try {
      const socket = await super.connect(request, { ...options, ...identity });
      if (status === 200) return socket;
      // The library would pass the refusal on as the server's own answer, which nothing has authenticated.
      socket.destroy();
      throw new Error(`it answered ${status}`);
    } catch (cause) {
      const why = abort.signal.aborted ? `no answer in ${TUNNEL_TIMEOUT_MS} ms` : (cause as Error).message;
      throw new Error(`the proxy ${this.proxy.host} made no tunnel: ${why}`);
    } finally {
      clearTimeout(timer);
    }
  }
}
