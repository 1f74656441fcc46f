export type { MetricsReader } from "../../storage/job-metrics";
export { CaseReader, catchUp, hasMetrics, metricsReaderOf, type ReadCase } from "../job-table/case-reader";
export { type JobTable, readJobTable, rowsOf } from "../job-table/job-table";
export { writeJobTable } from "../job-table/write-table";
