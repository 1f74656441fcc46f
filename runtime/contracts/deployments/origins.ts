/** In `allowedOrigins`, this lets every site in. */
export const ANY_ORIGIN = "*";
/** What a browser sends for a page that has no origin of its own, such as a local file or a sandboxed frame. */
const OPAQUE_ORIGIN = "null";

/** Gives all spellings of one origin the same text: in lower case, and with no default port. Nothing for what is no origin. */
export function normalOrigin(text: string): string | undefined {
  if (text === OPAQUE_ORIGIN) return text;
  if (!URL.canParse(text)) return undefined;
  const { protocol, host, href } = new URL(text);
  // `URL.origin` would be "null" for the scheme of an app or a browser extension.
  const origin = `${protocol}//${host}`;
  const hasNothingElse = href === origin || href === `${origin}/`;
  return host !== "" && hasNothingElse ? origin.toLowerCase() : undefined;
}

export function allowedOriginProblem(entry: string): string | undefined {
  const isValid = entry === ANY_ORIGIN || (!entry.includes("*") && normalOrigin(entry) !== undefined);
  return isValid ? undefined : 'must be an origin with no path, such as "https://example.com", or "*" for any';
}
