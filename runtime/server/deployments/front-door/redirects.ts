export const REDIRECT_STATUSES: ReadonlySet<number> = new Set([301, 302, 303, 307, 308]);

/** A location that names a host, with or without a scheme. */
const NAMES_HOST = /^([a-z][a-z\d+.-]*:)?\/\//i;

/** The request that a handler has answered with a redirect. */
export interface Redirected {
  /** The URL that the handler saw, which lacks the route. */
  readonly handlerUrl: string;
  /** The path that the client asked for. */
  readonly clientPath: string;
  readonly strippedPrefix: string;
  /** The host by which the client knows a proxy in front, if that has said so. */
  readonly forwardedHost: string | undefined;
}

/**
 * A handler does not see its route, and so redirects to paths without it. This puts the route back, but only where the
 * client would otherwise get the front door's 404: the handler may well mean another application.
 */
export function keepUnderRoute(location: string, request: Redirected, isServed: (path: string) => boolean): string {
  const { handlerUrl, clientPath, strippedPrefix, forwardedHost } = request;
  // Node reads and writes a header's bytes as Latin-1, and a browser sends those above ASCII back percent-encoded.
  const reference = location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  if (!URL.canParse(reference, handlerUrl)) return location;
  const own = new URL(handlerUrl);
  const meant = new URL(reference, own);
  // The schemes may differ, since a proxy in front may be the one that speaks TLS.
  const isOwnHost = meant.protocol.startsWith("http") && (meant.host === own.host || meant.host === forwardedHost);
  if (!isOwnHost || isServed(new URL(reference, own.origin + clientPath).pathname)) return location;

  meant.pathname = strippedPrefix + meant.pathname;
  if (!NAMES_HOST.test(reference)) return meant.pathname + meant.search + meant.hash;
  return reference.startsWith("//") ? meant.href.slice(meant.protocol.length) : meant.href;
}
