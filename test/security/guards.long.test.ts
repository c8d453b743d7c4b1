import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { isRefusal } from "../../lib/clients/kube/errors.ts";
import { pathOf } from "../../lib/clients/kube/paths.ts";
import { MANAGER_BUNDLES } from "../../lib/controllers/deploy-crds/bundles.ts";
import { applyManifests, toManifest } from "../../lib/controllers/deploy-crds/manifest.ts";
import { managerPolicies } from "../../lib/controllers/deploy-crds/policies.ts";
import { renderFiles } from "../../lib/controllers/deploy-crds/render.ts";
import { grant, may, RBAC_GROUP } from "../../lib/controllers/deploy-crds/roles.ts";
import { admissionPolicies, admissionPolicyBindings } from "../../lib/model/api/admission-registration.ts";
import { hashOf, logRequests } from "../../lib/model/api/berth.ts";
import { parseConfiguration } from "../../lib/model/api/configuration.ts";
import { configMaps, namespaces } from "../../lib/model/api/core.ts";
import { localQueues } from "../../lib/model/api/kueue.ts";
import { CONTROL_CONFIG_MAP, KUEUE } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { managesAllJobsIn } from "../../lib/model/jobs/managed-namespaces.ts";
import { LOG_POLICY_NAME } from "../../lib/model/webhooks/log-policy.ts";
import { PodReader } from "../../lib/tools/insight/pod-reader.ts";
import { kubectl } from "../deploy/kubectl.ts";
import { aJob, eventually, jobs, scene, startFleet } from "../support/index.ts";
import { post } from "./endpoint.ts";
import { tenantScene } from "./tenant.ts";

const SYSTEM = "kueue-system";

let fleet;
let client;
/** The functions that fail without running. */
const down = new Set();
beforeAll(async () => {
  const invoke = async (name, _, proceed) => (down.has(name) ? { kind: "failed", message: "It is down." } : proceed());
  fleet = await startFleet({ workers: 0, schedules: false, intercept: { invoke } });
  client = fleet.manager.client;
});
afterEach(() => down.clear());
afterAll(() => fleet?.stop());

const deploy = () => fleet.invoke("deploy-crds", { action: "deploy" });

describe("the guards that take a parameter", () => {
  const GUARD = { name: "berth-managed-namespaces" };
  const only = (name) => ({ matchLabels: { "kubernetes.io/metadata.name": name } });
  const managing = (selector) =>
    JSON.stringify({ manageJobsWithoutQueueName: selector !== false, managedJobsNamespaceSelector: selector || {} });
  const configure = (selector, writer = client) =>
    writer.apply(configMaps, {
      metadata: { namespace: SYSTEM, name: KUEUE.configMap },
      data: { [KUEUE.configKey]: managing(selector) },
    });
  /** It calls no change hook, so `admit` is not told. */
  const configureUnseen = (selector) => configure(selector, client.with({ fieldManager: "berth" }));

  /** Makes namespaces, each with a waiting job. */
  async function withJobs(...labelSets) {
    const made = [];
    for (const labels of labelSets) {
      const { name } = (await client.create(namespaces, { metadata: { generateName: "t-", labels } })).metadata;
      await eventually("a job is taken", () => client.create(jobs, aJob(name, "waiting")));
      made.push(name);
    }
    return made;
  }

  /** No mutating webhook sees an update, so only a policy keeps a job from leaving its queue. */
  async function isGuarded(namespace) {
    const unqueue = { metadata: { labels: { [KUEUE.queueName]: null } } };
    try {
      await client.with({ dryRun: true }).patch(jobs, { namespace, name: "waiting" }, unqueue);
      return false;
    } catch (error) {
      if (/through a queue/.test(error.message)) return true;
      throw error;
    }
  }

  const guards = (all, wanted) =>
    eventually(`the guarded namespaces are [${wanted}]`, async () => {
      const found = await Promise.all(all.map(isGuarded));
      expect(all.filter((_, at) => found[at])).toEqual(wanted);
      return true;
    });

  /** Both guards follow a change of their parameters, in either direction. */
  async function expectGuardsToFollow(first, second) {
    const queue = { metadata: { namespace: first, name: "default" }, spec: { clusterQueue: "any" } };
    await configure(only(second));
    await guards([first, second], [second]);
    await client.create(localQueues, queue);
    await configure(false);
    await guards([first, second], [first]);
    await client.delete(localQueues, queue.metadata);
    await guards([first, second], []);
  }

  test("select the namespaces that the Configuration does, even one made after Berth last ran", async () => {
    const labelSets = [{}, { team: "" }, { team: "red", tier: "1" }, { team: "blue", "example.com/tier": "3" }];
    const all = await withJobs(...labelSets);
    const where = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
    // Each selects other namespaces than the one before it, so none can pass on the strength of that one.
    for (const selector of [
      {},
      { matchLabels: { team: "" } },
      where("team", "In", "red", "blue"),
      where("team", "In"),
      where("team", "NotIn", "red", ""),
      where("team", "In", "red,blue"),
      where("team", "Exists"),
      { matchLabels: { team: "blue" }, ...where("tier", "DoesNotExist") },
      where("team", "Unknown", "red"),
      where("example.com/tier", "Gt", "2"),
      where("tier", "Lt", "2"),
      false,
    ]) {
      await configure(selector);
      const { configuration } = parseConfiguration(managing(selector));
      const isManaged = (name, at) =>
        managesAllJobsIn({ metadata: { name, labels: labelSets[at] } }, configuration, SYSTEM);
      await guards(all, all.filter(isManaged));
    }

    await configure({ matchLabels: { team: "red" } });
    await guards(all, [all[2]]);
    down.add("mutate-job").add("admit");
    const { name } = (await client.create(namespaces, { metadata: { generateName: "t-", labels: { team: "red" } } }))
      .metadata;
    await expect(client.create(jobs, aJob(name, "unqueued", { queue: null }))).rejects.toThrow(/through a queue/);
  });

  test("follow their parameters after Berth is removed and deployed again", async () => {
    const [first, second] = await withJobs({}, {});
    await configure(only(first));
    await guards([first, second], [first]);
    await fleet.invoke("deploy-crds", { action: "remove" });
    await guards([first, second], []);
    await configure(only(second));
    await deploy();
    await guards([first, second], [second]);
    await expectGuardsToFollow(second, first);
  });

  /** The guard as the first release has it, with a list of namespaces in the control ConfigMap as its parameter. */
  function releasedGuard() {
    const [policy, binding] = managerPolicies(SYSTEM).filter(({ metadata }) => metadata.name === GUARD.name);
    const expression =
      "!(request.namespace in params.?data[?'managedNamespaces'].orValue('').split(',')) || variables.queued";
    const validations = [{ ...policy.spec.validations[0], expression }];
    const paramKind = { apiVersion: "v1", kind: "ConfigMap" };
    const paramRef = { name: CONTROL_CONFIG_MAP, namespace: SYSTEM, parameterNotFoundAction: "Allow" };
    return [
      toManifest(admissionPolicies, { metadata: GUARD, spec: { ...policy.spec, validations, paramKind } }),
      toManifest(admissionPolicyBindings, { metadata: GUARD, spec: { ...binding.spec, paramRef } }),
    ];
  }

  const control = () => client.get(configMaps, { namespace: SYSTEM, name: CONTROL_CONFIG_MAP });
  const listed = (name) =>
    eventually(`${name} is listed`, async () => (await control()).data.managedNamespaces === name);

  test("are put right by an upgrade, on an API server where the released guard has frozen", async () => {
    const all = await withJobs({}, {}, {});
    const [first, second, third] = all;
    const unbind = () => client.delete(admissionPolicyBindings, GUARD).then(() => guards(all, []));
    const installReleased = () => applyManifests(client.with({ fieldManager: "berth" }), releasedGuard());
    await configure(only(first));
    await guards(all, [first]);
    await listed(first);
    await unbind();
    await installReleased();
    await guards(all, [first]);
    await unbind();
    await configure(only(second));
    await listed(second);
    await installReleased();
    // This is kubernetes/kubernetes#130887. A version of Kubernetes without it guards `second` here.
    await guards(all, [first]);

    // The deploy alone must do it, since it may come before the new functions.
    down.add("admit");
    await configureUnseen(only(third));
    await deploy();
    await guards(all, [third]);
    down.clear();
    await expectGuardsToFollow(third, second);
  });

  test("follow their parameters when Git applies, prunes and applies them again", async () => {
    const [first, second] = await withJobs({}, {});
    const files = renderFiles(MANAGER_BUNDLES, { namespace: SYSTEM });
    async function sync(name, ...verb) {
      const path = join(fleet.directory, name);
      writeFileSync(path, files.get(name));
      expect(await kubectl(fleet.manager, [...verb, "-f", path])).toMatchObject({ ok: true });
    }
    await configure(only(first));
    await guards([first, second], [first]);
    await sync("policies.yaml", "delete");
    await guards([first, second], []);
    await configureUnseen(only(first));
    for (const name of ["namespace.yaml", "policies.yaml"]) await sync(name, "apply", "--server-side");
    await guards([first, second], [first]);
    await expectGuardsToFollow(first, second);
  });
});

describe("a LogRequest that its policy did not check", () => {
  const key = { name: LOG_POLICY_NAME };
  /** Only an inquiry that has passed every guard learns this. */
  const PASSED = { status: 404, message: "The job is on no worker now." };
  const TOO_OLD = { status: 403, message: expect.stringContaining("older than the policy") };

  /** Alters a spec in place, and gives the function that restores it. */
  async function alter(type, spec) {
    const body = [{ op: "replace", path: "/spec", value: (await client.json("GET", pathOf(type, key))).spec }];
    await client.patch(type, key, { spec });
    return () => client.json("PATCH", pathOf(type, key), { body, contentType: "application/json-patch+json" });
  }

  test.each([
    ["its check was replaced", () => alter(admissionPolicies, { validations: [{ expression: "true" }] })],
    [
      "a condition was added",
      () => alter(admissionPolicies, { matchConditions: [{ name: "no", expression: "false" }] }),
    ],
    ["its binding only warned", () => alter(admissionPolicyBindings, { validationActions: ["Warn"] })],
    ["its binding was absent", () => client.delete(admissionPolicyBindings, key).then(() => deploy)],
  ])("is refused once the policy is restored: %s", async (_, weaken) => {
    const s = await tenantScene(fleet);
    const { namespace } = s;
    const tenant = { kind: "User", apiGroup: RBAC_GROUP, name: namespace };
    const rights = [may(["create"], logRequests.group, [logRequests.plural])];
    await applyManifests(client, grant({ namespace, name: "without-pod-logs" }, [tenant], rights));
    const workload = await s.create(workloads, { metadata: { name: "mine" }, spec: { podSets: [{ template: {} }] } });
    const spec = { workloadUid: workload.metadata.uid, keyHash: hashOf("key") };
    const request = (asker) => asker.create(logRequests, { metadata: { namespace, generateName: "logs-" }, spec });
    async function ask({ metadata }) {
      const inquiry = { namespace, workload: "mine", request: metadata.name, key: "key", question: { want: "pods" } };
      const { status, body } = await post(fleet, `${fleet.apiUrl}/logs`, inquiry);
      return { status, ...body };
    }
    await eventually("a checked request is honoured", async () => (await ask(await request(client))).status === 404);

    const restore = await weaken();
    const unchecked = [await eventually("the tenant's request is taken", () => request(s.tenant.client))];
    await restore();
    // These start the clock at once, and together. The API server goes on taking requests until it loads the policy.
    const early = Promise.all([ask(unchecked[0]), ask(unchecked[0])]);
    await eventually("the policy is in force again", () =>
      request(s.tenant.client).then(
        (made) => void unchecked.push(made),
        (error) => isRefusal(error, 403) && /pods\/log/.test(error.message),
      ),
    );
    expect(await early).toEqual([TOO_OLD, TOO_OLD]);

    const checked = await eventually("a checked request is honoured again", async () => {
      const made = await request(client);
      return (await ask(made)).status === PASSED.status && made;
    });
    expect(await ask(checked)).toEqual(PASSED);
    for (const each of [unchecked[0], unchecked.at(-1)]) expect(await ask(each)).toEqual(TOO_OLD);
  });

  test("does not stop the first reader after the policy is restored", async () => {
    const s = await scene(fleet);
    const made = await s.create(workloads, { metadata: { name: "mine" }, spec: { podSets: [{ template: {} }] } });
    await (await alter(admissionPolicies, { failurePolicy: "Ignore" }))();
    const reader = new PodReader(client, { ...made, status: { clusterName: "any" } });
    await expect(reader.ask({ want: "pods" })).rejects.toThrow(PASSED.message);
  });
});
