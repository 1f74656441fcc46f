import type { IncomingMessage } from "node:http";
import { hasRepeatedHeader } from "./headers";

const ABSOLUTE_FORM = /^https?:\/\/([^/?]+)(.*)$/is;

/** What a request asks for, as the client wrote it. */
export interface RequestTarget {
  /** The host and port. It is empty if the request names none, as HTTP/1.0 need not. */
  readonly authority: string;
  /** It begins with a slash, or is the `*` of `OPTIONS *`. */
  readonly path: string;
  /** It is empty, or begins with its question mark. */
  readonly query: string;
}

/** Gives the target, or a sentence on why the request is malformed. */
export function targetOf({
  method,
  url = "",
  headers,
  rawHeaders,
  httpVersion,
}: IncomingMessage): RequestTarget | string {
  if (headers.host === undefined && httpVersion === "1.1") return "The request has no Host header.";
  if (hasRepeatedHeader(rawHeaders, "host")) return "The request has more than one Host header.";
  if (url.startsWith("/") || (url === "*" && method === "OPTIONS")) return split(headers.host ?? "", url);

  // A client that takes the front door for a proxy sends a whole URL, whose host counts instead of the header.
  const [, authority, rest = ""] = ABSOLUTE_FORM.exec(url) ?? [];
  if (authority === undefined) return "The request's target is neither a path nor an HTTP URL.";
  return split(authority, rest.startsWith("/") ? rest : `/${rest}`);
}

function split(authority: string, pathAndQuery: string): RequestTarget {
  const queryStart = pathAndQuery.indexOf("?");
  if (queryStart < 0) return { authority, path: pathAndQuery, query: "" };
  return { authority, path: pathAndQuery.slice(0, queryStart), query: pathAndQuery.slice(queryStart) };
}
