/** Opens gRPC streams to a broker, each on a connection of its own. */

import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { isIP, type Socket } from "node:net";
import { checkServerIdentity, createSecureContext } from "node:tls";

import * as grpc from "@grpc/grpc-js";

import type { Address, Target } from "../protocol/address.js";
import { type Credentials, currentToken } from "../protocol/credentials.js";
import { messageOf } from "../protocol/errors.js";
import { within } from "./timers.js";

const OPTIONS: grpc.ChannelOptions = {
  "grpc.max_receive_message_length": -1, // The broker enforces the limit, on what it takes in.
  "grpc.enable_http_proxy": 0,
  "grpc.enable_retries": 0,
  "grpc.enable_channelz": 0,
  // A pool shared with earlier channels would bring their reconnection backoff with it.
  "grpc.use_local_subchannel_pool": 1,
  "grpc.keepalive_time_ms": 10_000,
  "grpc.keepalive_timeout_ms": 10_000,
  // With Node's 64 KiB, a large payload would wait for a round trip at every step.
  "grpc-node.flow_control_window": 8 << 20,
};

export interface Method<Request, Response> {
  path: string;
  request: { encode(frame: Request): { finish(): Uint8Array } };
  response: { decode(bytes: Uint8Array): Response };
}

export interface Stream<Request, Response> {
  call: grpc.ClientDuplexStream<Request, Response>;
  /** Resolves after the last frame has been read, with the connection closed. */
  ended: Promise<{ code: grpc.status; why: string }>;
}

/** Throws if the credentials cannot be read. */
export function openStream<Request, Response>(
  { address, endpoint }: Target,
  credentials: Credentials,
  method: Method<Request, Response>,
): Stream<Request, Response> {
  const metadata = new grpc.Metadata();
  const token = currentToken(credentials);
  if (token) metadata.set("authorization", `Bearer ${token}`);
  const tls = tlsFor(address, credentials);
  const security = tls ?? grpc.credentials.createInsecure();
  const closeSockets = ownSockets(security);
  const client = new grpc.Client(endpoint, security, {
    ...OPTIONS,
    "grpc.default_authority": address.path ? "localhost" : String(address),
    // grpc-js always sends a server name, and Node objects to an IP address there.
    ...(tls && { "grpc.ssl_target_name_override": isIP(address.host) ? "invalid" : address.host }),
  });
  const call = client.makeBidiStreamRequest(
    method.path,
    (frame: Request) => method.request.encode(frame).finish() as Buffer,
    (bytes) => method.response.decode(bytes),
    metadata,
  );
  call.on("error", () => undefined); // The status says the same.
  const ended = new Promise<grpc.StatusObject>((resolve) => {
    // The status can overtake a frame that is still in the stream's buffer.
    call.on("status", (status: grpc.StatusObject) => setImmediate(resolve, status));
  });
  return {
    call,
    ended: ended.then(({ code, details }) => {
      client.close();
      closeSockets();
      return { code, why: explain(code, details) };
    }),
  };
}

/** Makes a call with one request and one response. It never rejects: a failure has no response. */
export async function callOnce<Request, Response>(
  target: Target,
  credentials: Credentials,
  method: Method<Request, Response>,
  request: Request,
  limitMs: number,
  signal: AbortSignal,
): Promise<{ response?: Response; code: grpc.status; why: string }> {
  let stream;
  try {
    stream = openStream(target, credentials, method);
  } catch (error) {
    return { code: grpc.status.UNKNOWN, why: messageOf(error) };
  }
  let response: Response | undefined;
  stream.call.on("data", (frame: Response) => (response = frame));
  stream.call.end(request);
  await within(limitMs, [stream.ended], signal);
  stream.call.cancel();
  const { code, why } = await stream.ended;
  return { response, code, why };
}

/**
 * Returns a function that closes the channel's sockets. grpc-js leaves each open until the peer
 * answers, which a frozen broker never does, and it shows them only to the credentials.
 */
function ownSockets(security: grpc.ChannelCredentials): () => void {
  const sockets: Socket[] = [];
  let closed = false;
  const create = security._createSecureConnector.bind(security);
  security._createSecureConnector = (...parameters) => {
    const connector = create(...parameters);
    const connect = connector.connect.bind(connector);
    connector.connect = (socket) => {
      sockets.push(socket);
      // grpc-js destroys a socket that is rejected.
      return closed ? Promise.reject(new Error("the stream has ended")) : connect(socket);
    };
    return connector;
  };
  return () => {
    closed = true;
    for (const socket of sockets) socket.destroy();
  };
}

/** TLS is used beyond this machine always, and on loopback if a TLS file is given. */
function tlsFor(address: Address, { caFile, keyFile, certFile }: Credentials) {
  const files = [caFile, keyFile, certFile];
  if (address.path || (address.local && !files.some(Boolean))) return undefined;
  const [ca, key, cert] = files.map((file) => (file ? readFileSync(file) : undefined));
  checkPem(`${caFile} holds no PEM certificate`, () => ca && new X509Certificate(ca));
  checkPem(`${certFile} and ${keyFile} are not a PEM certificate and its unencrypted key`, () =>
    createSecureContext({ key, cert }),
  );
  return grpc.credentials.createSsl(ca, key, cert, {
    checkServerIdentity: (_name, certificate) => checkServerIdentity(address.host, certificate),
  });
}

/** OpenSSL names neither the file nor the fault. */
function checkPem(problem: string, load: () => unknown): void {
  try {
    load();
  } catch (cause) {
    throw new Error(problem, { cause });
  }
}

/** Why a stream ended, in a few words. */
function explain(code: grpc.status, details: string): string {
  if (code === grpc.status.OK) return "the broker ended the stream";
  return (
    details.replace(/^.*Last error: (Error: )?|\.? Resolution note:.*$/gs, "") || grpc.status[code]
  );
}
