/** OpenClaw's hooks on messages, on their way in and out. */

import { isDeepStrictEqual } from "node:util";

import type { Message } from "../protocol/hooks.js";
import type { JsonObject } from "../protocol/json.js";
import { answer, block } from "../protocol/verdicts.js";
import { counterpart, isObject, joined, type Turn } from "./turn.js";

function outbound({ text, attachments }: Message, { context }: Turn): JsonObject {
  const { to, conversationId, threadId, replyToId, channelId, accountId } = context;
  const metadata = { channel: channelId, accountId, mediaUrls: attachments ?? [] };
  return { to: to ?? conversationId ?? "", content: text ?? "", threadId, replyToId, metadata };
}

function inbound({ text }: Message, { context }: Turn): JsonObject {
  const { senderId, sessionKey, messageId, threadId, runId } = context;
  return { content: text ?? "", senderId, sessionKey, messageId, threadId, runId };
}

function setText(message: Message, text: unknown): void {
  if (typeof text !== "string") throw new TypeError("a message's new content must be a string");
  if (text !== (message.text ?? "")) message.text = text;
}

export const messageSending = counterpart("message_sending", "gate", async ({ message }, turn) => {
  const result = await turn.invoke(outbound(message, turn));
  if (turn.isSet(result, "cancel")) return block(joined(result.cancelReason));
  setText(message, result.content ?? message.text ?? "");
  return undefined;
});

export const replyPayloadSending = counterpart("message_sending", "gate", async (event, turn) => {
  const { message, channel } = event;
  const { sessionKey, runId } = turn.context;
  const payload = { text: message.text ?? "", mediaUrls: message.attachments ?? [] };
  const result = await turn.invoke({ payload, kind: "final", channel, sessionKey, runId });
  if (turn.isSet(result, "cancel")) return block(joined(result.reason));
  if (!isObject(result.payload)) return undefined;
  const { text = "", mediaUrls = [] } = result.payload;
  setText(message, text);
  if (!isDeepStrictEqual(mediaUrls, payload.mediaUrls)) message.attachments = [mediaUrls].flat();
  return undefined;
});

export const messageSent = counterpart("message_sent", "observer", async (event, turn) => {
  await turn.invoke({
    ...outbound(event.message, turn),
    success: !event.error,
    error: event.error,
  });
  return undefined;
});

export const messageReceived = counterpart("message_received", "observer", async (event, turn) => {
  const { senderId, conversationId } = turn.context;
  const from = turn.context.from ?? senderId ?? conversationId ?? "";
  await turn.invoke({ ...inbound(event.message, turn), from });
  return undefined;
});

export const beforeDispatch = counterpart("message_received", "gate", async (event, turn) => {
  const fields = inbound(event.message, turn);
  const { channelId: channel, isGroup } = turn.context;
  const result = await turn.invoke({ ...fields, body: fields.content, channel, isGroup });
  return result.handled ? answer({ text: joined(result.text) }) : undefined;
});

export const beforeAgentReply = counterpart("message_received", "gate", async (event, turn) => {
  const { eligibleTriggers = ["user"] } = turn.registration;
  if (!eligibleTriggers.includes("user")) return undefined;
  const cleanedBody = event.message.text ?? "";
  const { handled, reply, reason } = await turn.invoke({ cleanedBody }, {}, { trigger: "user" });
  if (!handled) return undefined;
  return answer({ text: joined(isObject(reply) && reply.text) }, joined(reason));
});
