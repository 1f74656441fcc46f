// What an app has answered, and the only two ways in which that may differ on Troupe. docs/servers.md names both.

/** Each entry is the head of a response, or its body. */
export type Transcript = { line?: string; status?: string; headers?: NodeJS.Dict<string[]>; body?: string }[];

/**
 * Where an app sends a short body in chunks, Troupe may have all of it at once, and then sends its length instead. A
 * length that the app has given must stay, and none may appear where there is no body.
 */
export function withoutAddedLengths(onTroupe: Transcript, alone: Transcript) {
  return onTroupe.map((entry, index) => {
    const own = alone[index]?.headers;
    const hasNoBody = /^(101|204|304) /.test(entry.status ?? "") || entry.line?.startsWith("HEAD ");
    return !own || own["content-length"] || hasNoBody ? entry : withoutHeader(entry, "content-length");
  });
}

/** @hono/node-server calls even an empty response plain text. A Hono app that is only exported runs without that adapter. */
export function withoutAdapterTypes(alone: Transcript) {
  return alone.map((entry) =>
    /^(204|302|304) /.test(entry.status ?? "") ? withoutHeader(entry, "content-type") : entry,
  );
}

function withoutHeader(entry: Transcript[number], name: string) {
  const others = Object.entries(entry.headers ?? {}).filter(([other]) => other !== name);
  return { ...entry, headers: Object.fromEntries(others) };
}
