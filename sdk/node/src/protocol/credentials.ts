/** How a host or a plugin proves who it is. */

import { readFileSync } from "node:fs";

/**
 * A bearer token and TLS files. What is not given comes from the environment: HOOKGATE_TOKEN,
 * HOOKGATE_TOKEN_FILE, HOOKGATE_CA_FILE, HOOKGATE_CERT_FILE and HOOKGATE_KEY_FILE.
 *
 * Files are read at each connection, so they can be replaced at any time.
 */
export interface Credentials {
  token?: string;
  tokenFile?: string;
  caFile?: string;
  certFile?: string;
  keyFile?: string;
}

export function withEnvironment(given: Credentials = {}): Credentials {
  const { env } = process;
  const ownToken = given.token || given.tokenFile;
  const credentials = {
    token: ownToken ? given.token : env.HOOKGATE_TOKEN,
    tokenFile: ownToken ? given.tokenFile : env.HOOKGATE_TOKEN_FILE,
    caFile: given.caFile || env.HOOKGATE_CA_FILE,
    certFile: given.certFile || env.HOOKGATE_CERT_FILE,
    keyFile: given.keyFile || env.HOOKGATE_KEY_FILE,
  };
  if (!credentials.certFile !== !credentials.keyFile) {
    throw new TypeError("a client certificate and its key must be given together");
  }
  return credentials;
}

/** The token to present now: of several in a file, the first. */
export function currentToken({ token, tokenFile }: Credentials): string | undefined {
  if (token) return firstToken(token, "the token");
  return tokenFile ? firstToken(readFileSync(tokenFile, "utf8"), tokenFile) : undefined;
}

function firstToken(text: string, source: string): string {
  const lines = text.split(/[\r\n]/).map((line) => line.trim()); // `trim` takes a BOM off too.
  const first = lines.find(Boolean);
  if (!first) throw new Error(`${source} is empty`);
  if (lines.some((line) => /[^!-~]/.test(line))) {
    throw new Error(`${source} must be printable ASCII without spaces, one token per line`);
  }
  return first;
}
