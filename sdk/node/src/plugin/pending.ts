/** The promise of a result from the store. */

/**
 * A promise that knows whether anybody has waited for it.
 *
 * Without `await`, `event.count(...) > 20` is false and `event.state.get("allowed")` is true, so a
 * guard would pass everything. The runner asks `wasUsed` once the handler has finished.
 */
export class Pending<T> implements Promise<T> {
  readonly [Symbol.toStringTag] = "Promise";
  /** Resolves once there is a result or an error. It does not count as waiting for the result. */
  readonly settled: Promise<void>;
  readonly #promise: Promise<T>;
  #earlier: Pending<unknown> | undefined; // The promise whose result this one hands on.
  #isAwaited = false;
  #isSettled = false;

  constructor(
    promise: Promise<T>,
    private readonly refuseAsValue: () => never,
  ) {
    const settle = () => {
      this.#isSettled = true;
    };
    this.#promise = promise;
    this.settled = promise.then(settle, settle);
  }

  /** Whether the result has come, to code that waited for it. */
  get wasUsed(): boolean {
    return this.#isAwaited && this.#isSettled;
  }

  then<A = T, B = never>(
    onResult?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    if (onResult) this.#markAwaited();
    return this.#promise.then(onResult, onError);
  }

  catch<B = never>(onError?: ((error: unknown) => B | PromiseLike<B>) | null): Promise<T | B> {
    return this.#followedBy(this.#promise.catch(onError));
  }

  finally(onEnd?: (() => void) | null): Promise<T> {
    return this.#followedBy(this.#promise.finally(onEnd));
  }

  /** JavaScript calls this for arithmetic, `<`, `==` and templates. */
  [Symbol.toPrimitive](): never {
    return this.refuseAsValue();
  }

  #markAwaited(): void {
    this.#isAwaited = true;
    if (this.#earlier) this.#earlier.#markAwaited();
  }

  /** `catch` and `finally` hand the result on, so it is awaited only if their promise is. */
  #followedBy<U>(promise: Promise<U>): Pending<U> {
    const next = new Pending(promise, this.refuseAsValue);
    next.#earlier = this;
    return next;
  }
}
