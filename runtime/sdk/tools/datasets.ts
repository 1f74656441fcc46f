// For a tool that drives a pipeline itself, in place of a program. This file loads the pool.

export { Datasets } from "../data/datasets";
