import { holdersOfObjects } from "./object-graph";
import { accessTo, type SharedAccess } from "./shared-ref";

/** For a callee in the caller's own process, whose arguments are not encoded: puts each shared value in its reference's place. */
export function withSharedValues(args: readonly unknown[]): Promise<unknown[]> {
  return replaceShared(args, async (access) => {
    await access.fetch("owner");
    return access.read("owner", args);
  });
}

/** Replaces the shared values at any depth. */
export function replaceShared(
  args: readonly unknown[],
  replace: (access: SharedAccess) => Promise<unknown>,
): Promise<unknown[]> {
  return replaceObjects(args, accessTo, (each) => replace(accessTo(each) as SharedAccess));
}

/** Replaces the objects that `matches` picks, at any depth. Only the objects that lead to one are copied. */
export async function replaceObjects(
  args: readonly unknown[],
  matches: (object: object) => unknown,
  replace: (object: object) => Promise<unknown>,
): Promise<unknown[]> {
  const holders = holdersOfObjects(args);
  const matching = [...holders.keys()].filter(matches);
  const replacements = new Map<unknown, unknown>();
  for (const each of matching) replacements.set(each, await replace(each));

  // A set's loop also visits what is added on the way. All copies are made before any is filled, since there may be cycles.
  const toCopy = new Set(matching.flatMap((each) => holders.get(each) ?? []));
  for (const object of toCopy) for (const holder of holders.get(object) ?? []) toCopy.add(holder);
  for (const object of toCopy) replacements.set(object, emptyLike(object));
  const replaced = (value: unknown): unknown => (replacements.has(value) ? replacements.get(value) : value);
  for (const object of toCopy) fill(replaced(object) as object, object, replaced);
  return replaced(args) as unknown[];
}

function emptyLike(object: object): object {
  if (object instanceof Map) return new Map();
  if (object instanceof Set) return new Set();
  return Array.isArray(object) ? [] : (Object.create(Object.getPrototypeOf(object) as object | null) as object);
}

function fill(copy: object, original: object, replaced: (value: unknown) => unknown): void {
  if (copy instanceof Map) {
    for (const [key, value] of original as Map<unknown, unknown>) copy.set(replaced(key), replaced(value));
  } else if (copy instanceof Set) {
    for (const value of original as Set<unknown>) copy.add(replaced(value));
  } else {
    for (const [key, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(original))) {
      if ("value" in descriptor) descriptor.value = replaced(descriptor.value);
      Object.defineProperty(copy, key, descriptor);
    }
  }
}
