import { deferred, type Deferred } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import type { SocketAction } from "../../contracts/actors/socket-traffic";
import { troupeError } from "../../contracts/errors/errors";
import type { AlarmOptions } from "../../contracts/options/types";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import { IncomingCall } from "../../rpc/incoming-call";
import type { AlarmListener } from "./alarms";
import { BackgroundChanges } from "./background-changes";
import { CallOutcomes, type CallOwner, type Doom, type HeldAnswer } from "./call-outcomes";
import { Drafts, type DraftSource } from "./drafts";
import { type Outbox, withoutSuccess } from "./sockets/outbox";
import { StateProperty } from "./state-property";

/** What a durable state needs from the store that it is part of. */
export interface Committer extends DraftSource {
  readonly revive: ReviveHandle;
  /** Takes the state into the next commit. */
  schedule(state: DurableState): void;
  /** Sends the answer after the next commit, or at once if no commit is scheduled. */
  hold(answer: HeldAnswer): void;
  /** Commits if answers have been held for a while. */
  commitIfOverdue(): void;
  /** Warns if the object seems to keep nothing. */
  warnOfForgottenState(object: object): void;
  /** Warns that a state could not be encoded. A timer or a socket's client has no caller to tell. */
  warnOfUndoneChanges(key: string, cause: string): void;
}

/**
 * Decides when the changes of one instance are captured for a commit, and when they are undone. Those are the changes to
 * its `state`, entries and alarms, and the messages for its sockets. Each kind is a `Draft`.
 *
 * When a call ends, the instance is marked as dirty. Its changes are captured before the next call begins, so that a
 * commit does not show the middle of that call. The caller gets its answer only once they are on disk. If they cannot be
 * encoded or written, they are undone, and `CallOutcomes` fails every call that had a part in them.
 */
export class DurableState {
  readonly drafts: Drafts;
  readonly background: BackgroundChanges;

  /** Set once the user's constructor has returned. */
  #outcomes: CallOutcomes | undefined;
  /** The phase is "stopping" while `onStop` runs, which is like a call. */
  #phase: "starting" | "live" | "stopping" | "ended" = "starting";
  #isDirty = false;
  /** Whether a call or a hook has changed entries or alarms since the last capture. */
  #haveCallsWritten = false;
  /** Set if there was a revert as the instance stopped. Nothing is stored after that. */
  #lastDoom: Doom | undefined;
  /** Set while `save` waits for the next commit. */
  #saving: Deferred<void> | undefined;

  constructor(
    readonly key: string,
    private readonly committer: Committer,
  ) {
    this.drafts = new Drafts(key, committer);
    this.background = new BackgroundChanges(key, committer.clock);
  }

  get outbox(): Outbox | undefined {
    return this.drafts.outbox;
  }

  get revive(): ReviveHandle {
    return this.committer.revive;
  }

  get hasEnded(): boolean {
    return this.#phase === "ended";
  }

  /** Whether the changes with which the instance ended could not be encoded or written. */
  get hasLostLastChanges(): boolean {
    return this.#lastDoom !== undefined;
  }

  /** Puts the stored state into a newly constructed object. */
  restore(object: AlarmListener, owner: CallOwner): void {
    this.drafts.restore(new StateProperty(object, this.revive));
    this.#outcomes = new CallOutcomes(owner);
  }

  /** Call this when the instance has started. What the start left in `state` is the first thing to store. */
  begin(): void {
    const object = this.drafts.state?.property.object;
    // The instance may have been killed while its `onStart` was running.
    if (this.#phase === "ended" || !object) return;
    if (!this.#haveCallsWritten) this.committer.warnOfForgottenState(object);
    this.drafts.capture();
    this.drafts.noteStarted();
    this.#noteNothingUncaptured();
    this.#phase = "live";
    this.committer.schedule(this);
  }

  beforeCall(): void {
    if (this.#isDirty) this.#capture();
    this.committer.commitIfOverdue();
  }

  /** Takes over the answer of a call that has ended, and has it sent when that is safe. */
  afterCall(call: IncomingCall, frame: Uint8Array, isReadOnly: boolean): void {
    const outcomes = this.#outcomes as CallOutcomes;
    const answer = outcomes.answerOf(call, frame);
    const mayHaveChanges = !isReadOnly || this.#haveCallsWritten || this.background.arePending;
    // A stream that the stop has cut short ends beside `onStop`, and must not commit the middle of that.
    if (mayHaveChanges && this.#phase === "live") this.#markDirty();
    else if (this.outbox?.hasUncaptured) this.committer.schedule(this);
    if (this.#isDirty) outcomes.addUncaptured(answer);
    this.committer.hold(answer);
  }

  beforeOnStop(): void {
    if (this.#isDirty) this.#capture();
    if (this.#phase === "live") this.#phase = "stopping";
  }

  /**
   * Leaves the last changes to the next commit, which many members may share, and stores none from then on. With `save`,
   * this looks for changes even if no call has made any.
   */
  end({ save }: { save: boolean }): void {
    if (save) this.#markDirty();
    this.#phase = "ended";
    if (this.#isDirty) this.#capture();
    this.background.clear();
    this.outbox?.revertUncaptured();
    if (this.outbox?.captured.length) this.committer.schedule(this);
    this.committer.commitIfOverdue();
  }

  /** Stores nothing that has not been captured by now. Gives the calls that have ended and so lose their changes. */
  dropUncaptured(): IncomingCall[] {
    this.#isDirty = false;
    this.#phase = "ended";
    return this.#outcomes?.takeUncaptured().map(({ call }) => call) ?? [];
  }

  /** Carries out the user's `save()`: captures what the instance has now, and waits for the next commit. */
  async save(): Promise<void> {
    // The stored state is put back right after the constructor. To capture any sooner would store the defaults over it.
    if (!this.#outcomes) await Promise.resolve();
    if (!this.#outcomes) throw troupeError("ACTOR_ENDED", "Nothing was saved, since the actor's constructor threw.");
    const call = this.#admitWrite();
    if (!call) this.background.noteActivity();
    if (this.#phase === "starting") {
      this.drafts.capture();
    } else if (this.#phase !== "ended") {
      const error = this.#capture(call);
      if (error) throw error;
    }
    this.committer.schedule(this);
    this.#saving ??= deferred();
    await this.#saving.promise;
  }

  /** A value of `null` deletes the entry. */
  changeEntry(entryKey: string, value: Uint8Array | null): void {
    const call = this.#admitWrite();
    this.drafts.entries.change(entryKey, value);
    if (!call) this.background.noteActivity();
    this.#noteChange(call);
  }

  /** Without a time, this cancels the alarm. */
  setAlarm(name: string, at: Date | number | undefined, options?: AlarmOptions): void {
    const call = this.#admitWrite();
    const { alarms, state } = this.drafts;
    alarms.set(name, at, options, state?.property.object);
    this.#noteChange(call);
    // The alarm may be a watchdog for the very call that it would wait for. To store it early can only make it ring.
    if (!call && at !== undefined && this.background.arePending) alarms.captureAlone(name);
  }

  /** Holds an action for the sockets until the changes that have been made so far are on disk. */
  send(action: SocketAction): void {
    // The code of an instance that has ended may run on, but the next run or the next member has its sockets.
    if (this.#phase === "ended") return;
    if ("message" in action && !this.#admitWrite()) this.background.noteActivity();
    this.drafts.openOutbox().add(this.#currentDoom() ? withoutSuccess(action) : action);
    if (this.#isStoring && action.kind !== "partlyDone") this.committer.schedule(this);
  }

  /** Captures what the coming commit may take. */
  prepareCommit(): void {
    const { background, outbox } = this;
    switch (this.#shareOfCommit()) {
      case "everything":
        this.#capture();
        return;
      case "messages":
        return outbox?.captureAlone();
      case "held back":
        outbox?.noteWaiting();
        if (background.arePending) background.noteWaiting(() => this.#captureIfNotAmidCall());
        return;
      case "nothing new":
        return;
    }
  }

  /** Call this when the captured changes have been written. */
  noteSaved(): void {
    this.drafts.noteSaved();
    this.#saving?.resolve();
    this.#saving = undefined;
  }

  /** Call this when the captured changes could not be written. The calls in progress will end with `error`. */
  revertUnsaved(error: unknown): void {
    this.#saving?.reject(error);
    this.#saving = undefined;
    // What a start has done is never undone, since nothing would do it again. The next commit tries to store it.
    if (this.#phase === "starting") return this.outbox?.revertCaptured();
    this.drafts.revertCaptured();
    this.#revertUncaptured(error);
  }

  get #isStoring(): boolean {
    return (this.#phase === "live" || this.#phase === "stopping") && !this.#lastDoom;
  }

  /** Messages and background changes are committed as soon as they can be, but must not take the middle of a call along. */
  #shareOfCommit(): "everything" | "messages" | "held back" | "nothing new" {
    if (this.#isDirty) return "everything";
    const hasNews = this.background.arePending || this.outbox?.hasUncaptured;
    if (!hasNews || !this.#isStoring) return "nothing new";
    if (!this.#isAmidCall()) return "everything";
    if (this.#haveCallsWritten || this.drafts.state?.hasChanged()) return "held back";
    return this.background.arePending ? "everything" : "messages";
  }

  #currentDoom(): Doom | undefined {
    return this.#lastDoom ?? this.#outcomes?.currentDoom();
  }

  /** Throws if the running code is doomed. Otherwise gives its call or hook, or nothing for background code. */
  #admitWrite(): object | undefined {
    const call = this.#outcomes?.noteWrite();
    // A `readOnly` call holds nothing back until its first write, so a timer may have asked for a commit since it began.
    if (call && this.#isDirty && this.#outcomes?.owner.mailbox.isOneAtATime) this.#capture(call);
    const doom = this.#currentDoom();
    if (doom) throw doom.error;
    return call;
  }

  #noteChange(call: object | undefined): void {
    if (call || !this.#isStoring) {
      this.#haveCallsWritten = true;
    } else if (this.#outcomes?.owner.mailbox.isOneAtATime && this.#isAmidCall()) {
      this.background.arePending = true;
      this.committer.schedule(this);
    } else {
      // Where calls overlap, the end of each commits the middle of the others, so nothing is gained by waiting.
      this.#markDirty();
    }
  }

  /** A stream may be endless, so it holds nothing back. */
  #isAmidCall(): boolean {
    if (this.#phase === "stopping") return true;
    return this.#outcomes?.runningWriters().some(({ isStreaming }) => !isStreaming) ?? false;
  }

  /** A call may have become a stream since it held changes back. */
  #captureIfNotAmidCall(): void {
    if (this.#isAmidCall()) return;
    this.#capture();
    this.committer.schedule(this);
  }

  #markDirty(): void {
    if (this.#isDirty || !this.#isStoring) return;
    this.#isDirty = true;
    this.committer.schedule(this);
  }

  /** A state that cannot be encoded is reverted, and this gives the error. `asker` is the call that needs the capture. */
  #capture(asker?: object): Error | undefined {
    try {
      this.drafts.capture();
    } catch (cause) {
      const message = `The actor's state could not be saved, so its latest changes were undone: ${messageOf(cause)}`;
      const error = troupeError("NOT_SENDABLE", message);
      console.error(this.key ? `Member "${this.key}": ${message}` : message);
      this.committer.warnOfUndoneChanges(this.key, messageOf(cause));
      for (const answer of this.#outcomes?.takeUncaptured() ?? []) answer.frame = answer.call.errorFrame(error);
      this.#revertUncaptured(error, asker);
      return error;
    }
    this.#noteNothingUncaptured();
    return undefined;
  }

  #revertUncaptured(error: unknown, asker?: object): void {
    const outcomes = this.#outcomes;
    if (!outcomes) return;
    this.drafts.revertUncaptured();
    this.#noteNothingUncaptured();
    if (this.#phase !== "live") this.#lastDoom = { error };
    const doomed = outcomes.runningWriters();
    // A call counts as running only once it has returned its promise.
    if (asker instanceof IncomingCall) doomed.push(asker);
    for (const call of doomed) outcomes.doom(call, error);
    if (doomed.length > 0) this.drafts.state?.property.divert(() => outcomes.currentDoom() !== undefined);
  }

  #noteNothingUncaptured(): void {
    this.#isDirty = false;
    this.#haveCallsWritten = false;
    this.background.clear();
    this.#outcomes?.noteCaptured();
  }
}
