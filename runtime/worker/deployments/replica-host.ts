import type { IncomingCall } from "../../io/incoming-call";
import { troupeError } from "../../protocol/errors";
import type { HttpRequest, HttpResponse } from "../../protocol/http";
import { DEFAULT_NAMESPACE } from "../../protocol/names";
import { trimHostFrames } from "../../protocol/stack";
import { SystemMethod } from "../../protocol/system-methods";
import { targetName } from "../../protocol/target";
import type { ReplicaHostSpec, StopReason } from "../../protocol/worker";
import type { Probe } from "../../sdk/calls/run";
import { Instance } from "../actors/instance";
import { constructorOf, isClass, methodOf, methodsOf } from "../actors/user-class";
import type { Host, HostServices } from "../host";
import { toHttpResponse, toRequest } from "./http";

/** Serves the calls and HTTP requests of one replica. */
export class ReplicaHost implements Host {
  readonly #instance: Replica;

  constructor(
    private readonly spec: ReplicaHostSpec,
    private readonly services: HostServices,
  ) {
    this.#instance = new Replica({
      label: targetName(spec.code),
      namespace: DEFAULT_NAMESPACE,
      rules: spec.rules,
      ...services.start,
    });
  }

  async start(): Promise<string[]> {
    const exported = await this.services.load(this.spec.code);
    if (typeof exported === "function" && "listen" in exported && "handle" in exported) {
      throw troupeError(
        "INVALID_TARGET",
        "it is an Express app, which takes (req, res). A deployment takes a Request and returns a Response.",
      );
    }
    const object = (): object => (typeof exported === "function" ? { fetch: exported } : (exported as object));
    await this.#instance.start(isClass(exported) ? await constructorOf(this.spec, this.services) : object);
    return methodsOf(this.#instance.object ?? {});
  }

  receive(call: IncomingCall): void {
    this.#instance.mailbox.post(call);
  }

  probe(call: IncomingCall, probe: Probe): void {
    this.#instance.mailbox.probe(call, probe);
  }

  async stop(reason: StopReason): Promise<void> {
    this.#instance.mailbox.close(reason);
    await this.#instance.stop();
  }

  abandon(): void {
    this.#instance.abandon();
  }
}

/** An instance that also answers HTTP requests, through its `fetch` method. */
class Replica extends Instance {
  override perform(call: IncomingCall, isSynchronous: boolean): unknown {
    return call.method === SystemMethod.http
      ? this.#answer(call.args as HttpRequest)
      : super.perform(call, isSynchronous);
  }

  async #answer(request: HttpRequest): Promise<HttpResponse> {
    try {
      const fetch = methodOf(this.object as object, "fetch", this.spec.label);
      return await toHttpResponse(await fetch.call(this.object, toRequest(request)));
    } catch (error) {
      // The client gets only the message; the stack belongs in the log.
      trimHostFrames(error);
      console.error(`${request[0]} ${request[1]} failed:`, error);
      throw error;
    }
  }
}
