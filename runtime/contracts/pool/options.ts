import { callOptions } from "../options/common";
import { option, optionSet, typed } from "../options/option-set";
import { abortSignal, aboveZero, anyWholeNumber, callback, nonEmptyText, trueOrFalse } from "../options/schemas";
import { paceOptions } from "../retries/options";
import type { MapProgress } from "./progress";

export const remoteOptions = optionSet({
  name: "RemoteOptions",
  description: "Options of a parallel function. Functions with the same pool options share their workers.",
  extends: [callOptions.omit("group")],
  options: {
    maxWorkers: option(anyWholeNumber(1), "The most workers that the pool grows to.", { note: "the number of CPUs" }),
    maxMemoryMb: option(aboveZero, "Resident MiB above which a worker is replaced, once its call has finished.", {
      note: "half the machine's memory divided by its CPUs, and at least 512",
    }),
    idleTimeoutS: option(aboveZero, "Seconds without a call after which a worker is given back.", { default: 10 }),
    envFile: option(
      nonEmptyText,
      "A dotenv file, relative to the workspace, whose variables the workers get too. It is read at `remote()` and never stored.",
      { note: "none" },
    ),
  },
});

export const mapOptions = optionSet({
  name: "MapOptions",
  extends: [paceOptions],
  options: {
    concurrency: option(anyWholeNumber(1), "How many items may be running, or finished and not yet read, at once.", {
      default: 1024,
    }),
    ordered: option(trueOrFalse, "With `false`, outcomes come as they finish.", { default: true }),
    onProgress: option(
      callback<(progress: MapProgress) => void>("(progress: MapProgress) => void"),
      "Called each time that an item finishes.",
    ),
    signal: option(
      typed("AbortSignal | undefined", abortSignal.clone()),
      "Cancels the whole map, whose loop then throws the signal's reason.",
    ),
  },
});
