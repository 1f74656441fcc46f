import { troupeError } from "../../../contracts/errors/errors";

/** A name or a bracketed IPv6 address, and perhaps a port, as RFC 3986 writes them. */
const AUTHORITY = /^(\[[\da-f:.]+\]|[\w.~!$&'()*+,;=%-]+)(?::(\d*))?$/i;

export type HostVerdict = "allowed" | "refused" | "invalid";

interface Host {
  readonly name: string;
  readonly port: string | undefined;
}

/** Judges the host that a request names, by HTTP's grammar and by `allowedHosts`. */
export class HostCheck {
  readonly #allowed: readonly Host[] | undefined;
  /** Nearly every request repeats the last host that passed, and can skip the check. */
  #lastAllowed: string | undefined;

  /** Throws if an entry could match no request. */
  constructor(allowedHosts: readonly string[] | undefined) {
    this.#allowed = allowedHosts?.map(parseEntry);
  }

  /** `authority` is empty for a request that names no host. */
  judge(authority: string): HostVerdict {
    if (authority === this.#lastAllowed) return "allowed";
    if (authority === "") return this.#allowed ? "refused" : "allowed";
    const host = parseHost(authority);
    if (!host) return "invalid";
    if (this.#allowed && !this.#allowed.some((entry) => covers(entry, host))) return "refused";
    this.#lastAllowed = authority;
    return "allowed";
  }
}

/** Gives all spellings of one host the same name: in lower case, with no dot at its end, and an address in its short form. */
function parseHost(authority: string): Host | undefined {
  const match = AUTHORITY.exec(authority);
  if (!match || !URL.canParse(`http://${authority}`)) return undefined;
  const { hostname } = new URL(`http://${authority}`);
  return { name: hostname.replace(/\.$/, ""), port: match[2] };
}

function parseEntry(entry: string): Host {
  // An entry may be an IPv6 address without its brackets.
  const host = parseHost(entry) ?? parseHost(`[${entry}]`);
  if (host && !entry.includes("*")) return host;
  const message = `"http.allowedHosts" in troupe.json has "${entry}", which is not a host. Write "example.com", or ".example.com" to allow the names below it too.`;
  throw troupeError("INVALID_CONFIG", message);
}

function covers(entry: Host, { name, port }: Host): boolean {
  if (entry.port && entry.port !== port) return false;
  return entry.name.startsWith(".") ? `.${name}`.endsWith(entry.name) : name === entry.name;
}
