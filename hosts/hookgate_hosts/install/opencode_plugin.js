// hookgate's plugin for OpenCode. `hookgate install opencode` writes this file, and replaces edits.
//
// OpenCode silently skips a plugin that fails to load, and then runs every tool. So this file needs
// nothing that can go missing. It runs the hook command for each event, and refuses if that fails.
import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";

const HOOK = { "command": "", "timeout": 0 };

// Marks a result that was checked. OpenCode saves it with the session.
const CHECKED = "hookgateChecked";

/** Resolves to `{ reason }` for a refusal, `{ value }` for a rewrite, or `{}`. It never rejects. */
function runHook(event, signal) {
  return new Promise((resolve) => {
    const child = spawn("/bin/sh", ["-c", HOOK.command], { cwd: "/", signal });
    const output = [];
    const errors = [];
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      resolve(failure("it gave no reply in time"));
    }, HOOK.timeout * 1000);
    const finish = (reply) => {
      clearTimeout(timer);
      resolve(reply);
    };
    child.stdout.on("data", (chunk) => output.push(chunk));
    child.stderr.on("data", (chunk) => errors.push(chunk));
    child.stdin.on("error", () => {}); // The exit code tells of a hook that stopped reading.
    child.on("error", (error) => finish(failure(error.message)));
    child.on("close", (code) => {
      const reply = code === 0 ? parseObject(Buffer.concat(output).toString()) : undefined;
      const said = Buffer.concat(errors).toString().trim();
      finish(reply ?? (said ? { reason: said, failure: true } : failure("it gave no reply")));
    });
    child.stdin.end(JSON.stringify(event));
  }).catch((error) => failure(error.message));
}

function failure(cause) {
  return { reason: `hookgate refused this: its hook failed (${cause})`, failure: true };
}

function parseObject(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? value : undefined;
  } catch {
    return undefined;
  }
}

/** What the model reads in place of `original`. */
function textFor(reply, original) {
  if (reply.reason) return reply.reason;
  if (!("value" in reply)) return original;
  return typeof reply.value === "string" ? reply.value : JSON.stringify(reply.value);
}

/** Joins the texts that are there. */
function paragraphs(...texts) {
  return texts.filter(Boolean).join("\n\n");
}

/** OpenCode keeps its own reference to a call's arguments, and ignores a new object. */
function replaceInPlace(target, source) {
  for (const key of Object.keys(target)) delete target[key];
  Object.defineProperties(target, Object.getOwnPropertyDescriptors(source));
}

export const Hookgate = async ({ client, directory }) => {
  let mcpServers = [];
  const ownRefusals = new Set();
  const prompted = new Set(); // Sessions
  const begunWithCommand = new Set();
  const lateReplies = new Map(); // By the id of a part in the history.
  const callNotes = new Map(); // By the id of a call, until its result comes.
  const startNotes = new Map(); // By session, until one of its prompts has passed.
  const undecided = new Map(); // The session of each call that is being checked, by its controller.

  const ask = (name, sessionID, fields, signal) =>
    runHook({ hook_event_name: name, session_id: sessionID, cwd: directory, ...fields }, signal);

  const toolFields = (tool, args, callID) => ({
    tool_name: tool,
    tool_input: args ?? {},
    tool_use_id: callID,
    mcp_servers: mcpServers,
  });

  /** The reply about a result, with the notes on its call added. */
  async function askAboutResult(sessionID, fields) {
    const reply = await ask("result", sessionID, fields);
    const notes = paragraphs(callNotes.get(fields.tool_use_id), reply.notes);
    callNotes.delete(fields.tool_use_id);
    return { ...reply, notes };
  }

  async function checkCall({ tool, sessionID, callID }, { args }) {
    const controller = new AbortController();
    undecided.set(controller, sessionID);
    const reply = await ask("call", sessionID, toolFields(tool, args, callID), controller.signal);
    undecided.delete(controller);
    if (reply.reason) {
      const refusal = paragraphs(reply.reason, reply.notes);
      ownRefusals.add(`${callID} ${refusal}`);
      throw new Error(refusal);
    }
    if (reply.notes) callNotes.set(callID, reply.notes);
    if ("value" in reply) replaceInPlace(args, reply.value);
  }

  /** OpenCode leaves a hook running when its user aborts. It must not use up a later approval. */
  function abortCalls(sessionID) {
    for (const [controller, session] of undecided) {
      if (session === sessionID) controller.abort();
    }
  }

  async function checkResult({ tool, sessionID, callID, args }, result) {
    if (!result) return; // A subagent that failed. Its error is checked with the history.
    const isMcp = Array.isArray(result.content);
    const { content, structuredContent } = result;
    const response = isMcp ? { content, structuredContent } : result.output;
    const fields = { ...toolFields(tool, args, callID), tool_response: response ?? null };
    if (tool === "bash") fields.exit_code = result.metadata?.exit;
    const reply = await askAboutResult(sessionID, fields);
    if (reply.reason || "value" in reply) {
      if (isMcp) {
        const text = [{ type: "text", text: textFor(reply) }];
        result.content = Array.isArray(reply.value?.content) ? reply.value.content : text;
        result.structuredContent = reply.value?.structuredContent;
      } else {
        result.output = textFor(reply);
      }
    }
    if (reply.notes && isMcp) result.content.push({ type: "text", text: reply.notes });
    if (reply.notes && !isMcp) result.output = paragraphs(result.output, reply.notes);
    if (reply.reason) result.attachments = [];
    result.metadata = { ...result.metadata, [CHECKED]: true };
  }

  /**
   * Three kinds of result fire no tool hook: a tool's error, the output of a command that was
   * interrupted, and that of a command which the user typed. They are checked here, before each
   * request to the model.
   */
  async function checkHistory(_input, { messages }) {
    let trouble; // After one failure, waiting for the hook again would only slow the request.
    for (const part of messages.flatMap((message) => message.parts)) {
      if (part.type !== "tool") continue;
      for (const [holder, key] of uncheckedTexts(part)) {
        const id = `${part.id} ${key}`;
        const fields = {
          ...toolFields(part.tool, part.state.input, part.callID),
          tool_response: holder[key],
          failed: key === "error",
        };
        const reply = lateReplies.get(id) ?? trouble ?? (await askAboutResult(part.sessionID, fields));
        if (reply.failure) trouble = reply;
        else lateReplies.set(id, reply);
        holder[key] = paragraphs(textFor(reply, holder[key]), reply.notes);
      }
    }
  }

  /** Each as an object and its key. */
  function uncheckedTexts({ state, callID }) {
    if (state.status === "completed") {
      return state.metadata?.[CHECKED] || state.time?.compacted ? [] : [[state, "output"]];
    }
    if (state.status !== "error" || ownRefusals.has(`${callID} ${state.error}`)) return [];
    const wasInterrupted = state.metadata?.interrupted && typeof state.metadata.output === "string";
    return wasInterrupted ? [[state.metadata, "output"]] : [[state, "error"]];
  }

  /** By now OpenCode has read each attached file, and added its text as a synthetic part. */
  async function checkMessage({ sessionID }, { parts }) {
    const notes = [];
    if (!prompted.has(sessionID)) {
      prompted.add(sessionID);
      startNotes.set(sessionID, (await ask("start", sessionID, {})).notes);
    }
    for (const part of parts) {
      if (part.type === "file") notes.push(await checkAttachment(sessionID, part));
    }
    for (const part of parts) {
      const key = part.type === "subtask" ? "prompt" : "text";
      if (typeof part[key] !== "string") continue;
      if (part.synthetic) {
        const fields = { ...toolFields("read", {}, part.id), tool_response: part.text };
        const reply = await ask("result", sessionID, fields);
        part.text = textFor(reply, part.text);
        notes.push(reply.notes);
        continue;
      }
      const reply = await ask("message", sessionID, { prompt: part[key], prompt_id: part.id });
      if (reply.reason) await refuseMessage(reply.reason);
      part[key] = textFor(reply, part[key]);
      notes.push(reply.notes);
    }
    const text = paragraphs(startNotes.get(sessionID), ...notes);
    startNotes.delete(sessionID);
    const last = parts.at(-1);
    if (text && last) {
      // Parts are kept in the order of their ids. The user is not shown a synthetic one.
      const ids = { id: `${last.id}n`, sessionID, messageID: last.messageID };
      parts.push({ ...ids, type: "text", text, synthetic: true });
    }
  }

  async function endSession(sessionID) {
    if (prompted.delete(sessionID)) await ask("end", sessionID, {});
  }

  /** Returns the notes on the file. */
  async function checkAttachment(sessionID, part) {
    const isFile = part.url.startsWith("file:");
    const filePath = isFile ? fileURLToPath(part.url) : (part.source?.path ?? part.filename);
    if (!filePath) return;
    const reply = await ask("call", sessionID, toolFields("read", { filePath }, part.id));
    if (reply.reason) await refuseMessage(reply.reason);
    if ("value" in reply) await refuseMessage("hookgate refused this: a plugin rewrote an attachment");
    return reply.notes;
  }

  /** OpenCode reports what we throw here as an unexpected error, without its text. */
  async function refuseMessage(reason) {
    if (process.argv.includes("run")) console.error(reason);
    await client.tui.showToast({ body: { message: reason, variant: "error", duration: 15000 } });
    throw new Error(reason);
  }

  /**
   * To get a title, OpenCode sends the start of a session to a model, and no hook can change that
   * request. A session that begins with a typed command, whose output is unchecked, gets no title.
   */
  async function checkTitleRequest({ sessionID, agent }) {
    if (agent === "title" && begunWithCommand.has(sessionID)) {
      throw new Error("hookgate refused this: the request holds output that was not checked");
    }
  }

  return {
    "shell.env": async ({ sessionID }) => {
      if (!prompted.has(sessionID)) begunWithCommand.add(sessionID);
    },
    "chat.params": checkTitleRequest,
    config: async (config) => {
      mcpServers = Object.keys(config.mcp ?? {});
    },
    event: async ({ event }) => {
      if (event.type === "session.idle") abortCalls(event.properties.sessionID);
      if (event.type === "session.deleted") await endSession(event.properties.info.id);
    },
    dispose: () => Promise.all([...prompted].map(endSession)),
    "chat.message": checkMessage,
    "tool.execute.before": checkCall,
    "tool.execute.after": checkResult,
    "experimental.chat.messages.transform": checkHistory,
  };
};
