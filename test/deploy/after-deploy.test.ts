import { expect, test } from "vitest";
import { repairManager } from "../../lib/tools/stack/account.ts";
import { type Reply, stubAws } from "../aws/aws-stub.ts";

const aws = stubAws();

const deployed = {
  body: `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><Outputs><member>
    <OutputKey>BerthParameters</OutputKey><OutputValue>{}</OutputValue>
    </member></Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`,
};

async function warningsAfter(reply: Reply) {
  const warnings: string[] = [];
  aws.answer = ({ operation }) => (operation.includes("invocations") ? reply : deployed);
  await repairManager({ clientOptions: {}, warn: (text) => warnings.push(text) }, "berth-dev", "installer");
  return warnings;
}

test("a deploy whose last step fails is a failure, with the cause", async () => {
  const failed = { headers: { "x-amz-function-error": "Unhandled" }, body: { errorMessage: "no answer from notify" } };
  await expect(warningsAfter(failed)).rejects.toThrow("its manager is not ready: no answer from notify");
});

test("what the installer could not do is shown", async () => {
  expect(await warningsAfter({ body: { warnings: ["Run this there."] } })).toEqual(["Run this there."]);
});
