import { callFrame, Frame, type FrameKind } from "../../io/frames";
import { nextCallId, type OutgoingCall, type Peer } from "../../io/peer";

/** Decides where calls go: to one actor, or to one of a deployment's replicas. */
export interface Route {
  /** Under which address the other side hosts what is called. */
  readonly address: string;
  submit(call: Call): void;
}

/** How a call that was sent came back: answered, surely not started, or interrupted. */
export type Outcome = "answered" | "returned" | "lost";

/** One place that takes calls, and hears what became of each. */
export interface Destination {
  readonly peer: Peer;
  done(call: Call, outcome: Outcome): void;
}

/** Calls a method along a route. The arguments are copied before this returns. */
export function invoke(route: Route, method: string, args: readonly unknown[]): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const id = nextCallId();
    route.submit(new Call(id, callFrame(id, route.address, method, undefined, args), resolve, reject));
  });
}

/** A call from the moment that it is made until its caller has an answer, however often it is sent on the way. */
export class Call implements OutgoingCall {
  batch = 0;
  #destination: Destination | undefined;

  constructor(
    readonly id: number,
    readonly frame: Uint8Array,
    private readonly resolve: (value: unknown) => void,
    readonly fail: (error: unknown) => void,
  ) {}

  sendTo(destination: Destination): void {
    this.#destination = destination;
    destination.peer.send(this);
  }

  answer(kind: FrameKind, value: unknown): void {
    if (kind === Frame.result) this.resolve(value);
    else if (kind === Frame.error) this.fail(value);
    this.#destination?.done(this, kind === Frame.returned ? "returned" : kind === Frame.lost ? "lost" : "answered");
  }
}
