import { setImmediate as nextTurn } from "node:timers/promises";
import type { IncomingCall } from "../../rpc/incoming-call";

/** What carries out the commands. */
export interface CommandTarget {
  /** Carries out and answers commands, each of which is for a different member. */
  execute(commands: readonly IncomingCall[]): void;
  /** Takes a call that has waited for a command. */
  receive(call: IncomingCall): void;
}

/**
 * A process that was busy reads a command before it learns that the connection has closed behind it. Node takes up to
 * this many turns of the event loop to say so.
 */
const TURNS_TO_NOTICE_CLOSE = 5;

/**
 * Gathers the kills and resets of a family's members, so that they share a sync, and so that one whose caller has gone
 * does not run. A member's later calls wait until its command is over, and so keep their order.
 */
export class MemberCommands {
  /** By key: the command, and the calls that have come after it. */
  readonly #pending = new Map<string, { readonly command: IncomingCall; readonly later: IncomingCall[] }>();
  /** The commands that have come in this turn of the event loop. */
  #batch: IncomingCall[] = [];

  constructor(private readonly target: CommandTarget) {}

  add(command: IncomingCall): void {
    this.#pending.set(command.key, { command, later: [] });
    this.#batch.push(command);
    if (this.#batch.length === 1) void this.#runBatch();
  }

  /** Takes the call if a command for its member is pending, and says whether it did. */
  holdBack(call: IncomingCall): boolean {
    const pending = this.#pending.get(call.key);
    pending?.later.push(call);
    return pending !== undefined;
  }

  /** Takes out the commands, and the calls that wait for them. None of these has started. */
  takeAll(): IncomingCall[] {
    const calls = [...this.#pending.values()].flatMap(({ command, later }) => [command, ...later]);
    this.#pending.clear();
    return calls;
  }

  async #runBatch(): Promise<void> {
    await nextTurn();
    const batch = this.#batch;
    this.#batch = [];
    for (let turn = 1; turn < TURNS_TO_NOTICE_CLOSE; turn++) await nextTurn();

    const commands = batch.filter((command) => this.#pending.get(command.key)?.command === command);
    const later = commands.flatMap(({ key }) => this.#pending.get(key)?.later ?? []);
    for (const { key } of commands) this.#pending.delete(key);
    for (const command of commands) {
      // A cancelled call is not run, but its caller's route still needs it to come back.
      if (command.signal.aborted) command.resolve(undefined);
    }
    this.target.execute(commands.filter(({ isAnswered }) => !isAnswered));
    for (const call of later) this.target.receive(call);
  }
}
