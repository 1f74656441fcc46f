import { jsonOrText } from "../../../runtime/contracts/values/json";

export interface TypedRequest {
  readonly method: string;
  readonly url: string;
  /** Empty if there is none. */
  readonly body: string;
  /** Set if the line could also be read with the body beginning elsewhere. It says how the line was read. */
  readonly doubt?: string;
}

const METHOD = /^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)(?:\s+|$)/i;
const EXPECTS_BODY = /POST|PUT|PATCH/;
const NEVER_HAS_BODY = /GET|HEAD/;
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

  const { target, body, isCertain } = splitOffBody(text.replace(METHOD, ""), named);
  const method = named ?? (body ? "POST" : "GET");
  const seemsToHaveBody = body !== "" || /^[^?\s]*(\/\s|\s+[{[])/.test(target);
  if (NEVER_HAS_BODY.test(method) && seemsToHaveBody) return `A ${method} request has no body.`;
  // In "POST hello world", the first word may as well be the beginning of the body.
  if (EXPECTS_BODY.test(named ?? "") && !/^([/?]|$)/.test(target) && !FULL_URL.test(target)) return HOW_TO_WRITE;

  const base = applicationUrl.replace(/\/$/, "");
  const path = FULL_URL.test(target) ? pathBelow([base, ...aliases], target) : escaped(target);
  if (path === undefined) return `This is not a URL of the application, which is at ${applicationUrl}.`;
  const request = { method, url: new URL(`${base}/${path.replace(/^\//, "")}`).href, body };
  if (isCertain) return request;
  const doubt = `The body is taken to begin after ${target}. To say where it begins, put the path in double quotes.`;
  return { ...request, doubt };
}

interface Split {
  readonly target: string;
  readonly body: string;
  readonly isCertain: boolean;
}

/** A space may belong to the path or the query, or it may come before the body. */
function splitOffBody(text: string, method = ""): Split {
  const splitAt = (index: number, isCertain: boolean): Split => {
    const body = text.slice(index).trim();
    return { target: text.slice(0, index), body, isCertain: isCertain || body === "" };
  };
  const [, quoted, afterQuotes = ""] = /^"((?:[/?]|https?:)[^"]*)"(.*)$/s.exec(text) ?? [];
  if (quoted !== undefined) return { target: quoted, body: afterQuotes.trim(), isCertain: true };
  if (/^[{["]/.test(text)) return splitAt(0, true);
  if (NEVER_HAS_BODY.test(method)) return splitAt(text.length, true);

  const firstSpace = text.search(/\s|$/);
  const hasQuery = text.slice(0, firstSpace).includes("?");
  const expectsBody = EXPECTS_BODY.test(method);
  if (expectsBody && !hasQuery) return splitAt(firstSpace, true);

  const brackets = [...text.matchAll(/(?<=\S)\s+[{[]/g)];
  const json = brackets.find(({ index }) => typeof jsonOrText(text.slice(index)) === "object");
  if (json) return splitAt(json.index, json.index === firstSpace);
  const mayHaveTextBody = expectsBody || (method !== "" && !hasQuery);
  return splitAt(mayHaveTextBody ? firstSpace : text.length, false);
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
