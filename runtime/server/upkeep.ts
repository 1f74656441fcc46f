import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { settlesWithin } from "../base/deferred";
import { runnableNode } from "../base/node-executable";
import { isOutOfDescriptors } from "../base/system-errors";
import type { Impairment } from "../contracts/condition";
import { hasNoRoom } from "../storage/disk-space";
import type { Install } from "./install";
import type { Services } from "./services";
import type { WorkerSockets } from "./workers/worker-sockets";

type Storage = Pick<Services, "workspace" | "store">;

/** A worker that is not busy listens again in far less time than this. */
const MEND_MS = 1000;

/** Keeps in working order what the runtime needs from the machine: its own files, a Node, its workers' sockets and a disk. */
export class Upkeep {
  /** What the latest check could not mend. */
  impairment: Impairment | null = null;

  constructor(
    private readonly services: Storage,
    private readonly install: Install,
    private readonly sockets: WorkerSockets,
    private readonly changed: (impairment: Impairment | null) => void,
  ) {}

  async check(): Promise<void> {
    const lacking = descriptorImpairment() ?? this.install.check() ?? nodeImpairment();
    await settlesWithin(this.sockets.mend(), MEND_MS);
    const impairment = lacking ?? this.sockets.impairment ?? (await diskImpairment(this.services)) ?? null;
    if (impairment?.message === this.impairment?.message) return;
    this.impairment = impairment;
    this.changed(impairment);
  }
}

function descriptorImpairment(): Impairment | undefined {
  try {
    closeSync(openSync(devNull, "r"));
  } catch (error) {
    const message = "too many files are open, so it can start no workers. Raise the limit, or use shared actors.";
    if (isOutOfDescriptors(error)) return { kind: "FAILING", message };
  }
  return undefined;
}

async function diskImpairment({ workspace, store }: Storage): Promise<Impairment | undefined> {
  const { stateFolder } = workspace;
  const problem = hasNoRoom(stateFolder) ? "its disk is full" : await store.writeProblem();
  if (problem === undefined) return undefined;
  return {
    kind: "FAILING",
    message: `it can store nothing in ${stateFolder}: ${problem}. Check the disk, and make room on it.`,
  };
}

function nodeImpairment(): Impairment | undefined {
  if (runnableNode()) return undefined;
  const message = `its Node, ${process.execPath}, was removed, so it can start no workers. Run any "troupe" command, and it goes on with that command's Node.`;
  return { kind: "FAILING", message };
}
