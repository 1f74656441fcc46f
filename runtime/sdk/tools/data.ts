// What a tool has to know about pipelines before it runs one.

export { AUTOSCALER_VARIABLE } from "../../data/autoscaling/create-autoscaler";
export { formatByName } from "../../data/formats/input-files";
export { outputFormatOf } from "../../data/formats/output-format";
