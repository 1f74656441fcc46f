// A program that commits numbered rounds to a state journal until it is killed, and prints the number of each once it is
// stored. It never yields, so its commits alone have to drive the compactions.
import { writeSync } from "node:fs";
import { StateJournal } from "../../runtime/storage/state-journal";
import { TINY_LIMITS } from "./tiny-limits";

/** Each round appends an entry to a queue, and removes the one that was appended this many rounds before. */
export const QUEUE_LENGTH = 100;

export const entryKeyOf = (round: number) => String(round).padStart(9, "0");
export const valueOf = (round: number) => Buffer.from(`round ${round}`);

export function lastRoundIn(journal: StateJournal): number {
  return Number(journal.read("")?.shape ?? 0);
}

export function commitRound(journal: StateJournal, round: number): void {
  journal.commit([
    { kind: "entry", key: "", entryKey: entryKeyOf(round), value: valueOf(round) },
    { kind: "entryRemoval", key: "", entryKey: entryKeyOf(round - QUEUE_LENGTH) },
    { kind: "state", key: "", snapshot: { shape: String(round), state: valueOf(round) } },
  ]);
}

if (require.main === module) {
  const journal = new StateJournal(process.argv[2]!, { limits: TINY_LIMITS });
  for (let round = lastRoundIn(journal) + 1; ; round++) {
    commitRound(journal, round);
    writeSync(1, `${round}\n`);
  }
}
