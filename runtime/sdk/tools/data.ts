// What a tool has to know about pipelines before it runs one.

export { AUTOSCALER_VARIABLE } from "../../contracts/cluster/autoscaler-version";
export { formatByName, outputFormatOf } from "../../data/formats/file-formats";
