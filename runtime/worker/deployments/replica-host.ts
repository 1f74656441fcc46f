import type { IncomingCall } from "../../io/peer";
import { HTTP_METHOD, type HttpRequest, type HttpResponse } from "../../protocol/http";
import { trimHostFrames } from "../../protocol/stack";
import { targetName } from "../../protocol/target";
import type { ReplicaHostSpec } from "../../protocol/worker";
import { ActorHost } from "../actors/actor-host";
import { construct, isClass, methodOf, runOnStart } from "../actors/instance";
import type { HostServices } from "../host";
import { toHttpResponse, toRequest } from "./http";

/** An actor that also answers HTTP requests, through its `fetch` method. */
export class ReplicaHost extends ActorHost {
  static async startReplica(spec: ReplicaHostSpec, services: HostServices): Promise<ReplicaHost> {
    const exported = await services.load(spec.code);
    let instance = exported as object;
    if (isClass(exported)) instance = construct(exported, spec.args, services);
    else if (typeof exported === "function") instance = { fetch: exported };
    await runOnStart(instance);
    return new ReplicaHost(instance, targetName(spec.code), spec.maxConcurrency);
  }

  protected override perform(call: IncomingCall): unknown {
    return call.method === HTTP_METHOD ? this.#answer(call.args as HttpRequest) : super.perform(call);
  }

  async #answer(request: HttpRequest): Promise<HttpResponse> {
    try {
      const fetch = methodOf(this.instance, "fetch", this.label);
      return await toHttpResponse(await fetch.call(this.instance, toRequest(request)));
    } catch (error) {
      // The client gets only the message; the stack belongs in the log.
      trimHostFrames(error);
      console.error(`${request[0]} ${request[1]} failed:`, error);
      throw error;
    }
  }
}
