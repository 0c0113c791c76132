/** A limited amount, such as of memory, that all tenants draw on. No tenant may hold more than a set fraction of it. */
export class TenantBudget {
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

  /**
   * Whether this amount would take the tenant over its share. A tenant that holds nothing is never over, because a
   * small share would otherwise rule out a large request for good.
   */
  isOverShare(tenant: string | undefined, amount: number): boolean {
    const held = tenant === undefined ? undefined : this.#held.get(tenant);
    return held !== undefined && held + amount > this.#share;
  }

  /** Charges an amount to a tenant, or releases it if it is negative. It checks no limit. */
  add(tenant: string | undefined, amount: number): void {
    this.used += amount;
    if (tenant === undefined) return;
    const held = (this.#held.get(tenant) ?? 0) + amount;
    if (held > 0) this.#held.set(tenant, held);
    else this.#held.delete(tenant);
  }

  /** Charges an amount to a tenant for as long as `work` runs. */
  async holding<T>(tenant: string | undefined, amount: number, work: () => Promise<T>): Promise<T> {
    this.add(tenant, amount);
    try {
      return await work();
    } finally {
      this.add(tenant, -amount);
    }
  }
}
