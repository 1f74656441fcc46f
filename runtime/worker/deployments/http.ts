import type { HttpRequest, HttpResponse } from "../../protocol/http";
import { toJson } from "../../protocol/json";

export function toRequest([method, url, flatHeaders, body]: HttpRequest): Request {
  const headers: [string, string][] = [];
  for (let index = 0; index < flatHeaders.length; index += 2) {
    headers.push([flatHeaders[index] as string, flatHeaders[index + 1] as string]);
  }
  return new Request(url, { method, headers, body });
}

/** A handler may return a `Response`, a string, bytes, nothing, or any other value, which is sent as JSON. */
export async function toHttpResponse(value: unknown): Promise<HttpResponse> {
  if (typeof value === "string") return [200, ["content-type", "text/plain; charset=utf-8"], value];
  if (value === undefined) return [204, [], null];
  if (value instanceof Uint8Array) return [200, ["content-type", "application/octet-stream"], value];
  if (!(value instanceof Response)) return [200, ["content-type", "application/json"], toJson(value)];
  const body = value.body ? new Uint8Array(await value.arrayBuffer()) : null;
  // `fetch` has already decoded the body of a response that is being passed on.
  const headers = [...value.headers].filter(([name]) => name !== "content-encoding" || value.type === "default");
  return [value.status, headers.flat(), body];
}
