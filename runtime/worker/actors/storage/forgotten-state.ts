/**
 * Whether the author of a durable object seems to have forgotten `state`. A class that keeps everything in `storage` has
 * no entries yet at its first start, and only its source tells it from such a mistake. That is a guess, so it only leads to a warning.
 */
export function seemsToLackState(object: object): boolean {
  if ("state" in object || Object.hasOwn(object, "storage")) return false;
  for (let each = Reflect.getPrototypeOf(object); each; each = Reflect.getPrototypeOf(each)) {
    if (/\bstorage\b/.test(String(each.constructor))) return false;
  }
  return true;
}
