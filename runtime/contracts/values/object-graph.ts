import { anyRefOf } from "./handle-ref";

/** Each object that can be reached from `root`, with the objects that hold it. */
export function holdersOfObjects(root: object): Map<object, object[]> {
  const holders = new Map<object, object[]>([[root, []]]);
  for (const holder of holders.keys()) {
    for (const item of contentsOf(holder)) {
      if (typeof item !== "object" || item === null) continue;
      const known = holders.get(item);
      if (known) known.push(holder);
      else holders.set(item, [holder]);
    }
  }
  return holders;
}

/** Whether `root` leads to an object inside `part` by some other way than through `part` itself. */
export function reachesInto(root: object, part: object): boolean {
  const inside = holdersOfObjects(part);
  // A set's loop also visits what is added on the way.
  const outside = new Set([root]);
  for (const holder of outside) {
    for (const item of contentsOf(holder)) {
      if (typeof item !== "object" || item === null || item === part) continue;
      if (inside.has(item)) return true;
      outside.add(item);
    }
  }
  return false;
}

function contentsOf(object: object): unknown[] {
  if (anyRefOf(object) || ArrayBuffer.isView(object)) return [];
  if (object instanceof Map || object instanceof Set) return [...(object as Set<unknown>).entries()].flat();
  // Reading the descriptors runs none of the user's getters.
  return Object.keys(object).map((key): unknown => Object.getOwnPropertyDescriptor(object, key)?.value);
}
