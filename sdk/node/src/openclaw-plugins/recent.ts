/** A bounded memory of the latest events. */

const MAX_ENTRIES = 20_000; // More than a broker has in flight by default.

/** A map that forgets its oldest entry when it is full. */
export class Recent<V> extends Map<string, V> {
  override set(key: string, value: V): this {
    if (this.size >= MAX_ENTRIES) {
      const [oldest = ""] = this.keys();
      this.delete(oldest);
    }
    return super.set(key, value);
  }
}
