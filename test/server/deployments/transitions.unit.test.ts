import assert from "node:assert/strict";
import { applicationStatus, nextStatus } from "../../../runtime/server/deployments/transitions";

const FROM = ["UPDATING", "HEALTHY", "UPSCALING", "UNHEALTHY", "DEPLOY_FAILED"] as const;

describe("a deployment's status", () => {
  // `outcomes` has a word for each status in FROM: the next status and its trigger, or a dash if nothing changes.
  function check(event, outcomes: string, statusTrigger: any = "CONFIG_UPDATE_STARTED") {
    it(`follows "${event}" under ${statusTrigger}`, () => {
      const actual = FROM.map((status) => {
        const from = { status, statusTrigger };
        const to = nextStatus(from, event);
        return to === from ? "-" : `${to.status}/${to.statusTrigger}`;
      });
      assert.deepEqual(actual, outcomes.split(" "));
    });
  }
  const withTrigger = (statuses: string, trigger: string) => statuses.replace(/\w+/g, `$&/${trigger}`);

  check(
    "settled",
    "HEALTHY/CONFIG_UPDATE_COMPLETED - HEALTHY/UPSCALE_COMPLETED HEALTHY/UNSPECIFIED HEALTHY/UNSPECIFIED",
  );
  check("reconfigured", withTrigger("UPDATING UPDATING UPDATING UPDATING UPDATING", "CONFIG_UPDATE_STARTED"));
  check("scaledDown", withTrigger("- DOWNSCALING DOWNSCALING - -", "CONFIG_UPDATE_STARTED"));
  check("autoscaledDown", withTrigger("DOWNSCALING DOWNSCALING - - -", "AUTOSCALING"));
  check("autoscaledDown", withTrigger("DOWNSCALING DOWNSCALING DOWNSCALING - -", "AUTOSCALING"), "AUTOSCALING");
  check(
    "replicaUnhealthy",
    withTrigger("DEPLOY_FAILED UNHEALTHY UNHEALTHY UNHEALTHY DEPLOY_FAILED", "HEALTH_CHECK_FAILED"),
  );
  check("startsExhausted", withTrigger("DEPLOY_FAILED - UNHEALTHY UNHEALTHY DEPLOY_FAILED", "REPLICA_STARTUP_FAILED"));
  check("deleted", withTrigger("UPDATING UPDATING UPDATING UPDATING UPDATING", "DELETING"));
  check("controllerFault", withTrigger("UNHEALTHY UNHEALTHY UNHEALTHY UNHEALTHY UNHEALTHY", "INTERNAL_ERROR"));

  it("decides its application's, where autoscaling counts as running", () => {
    const applicationOf = (...states: string[]) =>
      applicationStatus(
        states.map((state, index): any => ({
          name: `d${index}`,
          message: "why",
          status: state.split("/")[0],
          statusTrigger: state.split("/")[1],
        })),
      );
    assert.deepEqual(applicationOf("UNHEALTHY", "DEPLOY_FAILED"), {
      status: "DEPLOY_FAILED",
      message: 'Deployment "d1" failed. why',
    });
    const statuses = [
      applicationOf("UPDATING", "UNHEALTHY"),
      applicationOf("UPSCALING/CONFIG_UPDATE_STARTED"),
      applicationOf("HEALTHY", "UPSCALING/AUTOSCALING"),
    ];
    assert.deepEqual(
      statuses.map(({ status }) => status),
      ["UNHEALTHY", "DEPLOYING", "RUNNING"],
    );
  });
});
