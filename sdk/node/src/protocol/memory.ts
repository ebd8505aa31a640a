/** The types of labels, counters and state: what the broker's store remembers between events. */

/** Which events share a counter or a value. */
export type Scope = "conversation" | "caller" | "all";

export interface ScopeOptions {
  /** The default is "conversation". */
  scope?: Scope;
}

export interface CountOptions extends ScopeOptions {
  /** The length of the sliding window, in seconds. */
  per: number;
}

/**
 * Small JSON values that only this plugin sees.
 *
 * What a handler sets is stored before the host gets the decision, unless the handler fails.
 */
export interface State {
  /** A copy of the key's value, or undefined if it has none. */
  readonly get: <T = unknown>(key: string, options?: ScopeOptions) => Promise<T | undefined>;
  readonly set: (key: string, value: unknown, options?: ScopeOptions) => Promise<void>;
  readonly delete: (key: string, options?: ScopeOptions) => Promise<void>;
}

/** If the store cannot answer, the handler has failed, even if it catches the error. */
export interface Memory {
  /** Facts about this conversation, which all plugins share. */
  readonly labels: ReadonlySet<string>;
  /** The label is stored before the host gets the decision, unless the event is blocked. */
  readonly addLabel: (name: string) => void;
  /**
   * Counts this event, and gives the number that have been counted in the last `per` seconds.
   *
   * An event counts once, however often this is called. If it is blocked, it is taken out again.
   */
  readonly count: (name: string, options: CountOptions) => Promise<number>;
  readonly state: State;
}
