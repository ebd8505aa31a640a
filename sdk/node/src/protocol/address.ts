/** Where a broker is: `unix:PATH` or `HOST:PORT`. */

import { lookup } from "node:dns/promises";
import { BlockList, isIPv6 } from "node:net";
import { homedir } from "node:os";
import { resolve } from "node:path";

// The size of sun_path on macOS, the smaller of the two systems, less its NUL and the suffix of
// the broker's HTTP socket.
const MAX_SOCKET_PATH = 103 - ".http".length;
const HOST_AND_PORT = /^(?:([\p{L}\p{M}\p{N}_.-]+)|\[(.+)\]):(\d{1,5})$/u;
// A comma separates two addresses, unless it is in a directory's name. Then a slash follows it
// before any colon does.
const SEPARATOR = /,(?![^:]*\/)/;

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8);
loopback.addAddress("::1", "ipv6");

/** One broker: the address as it was given, and the endpoint that it resolved to. */
export interface Target {
  address: Address;
  endpoint: string;
}

export function describe({ address, endpoint }: Target): string {
  const resolved = endpoint.slice(endpoint.indexOf(":") + 1);
  return address.path || String(address) === resolved
    ? String(address)
    : `${address} (${resolved})`;
}

/** The given addresses, or else those in the environment, or else the default socket. */
export function addresses(given: string | readonly string[] | undefined): Address[] {
  const texts = given?.length
    ? given
    : process.env.HOOKGATE_ADDRESS || "unix:~/.hookgate/gate.sock";
  const list = typeof texts === "string" ? texts.split(SEPARATOR) : texts;
  return list.map((text) => new Address(text.trim()));
}

/** Whether each part between the dots has a length that DNS allows. */
function hasValidLabels(name: string): boolean {
  const labels = name.replace(/\.$/, "").split(".");
  return labels.every((label) => label.length > 0 && label.length < 64);
}

/** A socket's absolute `path`, or else a `host` and a `port`. */
export class Address {
  readonly path: string = "";
  readonly host: string = "";
  readonly port: number = 0;

  constructor(text: string) {
    const written = /^unix:(?:\/\/)?([^\0]+)$/.exec(text)?.[1];
    if (written && text !== "unix://") {
      this.path = resolve(written.replace(/^~(?=\/)/, homedir));
      if (Buffer.byteLength(this.path) > MAX_SOCKET_PATH) {
        throw new RangeError(
          `the socket path ${this.path} is over the limit of ${MAX_SOCKET_PATH} bytes`,
        );
      }
      return;
    }
    const [, name = "", ipv6 = "", port] = HOST_AND_PORT.exec(text) ?? [];
    const host = isIPv6(ipv6) ? ipv6 : hasValidLabels(name) && name;
    this.port = Number(port);
    if (!host || this.port < 1 || this.port > 65535) {
      throw new TypeError(
        `${JSON.stringify(text)} is not an address: write unix:PATH or HOST:PORT`,
      );
    }
    this.host = host;
  }

  /** Whether traffic to it stays on this machine. */
  get local(): boolean {
    if (this.path || this.host === "localhost") return true;
    return loopback.check(this.host, isIPv6(this.host) ? "ipv6" : "ipv4");
  }

  /** Every broker behind the address. Rejects if its name does not resolve. */
  async resolve(): Promise<Target[]> {
    if (this.path) return [{ address: this, endpoint: `unix:${this.path}` }];
    const hosts = [...new Set((await lookup(this.host, { all: true })).map((r) => r.address))];
    // A broker with both kinds of record is still one broker.
    const ipv4 = hosts.filter((host) => !isIPv6(host)).map((host) => `ipv4:${host}`);
    const endpoints = ipv4.length ? ipv4 : hosts.map((host) => `ipv6:[${host}]`);
    return endpoints.map((endpoint) => ({ address: this, endpoint: `${endpoint}:${this.port}` }));
  }

  toString(): string {
    if (this.path) return `unix:${this.path}`;
    return isIPv6(this.host) ? `[${this.host}]:${this.port}` : `${this.host}:${this.port}`;
  }
}
