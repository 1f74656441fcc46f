import { mapConcurrently, type MapResult } from "../../base/map-concurrently";
import type { MapOptions, PaceOptions } from "../../contracts/options/types";
import { mapOptions } from "../../contracts/pool/options";

export type { MapResult };

/**
 * A parallel function's `map()`. `bind` gives the function to call, for a signal that cancels its calls. Wrong
 * arguments are refused when the first result is asked for, and not by this call.
 */
export function mapItems<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  bind: (cancel: AbortSignal, pace: PaceOptions) => (item: Item) => Promise<unknown>,
  options: MapOptions,
): AsyncGenerator<MapResult<Item, unknown>, void> {
  return mapConcurrently(items, (ended) => {
    const checked = mapOptions.check(options, "options of map()");
    if (!(Symbol.iterator in Object(items) || Symbol.asyncIterator in Object(items))) {
      throw new TypeError("map() takes an array, or another iterable or async iterable, of items.");
    }
    return { ...mapOptions.withDefaults(checked), call: bind(ended, checked) };
  });
}
