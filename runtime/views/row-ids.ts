/**
 * The ids of the tree's rows that are named from outside the tree. The dashboard and the CodeLenses use them to say
 * which thing an action is for, and the runtime files its samples and events under them.
 */
export const rowId = {
  runtime: "runtime",
  cluster: (name: string): string => `cluster/${name}`,
  application: (name: string): string => `application/${name}`,
  deployment: (application: string, name: string): string => `deployment/${application}#${name}`,
  replica: (tag: string): string => `replica/${tag}`,
  failedRequest: (key: string): string => `failed-request/${key}`,
  actor: (id: string): string => `actor/${id}`,
  batcher: (name: string): string => `batcher/${name}`,
  pipeline: (id: string): string => `pipeline/${id}`,
  failedRow: (pipelineId: string, index: number): string => `failed-row/${pipelineId}/${index}`,
  schedule: (name: string): string => `schedule/${name}`,
  lastRun: (schedule: string): string => `last-run/${schedule}`,
  job: (id: string): string => `job/${id}`,
  array: (id: string): string => `array/${id}`,
  runsOf: (schedule: string): string => `runs/${schedule}`,
};
