import { MAX_NAME_LENGTH } from "./limits";

export const CONFIG_FILE = "troupe.json";
export const DEFAULT_NAMESPACE = "default";
/** How the ids of the debug executor's jobs begin. */
export const DEBUG_ID_PREFIX = "DEBUG_";

/** Why `name` cannot name an actor, a namespace or a batcher, as the end of a sentence; `undefined` if it can. */
export function nameProblem(name: string): string | undefined {
  if (name === "") return "must not be empty";
  if (name.length > MAX_NAME_LENGTH) return `must be at most ${MAX_NAME_LENGTH} characters long`;
  return undefined;
}

/** Application and deployment names are joined with `#` in replica tags, so a name cannot contain that character. */
export function deploymentNameProblem(name: string): string | undefined {
  return name.includes("#") ? 'must not contain "#"' : nameProblem(name);
}

export function routeProblem(route: string): string | undefined {
  if (!route.startsWith("/")) return 'must start with "/"';
  if (route.length > 1 && route.endsWith("/")) return 'must not end with "/"';
  if (/[?#\\]|\/\/|\/\.\.?(\/|$)/.test(route) || !route.isWellFormed()) {
    return 'must be a plain path, without "?", "#", "\\", "//" or dot segments';
  }
  return nameProblem(route);
}
