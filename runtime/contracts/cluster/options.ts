import * as z from "zod/mini";
import { option, optionSet, typed } from "../options/option-set";
import { oneOf } from "../options/schemas";

export const priority = typed("Priority", oneOf("LOW", "MEDIUM", "HIGH"));

const word = z.string().check(z.regex(/^[^\0]+$/, { error: "must not be empty" }));
const sbatchOption = word.check(
  z.startsWith("-", { error: 'must be an option of sbatch in one word, such as "--constraint=a100"' }),
);

export const slurmOptions = optionSet({
  name: "SlurmOptions",
  options: {
    partition: option(word, "The value of `sbatch --partition`."),
    account: option(word, "The value of `sbatch --account`."),
    qos: option(word, "The value of `sbatch --qos`."),
    extra: option(z.array(sbatchOption), 'Further arguments for `sbatch`, such as `["--constraint=a100"]`.'),
  },
});

export const launchOptions = optionSet({
  name: "LaunchOptions",
  description:
    "How work is started on a cluster. An executor's options are laid over the cluster's own. The local executor ignores them.",
  options: {
    folder: option(word, "A folder that the nodes share with this machine, under the same path.", {
      note: "for Slurm, `.troupe/`; for Ray, none",
    }),
    setup: option(
      z.array(word),
      'Lines of `bash` that run on the node before Node does, such as `"module load node"`. They run in your working folder if the node has it.',
    ),
    passEnv: option(z.array(word), "Ray: the variables of your environment that the work is to have.", {
      note: "none",
    }),
    external: option(z.array(word), "Packages that are installed on the nodes, and so are not sent along.", {
      note: "only those with native code, which are never sent",
    }),
    slurm: option(slurmOptions.schema, "Slurm: options for `sbatch`."),
  },
});
