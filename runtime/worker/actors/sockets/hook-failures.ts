import type { Clock, Timer } from "../../../base/clock";
import { count } from "../../../base/words";
import { describeThrown } from "../../../contracts/errors/stack";
import { processHome } from "../../../rpc/process-role";
import { failureText } from "../alarm-attempts";

/** How long the status warns of a throw. The log keeps what happened. */
const WARNING_MS = 10 * 60_000;

/** Says for a while that socket hooks have thrown. No caller gets those errors, so only the log would show them. */
export class HookFailures {
  warning: string | undefined;

  #count = 0;
  #expiry: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {}

  /** `hook` is as in `rooms(lobby).onSocketMessage`. */
  add(hook: string, thrown: unknown): void {
    this.#count++;
    this.#expiry?.cancel();
    this.#expiry = this.clock.after(WARNING_MS, () => {
      this.clear();
      this.onChange();
    });
    const cause = failureText(`${hook} threw ${describeThrown(thrown, processHome()?.root ?? "")}`);
    const earlier = this.#count > 1 ? ` That follows ${count(this.#count - 1, "other throw")} in socket hooks.` : "";
    this.warning = `${cause.replace(/\.$/, "")}.${earlier} The log has the stack.`;
    this.onChange();
  }

  clear(): void {
    this.#expiry?.cancel();
    this.#count = 0;
    this.warning = undefined;
  }
}
