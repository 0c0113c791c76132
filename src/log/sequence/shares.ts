/** An amount that tenants draw on, and of which none may hold more than a part. */
export class Shares {
  used = 0;
  readonly #capacity: number;
  readonly #share: number;
  readonly #held = new Map<string, number>();

  constructor(capacity: number, fraction: number) {
    this.#capacity = capacity;
    this.#share = capacity * fraction;
  }

  isFull(amount: number): boolean {
    return this.used + amount > this.#capacity;
  }

  /** A tenant that holds nothing is never over, or a small share would rule out a large request for good. */
  isOverShare(tenant: string | undefined, amount: number): boolean {
    const held = tenant === undefined ? undefined : this.#held.get(tenant);
    return held !== undefined && held + amount > this.#share;
  }

  /** A negative amount gives back. */
  add(tenant: string | undefined, amount: number): void {
    this.used += amount;
    if (tenant === undefined) return;
    const held = (this.#held.get(tenant) ?? 0) + amount;
    if (held > 0) this.#held.set(tenant, held);
    else this.#held.delete(tenant);
  }

  async holding<T>(tenant: string | undefined, amount: number, work: () => Promise<T>): Promise<T> {
    this.add(tenant, amount);
    try {
      return await work();
    } finally {
      this.add(tenant, -amount);
    }
  }
}
