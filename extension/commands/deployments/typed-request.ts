import { jsonOrText } from "../../../runtime/contracts/values/json";

export interface TypedRequest {
  readonly method: string;
  readonly url: string;
  /** Empty if there is none. */
  readonly body: string;
}

const METHOD = /^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)(?:\s+|$)/i;
const FULL_URL = /^(https?:\/\/|(localhost|127\.0\.0\.1):\d)/i;
const HOW_TO_WRITE = 'Write it as GET /path, or as POST /path {"a": 1}.';

/**
 * Reads a request as a person types it, or says in a sentence what is wrong with it. The request goes to
 * `applicationUrl`. A full URL must begin with that or with one of its `aliases`.
 */
export function parseRequest(
  typed: string,
  applicationUrl: string,
  aliases: readonly string[] = [],
): TypedRequest | string {
  const text = typed.trim().replace(/^(\S+\s+\S+)\s+HTTP\/[\d.]+$/, "$1");
  const named = METHOD.exec(text)?.[1]?.toUpperCase();
  if (text === "" || (!named && /^[a-z]+\s+(\/|https?:)/i.test(text))) return HOW_TO_WRITE;

  const takesBody = named !== undefined && named !== "GET" && named !== "HEAD";
  const { target, body } = splitOffBody(text.replace(METHOD, ""), takesBody);
  const method = named ?? (body ? "POST" : "GET");
  if (body && named && !takesBody) return `A ${method} request has no body.`;
  // In "POST hello world", the first word may as well be the beginning of the body.
  if (takesBody && !/^([/?]|$)/.test(target) && !FULL_URL.test(target)) return HOW_TO_WRITE;

  const base = applicationUrl.replace(/\/$/, "");
  const path = FULL_URL.test(target) ? pathBelow([base, ...aliases], target) : escaped(target);
  if (path === undefined) return `This is not a URL of the application, which is at ${applicationUrl}.`;
  return { method, url: new URL(`${base}/${path.replace(/^\//, "")}`).href, body };
}

/** Where a request takes a body, a space ends the path or query, unless what follows shows that it goes on. */
function splitOffBody(text: string, takesBody: boolean): { target: string; body: string } {
  const splitAt = (index: number): { target: string; body: string } => ({
    target: text.slice(0, index),
    body: text.slice(index).trim(),
  });
  const [, quoted, afterQuotes = ""] = /^"((?:[/?]|https?:)[^"]*)"(.*)$/s.exec(text) ?? [];
  if (quoted !== undefined) return { target: quoted, body: afterQuotes.trim() };
  if (/^[{["]/.test(text)) return splitAt(0);

  const firstSpace = text.search(/\s|$/);
  const firstWord = text.slice(0, firstSpace);
  const hasQuery = firstWord.includes("?");
  const isBodyNext = takesBody && /^\s+[{[]/.test(text.slice(firstSpace));
  if (isBodyNext || (!hasQuery && firstWord.endsWith("/"))) return splitAt(firstSpace);

  const brackets = [...text.matchAll(/(?<=\S)\s+[{[]/g)];
  const json = brackets.find(({ index }) => typeof jsonOrText(text.slice(index)) === "object");
  if (json) return splitAt(json.index);
  if (!takesBody) return splitAt(text.length);

  // "?text=hello world&lang=en" is one query, but in "?id=1 a=2&b=3" a form follows the query.
  const restOfQuery = hasQuery ? /^(\s[^=&{["]*&[\w-]+=\S*)+/.exec(text.slice(firstSpace))?.[0] : undefined;
  return splitAt(firstSpace + (restOfQuery?.length ?? 0));
}

/** What follows the first of the `bases` that the URL begins with. */
function pathBelow(bases: readonly string[], typedUrl: string): string | undefined {
  const url = normalized(escaped(/^http/i.test(typedUrl) ? typedUrl : `http://${typedUrl}`));
  for (const each of bases) {
    const base = normalized(each).replace(/\/$/, "");
    const path = url.slice(base.length);
    if (url.startsWith(base) && /^([/?]|$)/.test(path)) return path;
  }
  return undefined;
}

/** Empty for text that is not a URL. */
function normalized(text: string): string {
  if (!URL.canParse(text)) return "";
  const url = new URL(text);
  if (url.hostname === "localhost") url.hostname = "127.0.0.1";
  return url.href;
}

/** `URL` escapes spaces and letters by itself. It would drop what follows "#", and pass a stray "%" on. */
function escaped(text: string): string {
  return text.replace(/[#\\\t]|%(?![\da-f]{2})/gi, encodeURIComponent);
}
