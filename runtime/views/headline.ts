import { firstLine } from "../base/words";

/** A status or an error. `summary` is set where `message` ends with lines from a log, and leaves those lines out. */
export interface Explained {
  readonly message: string;
  readonly summary?: string | undefined;
}

/** What a status or an error says, for a place that has room for one line. */
export function headlineOf({ message, summary }: Explained): string {
  return firstLine(summary ?? message);
}
