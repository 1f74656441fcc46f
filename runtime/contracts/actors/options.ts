import * as z from "zod/mini";
import { environmentOptions, placementOptions } from "../options/common";
import { option, optionSet } from "../options/option-set";
import { limit, nameSchema, nonEmptyText, oneOf, seconds, trueOrFalse, wholeNumber } from "../options/schemas";
import { backoffOptions, retryOptions } from "../retries/options";

export const methodOptions = optionSet({
  name: "MethodOptions",
  options: {
    group: option(nonEmptyText, "The concurrency group that the method's calls use."),
    readOnly: option(
      trueOrFalse,
      "Promises that the method leaves `state` alone, so that a durable actor need not look for changes.",
      { default: false },
    ),
    maxTaskRetries: option(wholeNumber(-1), "How often a call that a crash interrupted is sent again.", {
      note: "the actor's",
    }),
    retryExceptions: option(trueOrFalse, "Whether a thrown error also uses `maxTaskRetries`.", { note: "the actor's" }),
    backoff: option(backoffOptions.schema, "The waits between a call's tries.", { note: "the actor's" }),
  },
});

export const instanceOptions = optionSet({
  name: "InstanceOptions",
  description: "What an actor and a family of actors have in common.",
  extends: [environmentOptions, placementOptions],
  options: {
    namespace: option(nameSchema, "The namespace in which the name is unique.", { note: "the connection's" }),
    durable: option(
      trueOrFalse,
      "Keeps the instance's `state` property and its `storage` on disk, under the actor's name.",
      {
        default: false,
      },
    ),
    maxRestarts: option(
      wholeNumber(-1),
      "Restarts after a crash, or -1 for no limit. An actor outlives the loss of its node unless this is set to 0.",
      {
        default: 0,
        note: "or -1 for a durable actor or a family",
      },
    ),
    maxTaskRetries: option(
      wholeNumber(-1),
      "How often a call that a crash interrupted is sent again, or -1 for no limit.",
      { default: 0 },
    ),
    retryExceptions: option(trueOrFalse, "Whether an error that a method throws also uses `maxTaskRetries`.", {
      default: false,
    }),
    backoff: option(backoffOptions.schema, "The waits between a call's tries: `initialS`, doubling up to `maxS`.", {
      note: "no wait",
    }),
    maxConcurrency: option(wholeNumber(1), "Calls in progress at once, async ones included.", { default: 1 }),
    concurrencyGroups: option(
      z.record(nonEmptyText, wholeNumber(1)),
      "Further queues by name, each with this many slots of its own. A method or a call names the queue that it uses.",
    ),
    maxPendingCalls: option(limit, "Unfinished calls that one handle may have, or -1 for no limit.", { default: -1 }),
    methods: option(
      z.record(z.string(), methodOptions.schema),
      "By method name: `group`, `readOnly`, `maxTaskRetries`, `retryExceptions` and `backoff`.",
    ),
  },
});

export const actorOptions = optionSet({
  name: "ActorOptions",
  description: "Options of an actor. A class may carry its own defaults as `static options`.",
  extends: [instanceOptions],
  options: {
    name: option(nameSchema, "The name under which any process can look the actor up.", { note: "none" }),
    getIfExists: option(
      trueOrFalse,
      "If a live actor already has the name, gives that actor instead of failing. Racing callers all get the same actor. Asking for `durable` is refused if that actor is not durable.",
      { default: false },
    ),
    lifetime: option(
      oneOf("owned", "detached"),
      'An `"owned"` actor ends with the process that created it, or at that process\'s last `close()`. A `"detached"` actor comes back at each start of the runtime.',
      { note: '`"detached"` if the actor is named, else `"owned"`' },
    ),
    shared: option(trueOrFalse, "Puts the actor in one process with the other shared actors from the same code.", {
      default: false,
    }),
  },
});

export const familyOptions = optionSet({
  name: "FamilyOptions",
  description: "Options of a family: one actor for each key, all in one process.",
  extends: [instanceOptions],
  options: {
    name: option(nameSchema, "The family's name.", { note: "the export's" }),
    sleepAfterS: option(
      seconds,
      "Seconds without a call after which a durable member leaves memory, until its next call.",
      {
        default: 60,
      },
    ),
  },
});

/** A class's `static options` may serve for an actor or for a family, so the runtime accepts the options of both. */
export const actorOrFamilyOptions = optionSet({ extends: [actorOptions, familyOptions], options: {} });

export const alarmOptions = optionSet({
  name: "AlarmOptions",
  description: "Options of `setAlarm`. An alarm that has used up its tries is set aside.",
  extends: [retryOptions],
  options: {
    retries: option(
      wholeNumber(-1),
      "Further tries after the handler throws, the alarm crashes its process, or its member cannot start; or -1 for no limit.",
      { note: "none after a throw, 2 after a crash, no limit after a failed start" },
    ),
  },
});
