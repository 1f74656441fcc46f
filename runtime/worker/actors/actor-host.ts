import type { IncomingCall } from "../../io/peer";
import { troupeError } from "../../protocol/errors";
import { formatTarget, targetName } from "../../protocol/target";
import type { ActorHostSpec, StopReason } from "../../protocol/worker";
import type { Host, HostServices } from "../host";
import { construct, isClass, methodOf, methodsOf, runOnStart, runOnStop } from "./instance";
import { Mailbox } from "./mailbox";

/** Serves calls to the methods of one object of the user's. */
export class ActorHost implements Host {
  static async start(spec: ActorHostSpec, services: HostServices): Promise<ActorHost> {
    const Class = await services.load(spec.code);
    if (!isClass(Class)) throw troupeError("INVALID_TARGET", `${formatTarget(spec.code)} is not a class.`);
    const instance = construct(Class, spec.args, services);
    await runOnStart(instance);
    return new ActorHost(instance, targetName(spec.code), spec.maxConcurrency);
  }

  readonly methods: string[];
  readonly #mailbox: Mailbox;

  constructor(
    protected readonly instance: object,
    protected readonly label: string,
    slots: number,
  ) {
    this.methods = methodsOf(instance);
    this.#mailbox = new Mailbox(slots, (call) => this.perform(call));
  }

  receive(call: IncomingCall): void {
    this.#mailbox.post(call);
  }

  async stop(reason: StopReason): Promise<void> {
    await this.#mailbox.close(reason);
    await runOnStop(this.instance);
  }

  abandon(): void {
    this.#mailbox.abandon();
  }

  protected perform({ method, args }: IncomingCall): unknown {
    return methodOf(this.instance, method, this.label).apply(this.instance, args);
  }
}
