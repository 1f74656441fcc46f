import type { Node } from "@babel/types";
import type { Scopes } from "./scopes";
import type { Visit } from "./syntax";

export interface ParsedFile {
  readonly file: string;
  readonly code: string;
  readonly visits: readonly Visit[];
  readonly scopes: Scopes;
}

/** Text that takes the place of the source's from `start` to `end`. */
export interface Replacement {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

export function replacing({ start, end }: Node, text: string): Replacement {
  return { start: start ?? 0, end: end ?? 0, text };
}

export function textOf({ start, end }: Node, code: string): string {
  return code.slice(start ?? 0, end ?? 0);
}
