import type { EventProgress } from "../../../contracts/actors/socket-retries";
import { SOCKET_HOOKS, type SocketEvent } from "../../../contracts/actors/socket-traffic";
import type { Frame } from "../../../rpc/frames";
import { IncomingCall, type ReplyChannel } from "../../../rpc/incoming-call";
import type { HostedSocket } from "./hosted-socket";

/** The call that takes a socket's event through the mailbox to its hook. */
export class SocketCall extends IncomingCall {
  /** Whether the hook has ended in `exitActor()`, which is no failure although the call is rejected. */
  hasExited = false;
  /** Set if the call was answered with an error. What the hook throws is not such an error. */
  failure: { readonly error: unknown } | undefined;
  /** Whether the call was given up because its instance has ended. Its event may come again. */
  isLeftToNextRun = false;

  constructor(
    replyChannel: ReplyChannel,
    readonly progress: EventProgress,
    readonly socket: HostedSocket,
  ) {
    super(replyChannel, 0, "", socket.key, SOCKET_HOOKS[progress.event.kind], undefined, []);
  }

  get event(): SocketEvent {
    return this.progress.event;
  }

  get hasBegun(): boolean {
    return this.progress.hasBegun;
  }

  override errorFrame(error: unknown): Uint8Array {
    this.failure = { error };
    return super.errorFrame(error);
  }

  override giveUp(kind: typeof Frame.returned | typeof Frame.lost | typeof Frame.busy): void {
    this.isLeftToNextRun = true;
    super.giveUp(kind);
  }
}
