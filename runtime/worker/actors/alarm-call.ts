import { IncomingCall, type ReplyChannel } from "../../rpc/incoming-call";
import type { StoredAlarm } from "../../storage/state-records";
import { ALARM_METHOD } from "./alarms";

/** The call that rings an alarm. Like any call, it is answered once the changes that it made are on disk. */
export class AlarmCall extends IncomingCall {
  /** The error that the call was answered with, if any. What the handler throws is not such an error. */
  error: unknown;

  /** `alarm` is the stored alarm, which the scheduler keeps up to date. `madeAtMs` is on the monotonic clock. */
  constructor(
    replyChannel: ReplyChannel,
    public alarm: StoredAlarm,
    readonly madeAtMs: number,
  ) {
    super(replyChannel, 0, "", alarm.key, ALARM_METHOD, undefined, [alarm.name]);
  }

  override errorFrame(error: unknown): Uint8Array {
    this.error = error;
    return super.errorFrame(error);
  }
}
