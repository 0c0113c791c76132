import type { Socket } from 'node:net';

interface Connection {
  socket: Socket;
  owner: string | undefined;
}

/** Under TLS a request's socket is not the one that was accepted, but it has the same peer. */
const peerOf = ({ remoteAddress, remotePort }: Socket): string => `${remoteAddress} ${remotePort}`;

/**
 * Limits the number of connections. When they are all taken, whoever holds the most loses the one that has gone longest
 * without a new request, so that holding connections locks nobody out. Callers with no token count as one owner.
 */
export class ConnectionLimit {
  readonly #capacity: number;
  readonly #onDrop: () => void;
  readonly #byPeer = new Map<string, Connection>();
  /** Each set is in the order of its connections' last requests. */
  readonly #byOwner = new Map<string | undefined, Set<Connection>>();

  constructor(capacity: number, onDrop: () => void) {
    this.#capacity = capacity;
    this.#onDrop = onDrop;
  }

  accept(socket: Socket): void {
    if (socket.remotePort === undefined) return void socket.destroy();
    if (this.#byPeer.size >= this.#capacity) {
      this.#onDrop();
      const most = [...this.#byOwner.values()].reduce((a, b) => (b.size > a.size ? b : a));
      if (most.size <= 1) return void socket.destroy();
      const [oldest] = most;
      this.#remove(peerOf(oldest!.socket), oldest!);
      oldest!.socket.destroy();
    }
    const [peer, connection] = [peerOf(socket), { socket, owner: undefined }];
    this.#byPeer.set(peer, connection);
    this.#join(connection, undefined);
    socket.once('close', () => this.#remove(peer, connection));
  }

  /** Notes a request on a connection, which from now on belongs to that request's owner. */
  use(socket: Socket, owner: string | undefined): void {
    const connection = this.#byPeer.get(peerOf(socket));
    if (!connection) return;
    this.#leave(connection);
    this.#join(connection, owner);
  }

  #remove(peer: string, connection: Connection): void {
    if (this.#byPeer.get(peer) === connection) this.#byPeer.delete(peer);
    this.#leave(connection);
  }

  #join(connection: Connection, owner: string | undefined): void {
    connection.owner = owner;
    this.#byOwner.set(owner, (this.#byOwner.get(owner) ?? new Set<Connection>()).add(connection));
  }

  #leave(connection: Connection): void {
    const owned = this.#byOwner.get(connection.owner);
    if (owned?.delete(connection) && owned.size === 0) this.#byOwner.delete(connection.owner);
  }
}
