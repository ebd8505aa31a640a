/** A host's calls about approvals: waiting for one, and reporting what its own user answered. */

import { status } from "@grpc/grpc-js";

import type { Credentials } from "../protocol/credentials.js";
import { Decision } from "../protocol/decision.js";
import { milliseconds, text, v1 } from "../protocol/wire.js";
import { callOnce, type Method } from "../transport/channel.js";
import { within } from "../transport/timers.js";
import type { BrokerStream } from "./stream.js";

const WAIT: Method<v1.IWaitRequest, v1.WaitResponse> = {
  path: "/hookgate.v1.HostService/Wait",
  request: v1.WaitRequest,
  response: v1.WaitResponse,
};
const REPORT_ANSWER: Method<v1.IReportAnswerRequest, v1.ReportAnswerResponse> = {
  path: "/hookgate.v1.HostService/ReportAnswer",
  request: v1.ReportAnswerRequest,
  response: v1.ReportAnswerResponse,
};
const ROUND_MS = 30_000; // One call waits no longer, so that a broker that hangs is left.
const PAUSE_MS = 100; // After a call that ended early, as it does when the broker stops.
const REPORT_MS = 2000;
// After these, another call would only fail again.
const FINAL = [
  status.INVALID_ARGUMENT,
  status.NOT_FOUND,
  status.PERMISSION_DENIED,
  status.UNAUTHENTICATED,
];

/** Finds a broker within `waitMs`. */
export type Connect = (waitMs: number, signal: AbortSignal) => Promise<BrokerStream | undefined>;

/** Makes those calls, each on a connection of its own to the client's broker. */
export class Approvals {
  #closing = new AbortController();

  constructor(
    private readonly connect: Connect,
    private readonly credentials: Credentials,
  ) {}

  /** The decision once its approval is answered, or else the last one, which is still open. */
  async wait<P>(
    decision: Decision<P>,
    waitMs: number,
    { timeoutMs, signal }: { timeoutMs: number | undefined; signal: AbortSignal | undefined },
  ): Promise<Decision<P>> {
    const until = performance.now() + waitMs;
    const left = () => Math.max(until - performance.now(), 0);
    const stop = AbortSignal.any([this.#closing.signal, ...(signal ? [signal] : [])]);
    while (decision.approvalState === "open") {
      const stream = await this.connect(Math.max(left(), PAUSE_MS), stop);
      if (stream && !stop.aborted) {
        decision = await this.#round(stream, decision, Math.min(left(), ROUND_MS), timeoutMs, stop);
      }
      signal?.throwIfAborted();
      if (stop.aborted || !left()) break;
      if (decision.approvalState === "open") await within(Math.min(PAUSE_MS, left()), [], stop);
    }
    return decision;
  }

  async report(decision: Decision<unknown>, approved: boolean): Promise<void> {
    const { signal } = this.#closing;
    const stream = await this.connect(REPORT_MS, signal);
    if (!stream) return;
    const { conversationId } = decision.payload as { conversationId?: unknown };
    const conversation = typeof conversationId === "string" ? text(conversationId) : "";
    const request = { eventId: decision.eventId, approved, conversation };
    await callOnce(stream.target, this.credentials, REPORT_ANSWER, request, REPORT_MS, signal);
  }

  /** Ends every wait. Their approvals stay open. */
  close(): void {
    this.#closing.abort();
    this.#closing = new AbortController();
  }

  async #round<P>(
    stream: BrokerStream,
    decision: Decision<P>,
    waitMs: number,
    timeoutMs: number | undefined,
    signal: AbortSignal,
  ): Promise<Decision<P>> {
    const request = {
      approvalId: decision.approvalId,
      waitMs: Math.ceil(waitMs),
      timeoutMs: timeoutMs === undefined ? null : milliseconds(timeoutMs),
    };
    const limitMs = waitMs + stream.longestEventMs;
    const { response, code, why } = await callOnce(
      stream.target,
      this.credentials,
      WAIT,
      request,
      limitMs,
      signal,
    );
    const { eventId, approvalId, sentBytes } = decision;
    if (FINAL.includes(code)) {
      const reason = text(`hookgate cannot wait for the approval: ${why}`);
      const failed = { outcome: v1.Outcome.OUTCOME_BLOCK, failure: v1.Failure.FAILURE_ERROR };
      return new Decision({ eventId, approvalId, reason, ...failed }, sentBytes);
    }
    if (!response?.decision) return decision;
    // The host's own bytes have its own id for the call.
    if (!response.decision.rewritten) response.decision.payload = new Uint8Array();
    const later = new Decision<P>(response.decision, sentBytes);
    // The first decision has the trace.
    return later.approvalState === "open" && later.approvalId === approvalId ? decision : later;
  }
}
