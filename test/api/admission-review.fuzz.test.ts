import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { handler as mutateQueue } from "../../functions/mutate-queue.ts";
import { handler as mutateSpelling } from "../../functions/mutate-spelling.ts";
import { handler as validate } from "../../functions/validate.ts";
import { eventsFor } from "../../lib/controllers/notify/notify.ts";
import { whyUnqueueable } from "../../lib/model/jobs/job-problems.ts";
import { JOB_KINDS, jobObject } from "../../lib/model/jobs/kinds.ts";
import { admissionReview } from "../../lib/model/webhooks/review.ts";
import { PLANTED } from "../security/planted.ts";

const RUNS = { seed: 7, numRuns: 1000 };
const context = { awsRequestId: "fuzz", getRemainingTimeInMillis: () => 10_000 };
const sample = (name) => JSON.parse(readFileSync(new URL(`../../events/${name}.json`, import.meta.url), "utf8"));
const reviewIn = (name) => JSON.parse(sample(name).body);

const pathsIn = (value) =>
  Object.entries(typeof value === "object" && value ? value : {}).flatMap(([key, child]) => [
    [key],
    ...pathsIn(child).map((rest) => [key, ...rest]),
  ]);

const ODD = [undefined, null, "", "../..", "1e999", -1, 2 ** 53, 0.5, true, [], [null], {}, "x".repeat(300)];

/** A valid review with up to three of its fields replaced, so that most of them get past the envelope. */
function damaged(review) {
  const replacement = fc.oneof(fc.constantFrom(...ODD), fc.jsonValue({ maxDepth: 2 }));
  const edit = fc.tuple(fc.constantFrom(...pathsIn(review)), replacement);
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
    const copy = structuredClone(review);
    for (const [path, value] of edits.toSorted(([a], [b]) => b.length - a.length))
      path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = value;
    return JSON.parse(JSON.stringify(copy));
  });
}

describe.each([
  ["mutate-queue", mutateQueue],
  ["mutate-spelling", mutateSpelling],
  ["validate", validate],
])("%s", (name, handler) => {
  const send = (body) => handler({ ...sample(name), body }, context);

  test("answers a damaged review or refuses it as malformed, and never fails", async () => {
    const statuses = new Set();
    const property = fc.asyncProperty(damaged(reviewIn(name)), async (review) => {
      const { statusCode, body } = await send(JSON.stringify(review));
      statuses.add(statusCode);
      if (statusCode === 200) expect(JSON.parse(body).response).toMatchObject({ uid: review.request.uid });
      else expect([statusCode, body]).toEqual([400, expect.stringContaining("Malformed AdmissionReview")]);
    });
    await fc.assert(property, RUNS);
    expect(statuses).toEqual(new Set([200, 400]));
  });

  test("refuses what is no review without quoting it", async () => {
    const bodies = fc
      .oneof(fc.string({ unit: "binary" }), fc.json())
      .chain((text) =>
        fc.constantFrom(
          text,
          `${text}${PLANTED}`,
          JSON.stringify({ apiVersion: PLANTED, request: { operation: PLANTED, uid: text } }),
        ),
      );
    const property = fc.asyncProperty(bodies, async (text) => {
      const { statusCode, body } = await send(text);
      expect([statusCode, body.includes(PLANTED)]).toEqual([400, false]);
    });
    await fc.assert(property, { ...RUNS, numRuns: 300 });
  });
});

test.each(["_manager", "worker-1"])(
  "a damaged hook from %s yields names and nothing of the object",
  async (cluster) => {
    let published = 0;
    const property = fc.property(damaged(reviewIn("notify")), (review) => {
      const request = admissionReview.safeParse(review).data?.request;
      for (const event of request ? eventsFor(cluster, request) : []) {
        published++;
        expect(JSON.stringify(event)).not.toMatch(/busybox|x{254}/);
        for (const name of [event.namespace, event.workload, event.job?.name, event.after.name, event.after.plural])
          expect(name ?? "absent").toMatch(/^\w[^/?#%\s]*$/);
        expect(event.after.cluster).toBe(cluster === "_manager" ? undefined : cluster);
      }
    });
    await fc.assert(property, RUNS);
    expect(published).toBeGreaterThan(RUNS.numRuns / 2);
  },
);

test("a damaged job, read as any kind, is queueable or has a reason", async () => {
  const verdicts = new Set();
  const { object: job } = reviewIn("mutate-job").request;
  const property = fc.property(fc.constantFrom(...JOB_KINDS), damaged(job), (kind, raw) => {
    const object = jobObject.safeParse(raw).data;
    const why = object && whyUnqueueable({ kind, object });
    if (object) verdicts.add(typeof why);
    expect(why ?? "").not.toMatch(/Cannot read|is not a function|is not iterable/);
  });
  await fc.assert(property, RUNS);
  expect(verdicts).toEqual(new Set(["string", "undefined"]));
});

test("a job with more groups of pods than a Workload holds is refused with the numbers", () => {
  const kind = JOB_KINDS.find((each) => each.kind === "JobSet");
  const { metadata, spec } = reviewIn("mutate-job").request.object;
  const withGroups = (length) => {
    const replicatedJobs = Array.from({ length }, (_, at) => ({ name: `group-${at}`, template: { spec } }));
    return whyUnqueueable({ kind, object: { metadata, spec: { replicatedJobs } } });
  };
  expect([withGroups(18), withGroups(19)]).toEqual([undefined, expect.stringMatching(/19 groups.* 1 to 18/)]);
});
