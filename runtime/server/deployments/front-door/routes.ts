import type { Route } from "../../../rpc/call";

/** An application as the front door sees it: a route, and the deployment that serves the paths under it. */
export interface Mount {
  readonly application: string;
  readonly route: string;
  readonly router: Route;
  /** The deployment's options of these names. */
  readonly stripRoute: boolean;
  readonly sticky: boolean;
  /** Counts a failure that no replica will report: the request reached none, timed out, or its replica died. */
  readonly onFailure: () => void;
}

/** Where a request goes. */
export interface Match {
  readonly mount: Mount;
  /** The route as it appears in a URL, which is empty for the route `/`. Undefined if the handler sees the whole path. */
  readonly strippedPrefix: string | undefined;
  /** The path and query that the handler sees. */
  readonly target: string;
}

interface Entry {
  readonly mount: Mount;
  readonly prefix: string;
  readonly segments: readonly string[];
}

/** Finds the application with the longest route that matches whole segments: `/api` takes `/api/x`, but not `/apix`. */
export class Routes {
  /** The longest route comes first. */
  readonly #entries: readonly Entry[];

  constructor(readonly mounts: readonly Mount[]) {
    this.#entries = mounts
      .map((mount) => {
        const prefix = mount.route === "/" ? "" : encodePath(mount.route);
        return { mount, prefix, segments: segmentsOf(prefix).map(decode) };
      })
      .sort((a, b) => b.segments.length - a.segments.length);
  }

  /** `path` begins with a slash. `query` is empty, or begins with its question mark. */
  match(path: string, query: string): Match | undefined {
    if (!isPlain(path)) return this.#matchBySegments(path, query);
    for (const entry of this.#entries) {
      const { prefix } = entry;
      const isUnder = path.startsWith(prefix) && (path.length === prefix.length || path[prefix.length] === "/");
      if (isUnder) return matchOf(entry, path, path.slice(prefix.length), query);
    }
    return undefined;
  }

  /** The route is chosen by what the path means, however it is spelt. */
  #matchBySegments(path: string, query: string): Match | undefined {
    const written = segmentsOf(path);
    const resolved = resolveDots(written);
    const entry = this.#entries.find(({ segments }) => startsWith(resolved, segments));
    if (!entry) return undefined;
    // The handler gets the path as it was written, unless its dot segments lead through another route.
    const depth = entry.segments.length;
    const staysUnder =
      startsWith(written, entry.segments) &&
      pathOf(resolveDots(written.slice(depth))) === pathOf(resolved.slice(depth));
    const segments = staysUnder ? written : resolved;
    return matchOf(entry, pathOf(segments), pathOf(segments.slice(depth)), query);
  }
}

/** The route with the percent-encoding that it has in a request. */
export function encodePath(route: string): string {
  return new URL(route, "http://host").pathname;
}

/** Whether a request's path is this very route, however it is spelt. */
export function isPathOf(path: string, route: string | undefined): boolean {
  if (route === undefined) return false;
  if (isPlain(path)) return path === route;
  const segments = resolveDots(segmentsOf(path));
  const wanted = segmentsOf(route).map(decode);
  return segments.length === wanted.length && startsWith(segments, wanted);
}

function matchOf({ mount, prefix }: Entry, wholePath: string, pathBelow: string, query: string): Match {
  if (!mount.stripRoute) return { mount, strippedPrefix: undefined, target: wholePath + query };
  // The handler sees paths from its own root, so an app works unchanged under any route.
  return { mount, strippedPrefix: prefix, target: (pathBelow || "/") + query };
}

/** Whether the path can be compared as it is, as nearly all can. */
function isPlain(path: string): boolean {
  return !path.includes("%") && !path.includes("/.");
}

function segmentsOf(path: string): string[] {
  return path.split("/").slice(1);
}

function pathOf(segments: readonly string[]): string {
  return segments.map((segment) => `/${segment}`).join("");
}

function startsWith(segments: readonly string[], decodedStart: readonly string[]): boolean {
  return (
    segments.length >= decodedStart.length &&
    decodedStart.every((wanted, index) => decode(segments[index] as string) === wanted)
  );
}

function resolveDots(segments: readonly string[]): string[] {
  const resolved: string[] = [];
  for (const [index, segment] of segments.entries()) {
    const meaning = decode(segment);
    if (meaning === "..") resolved.pop();
    if (meaning !== "." && meaning !== "..") resolved.push(segment);
    else if (index === segments.length - 1) resolved.push("");
  }
  return resolved;
}

/** A segment that is not valid percent-encoding stands for itself. */
function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
