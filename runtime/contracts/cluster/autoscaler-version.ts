/** The environment variable that chooses the version of the autoscaler. */
export const AUTOSCALER_VARIABLE = "TROUPE_CLUSTER_AUTOSCALER";
