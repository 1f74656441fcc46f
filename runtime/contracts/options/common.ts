import * as z from "zod";
import { nameProblem } from "../names";

export const nameSchema = textWithout(nameProblem);

export const atLeast = (least: number): z.ZodNumber => {
  const error = `must be a whole number of at least ${least}`;
  return z.int({ error }).min(least, { error });
};
export const limit = atLeast(-1).refine((value) => value !== 0, { error: "must be at least 1, or -1 for no limit" });
export const seconds = z.number().min(0).max(2_000_000);

export const environment = {
  env: z.record(z.string().regex(/^[^=\0]+$/), z.string().regex(/^[^\0]*$/)).optional(),
  envFile: z.string().min(1).optional(),
};

export const clusterName = z
  .string()
  .regex(/^[a-z][\w-]{0,39}$/i, { error: "must be a letter, and then up to 39 letters, digits, - or _" });

export const resourceFields = {
  cpus: z.number().min(0).max(1e6).optional().describe("CPUs to reserve. Default: 1 on a cluster, and none here."),
  gpus: atLeast(0).max(1000).optional().describe("GPUs to reserve. Default: 0."),
  memoryGb: z.number().min(0).max(1e6).optional().describe("GiB of memory to reserve. Default: none."),
};

export const placement = {
  ...resourceFields,
  cluster: clusterName.optional().describe('One of the "clusters". Default: this machine.'),
};

const word = z.string().regex(/^[^\0]+$/, { error: "must not be empty" });

export const launchFields = {
  folder: word
    .optional()
    .describe("A folder that has one path on the nodes and here. Default: for Slurm, .troupe/; for Ray, none."),
  setup: z
    .array(word)
    .optional()
    .describe("Lines of bash that run on the node before Node does, in your working folder if the node has it."),
  passEnv: z.array(word).optional().describe("Ray: the variables of your environment that the work is to have."),
  external: z
    .array(word)
    .optional()
    .describe("Packages that are installed on the nodes, and not sent along. Default: those with native code."),
  slurm: z
    .strictObject({
      partition: word.optional().describe("The value of sbatch's --partition."),
      account: word.optional().describe("The value of sbatch's --account."),
      qos: word.optional().describe("The value of sbatch's --qos."),
      extra: z
        .array(word.startsWith("-", { error: 'must be an option of sbatch in one word, such as "--constraint=a100"' }))
        .optional()
        .describe('Further arguments for sbatch, such as "--constraint=a100".'),
    })
    .optional(),
};

export const positive = z.number().positive().max(2_000_000);

export function textWithout(problemOf: (text: string) => string | undefined): z.ZodString {
  return z.string({ error: "must be a string" }).superRefine((text, context) => {
    const problem = problemOf(text);
    if (problem) context.addIssue(problem);
  });
}
