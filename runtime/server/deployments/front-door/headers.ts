import { headerIn } from "../../../contracts/deployments/http";

// Headers are flat lists here, in which each name, in any case, is followed by its value.

/** These describe one connection, or are meant for a proxy, so they never pass the front door. */
const HOP_BY_HOP = [
  "connection",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "transfer-encoding",
  "upgrade",
];

const PREFIX_HEADER = "x-forwarded-prefix";
/** The front door meets an expectation itself, passes on no trailers of a request, and alone knows the route. */
const DROPPED_FROM_REQUESTS = new Set([...HOP_BY_HOP, "expect", "trailer", PREFIX_HEADER]);
const DROPPED_FROM_RESPONSES = new Set(HOP_BY_HOP);
/** A message cannot be understood without these, so they stay even if `Connection` names them. */
const ESSENTIAL = new Set(["host", "content-length"]);

/** The client's headers as a replica gets them. `prefix` is the part of the path that the handler does not see. */
export function requestHeaders(given: readonly string[], prefix: string | undefined): string[] {
  const headers = endToEnd(given, DROPPED_FROM_REQUESTS);
  if (prefix !== undefined) headers.push(PREFIX_HEADER, prefix);
  return headers;
}

export function responseHeaders(given: readonly string[]): string[] {
  return endToEnd(given, DROPPED_FROM_RESPONSES);
}

/** Gives back the two headers that a change of protocol needs. */
export function keepUpgrade(given: readonly string[], headers: string[]): void {
  const protocols = headerIn(given, "upgrade");
  if (protocols !== undefined) headers.push("Upgrade", protocols, "Connection", "Upgrade");
}

/** Here and below, `name` is in lower case. */
export function hasRepeatedHeader(headers: readonly string[], name: string): boolean {
  const first = indexOfHeader(headers, name);
  return first >= 0 && indexOfHeader(headers, name, first + 2) >= 0;
}

/** Leaves the header with this one value, or removes it if there is none. */
export function setHeader(headers: string[], name: string, value: string | undefined): void {
  const first = indexOfHeader(headers, name);
  if (first < 0) {
    if (value !== undefined) headers.push(name, value);
    return;
  }
  if (value !== undefined) headers[first + 1] = value;
  let index = value === undefined ? first : indexOfHeader(headers, name, first + 2);
  while (index >= 0) {
    headers.splice(index, 2);
    index = indexOfHeader(headers, name, index);
  }
}

/** The items of a header that holds a list, in lower case. */
export function tokensOf(value: string): string[] {
  return value.split(",").map((token) => token.trim().toLowerCase());
}

function indexOfHeader(headers: readonly string[], name: string, from = 0): number {
  for (let index = from; index < headers.length; index += 2) {
    const candidate = headers[index] as string;
    if (candidate.length === name.length && candidate.toLowerCase() === name) return index;
  }
  return -1;
}

/** A copy without the `dropped` headers, and without those that `Connection` names. */
function endToEnd(given: readonly string[], dropped: ReadonlySet<string>): string[] {
  const kept: string[] = [];
  let named: Set<string> | undefined;
  for (let index = 0; index < given.length; index += 2) {
    const name = given[index] as string;
    const value = given[index + 1] as string;
    const lowerName = name.toLowerCase();
    if (!dropped.has(lowerName)) {
      kept.push(name, value);
    } else if (lowerName === "connection" && value !== "keep-alive") {
      named ??= new Set();
      for (const token of tokensOf(value)) if (!ESSENTIAL.has(token)) named.add(token);
    }
  }
  return named ? endToEnd(kept, named) : kept;
}
