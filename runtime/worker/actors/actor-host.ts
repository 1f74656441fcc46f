import { ignore } from "../../base/deferred";
import { methodsOf } from "../../contracts/actors/classes";
import type { SocketDelivery } from "../../contracts/actors/socket-traffic";
import { hasCode } from "../../contracts/errors/errors";
import { SystemMethod } from "../../contracts/system-methods";
import { targetName } from "../../contracts/target";
import type { ActorHostSpec, HostReport, StopReason } from "../../contracts/worker";
import type { IncomingCall } from "../../rpc/incoming-call";
import type { Probe } from "../../rpc/run";
import type { Host, HostServices } from "../host";
import { Reporter } from "../reporter";
import { failureText } from "./alarm-attempts";
import type { WitnessedCrash } from "./crash-witness";
import type { DurableState } from "./durable-state";
import type { DurableStore } from "./durable-store";
import { endFailedInstance } from "./fail-instance";
import { Instance, STREAM_GRACE_MS } from "./instance";
import { giveUpAsLost } from "./mailbox";
import { openStore, startAlarms } from "./open-store";
import { SocketHub } from "./sockets/socket-hub";
import { Stalls } from "./stalls";
import { excuseUncaught, onFailure } from "./uncaught";
import { constructorOf } from "./user-class";

/** Serves calls to one actor. */
export class ActorHost implements Host {
  readonly #store: DurableStore | undefined;
  readonly #durable: DurableState | undefined;
  readonly #instance: Instance;
  readonly #reporter: Reporter;
  readonly #stalls: Stalls;
  readonly #socketHub: SocketHub;
  #phase: "running" | "stopping" | "failed" = "running";

  constructor(
    private readonly spec: ActorHostSpec,
    private readonly services: HostServices,
  ) {
    const { name, namespace, code, rules } = spec;
    this.#reporter = new Reporter(services, () => this.#report());
    this.#stalls = new Stalls(services.clock, spec);
    this.#socketHub = new SocketHub(services.socketKeeper, services.revive, () => this.#reporter.touch());
    this.#store = openStore(spec, services, this.#reporter, this.#socketHub);
    this.#durable = this.#store?.stateOf("");
    this.#instance = new Instance({
      name,
      namespace,
      rules,
      ...services.start,
      label: name ?? targetName(code),
      durable: this.#durable,
      socketHub: this.#socketHub,
      onExit: () => void services.report({ exit: "it called exitActor()." }).catch(ignore),
    });
    if (rules.shared) onFailure(this.#instance, (failure) => this.#fail(failure));
  }

  async start(): Promise<string[]> {
    if (this.services.start.hasSockets) await this.#socketHub.resume(this.#store?.stored.outputs() ?? []);
    this.#store?.stored.forgetAllOutputs();
    const construct = await constructorOf(this.spec, this.services);
    await this.#instance.start(construct, this.spec.address);
    // The state that the start left is stored before the runtime hears that the actor is ready.
    this.#store?.commit();
    // Whoever waits for the start is shown its warning.
    if (this.#store?.report().warning) await this.#reporter.flush();
    if (this.#store) startAlarms(this.#store, this.#reporter, (call) => this.receive(call));
    return methodsOf(this.#instance.object ?? {});
  }

  receive(call: IncomingCall): void {
    if (call.method === SystemMethod.inspect) return this.#inspect(call);
    this.#reporter.touch();
    this.#instance.mailbox.post(call);
  }

  deliver(delivery: SocketDelivery): void {
    this.#socketHub.receive(delivery, (call) => this.receive(call));
  }

  probe(call: IncomingCall, probe: Probe): void {
    this.#instance.mailbox.probe(call, probe);
  }

  async stop(reason: StopReason): Promise<void> {
    if (this.#phase === "failed") return;
    this.#phase = "stopping";
    // A timer that uses `storage` in the actor's last moments is refused, which must not turn the stop into a crash.
    excuseUncaught(isUseAfterEnd);
    this.#store?.alarmScheduler.stop();
    this.#instance.mailbox.close(reason);
    await this.#instance.stop(STREAM_GRACE_MS);
    this.#store?.commit();
    if (this.#durable?.hasLostLastChanges) await this.#reporter.flush();
  }

  abandon(): void {
    this.#instance.abandon();
    this.#store?.close();
    this.#socketHub.close();
    this.#reporter.stop();
  }

  /** Has the runtime treat this actor, and none of its neighbours, as crashed. One that is stopping finishes that. */
  #fail(failure: WitnessedCrash): void {
    const instance = this.#instance;
    if (this.#phase !== "running" || instance.lifetime?.hasEnded) return;
    this.#phase = "failed";
    endFailedInstance({ instance, durable: this.#durable, store: this.#store }, failure, giveUpAsLost);
    this.#store?.alarmScheduler.stop();
    instance.mailbox.close("leaving");
    this.services.report({ crash: `${failureText(failure.message)}.` }).catch(ignore);
  }

  #inspect(call: IncomingCall): void {
    try {
      call.resolve(this.#instance.inspect(call.args[0]));
    } catch (error) {
      call.reject(error);
    }
  }

  #report(): HostReport {
    const { mailbox } = this.#instance;
    const stored = this.#store?.report();
    const warnings = [this.#stalls.look(mailbox.blockages), this.#socketHub.hookFailures.text, stored?.warning];
    return {
      ...stored,
      mailbox: mailbox.depth,
      unsaved: this.#durable?.hasLostLastChanges ? 1 : undefined,
      warning: warnings.filter(Boolean).join(" ") || undefined,
    };
  }
}

function isUseAfterEnd(error: unknown): boolean {
  return hasCode(error, "ACTOR_ENDED");
}
