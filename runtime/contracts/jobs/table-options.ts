import * as z from "zod/mini";
import { option, optionSet } from "../options/option-set";
import { trueOrFalse } from "../options/schemas";

export const jobTableOptions = optionSet({
  name: "JobTableOptions",
  options: {
    sort: option(z.string(), "The column to sort by, lowest first. Jobs with no value, or with NaN, come last.", {
      note: "the order of the jobs",
    }),
    descending: option(trueOrFalse, "Puts the highest value first.", { default: false }),
    filter: option(z.string(), 'Keeps only the jobs that match, such as `"loss < 0.3, state = done"`.', {
      note: "all jobs",
    }),
  },
});
