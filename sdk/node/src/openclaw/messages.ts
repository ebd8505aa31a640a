/** Messages, on their way in and out. */

import { isDeepStrictEqual } from "node:util";

import type { Message } from "../protocol/hooks.js";
import { type JsonObject, stringify } from "../protocol/json.js";
import { common, pick } from "./context.js";
import { type Emit, type Mapping, Refusal } from "./gate.js";
import type { Context } from "./host.js";
import { hold } from "./notes.js";

interface Inbound {
  content: string;
  body?: string;
  isGroup?: boolean;
}

interface Outbound {
  to: string;
  content: string;
  metadata?: { mediaUrls?: string[] };
  success?: boolean;
  error?: string;
}

const MAX_SESSIONS = 1000;

// By session, the text that `before_dispatch` last let through, until its turn starts. It is
// global because OpenClaw loads the bridge once for the gateway and again for the agent.
const shared = globalThis as Record<symbol, Map<string | undefined, string> | undefined>;
const dispatched = (shared[Symbol.for("hookgate.dispatched")] ??= new Map<
  string | undefined,
  string
>());

/** Sees a channel's messages, commands and those that join a running turn included. */
export const beforeDispatch: Mapping<Inbound> = {
  async decide({ content, body, isGroup }, context, emit) {
    const text = body || content; // `body` is what the model gets, such as a voice transcript.
    const answer = await receive(text, context.channelId, context, emit, { isGroup });
    if (answer !== undefined) return { handled: true, text: answer };
    if (dispatched.size >= MAX_SESSIONS) dispatched.clear();
    dispatched.set(context.sessionKey, text);
    return undefined;
  },
  refuse: (text) => ({ handled: true, text }),
  tellsSender: true,
};

/** Sees the turns that skip `before_dispatch`: the command line's, and restricted sessions'. */
export const beforeAgentReply: Mapping<{ cleanedBody: string }> = {
  async decide({ cleanedBody }, context, emit) {
    if (context.trigger !== "user") return undefined;
    const seen = dispatched.get(context.sessionKey) === cleanedBody;
    dispatched.delete(context.sessionKey);
    const text = seen ? undefined : await receive(cleanedBody, context.channel, context, emit);
    return text === undefined ? undefined : { handled: true, reply: { text } };
  },
  refuse: (text) => ({ handled: true, reply: { text } }),
  tellsSender: true,
};

/** Returns the text of a plugin's answer, if one gave any. */
async function receive(
  text: string,
  channel: string | undefined,
  context: Context,
  emit: Emit,
  more?: JsonObject,
): Promise<string | undefined> {
  const payload = { message: { text }, channel, ...common(context, more) };
  const decision = await emit("message_received", payload);
  const { outcome, answer, rewritten } = decision;
  if (outcome === "answer") {
    const reply = (answer as Message | null)?.text ?? answer ?? "";
    return typeof reply === "string" ? reply : stringify(reply);
  }
  if (rewritten) {
    throw new Refusal("a hookgate plugin rewrote this message, which OpenClaw cannot apply");
  }
  hold(context, decision);
  return undefined;
}

export const messageSending: Mapping<Outbound> = {
  async decide(event, context, emit) {
    const payload = outbound(event, context);
    const decision = await emit("message_sending", payload);
    if (!decision.rewritten) return undefined;
    const { text, attachments, ...others } = decision.payload.message as Message;
    const kept = isDeepStrictEqual(attachments ?? [], payload.message.attachments ?? []);
    if (!kept || Object.keys(others).length) {
      throw new Refusal(
        "a hookgate plugin rewrote more than the text, which OpenClaw cannot apply",
      );
    }
    return { content: text ?? "" };
  },
  refuse: (reason) => ({ cancel: true, cancelReason: reason }),
};

export const messageSent: Mapping<Outbound> = {
  async decide(event, context, emit) {
    const error = event.success ? undefined : (event.error ?? "the message was not sent");
    await emit("message_sent", { ...outbound(event, context), error });
    return undefined;
  },
};

function outbound(event: Outbound, context: Context) {
  const media = event.metadata?.mediaUrls;
  return {
    message: { text: event.content, attachments: media?.length ? media : undefined },
    channel: context.channelId,
    ...common(context, pick(event, ["to", "threadId", "replyToId"])),
  };
}
