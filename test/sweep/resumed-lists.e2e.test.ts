import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { inParallel, repeatDuring } from "../../lib/clients/async.ts";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { listAgain, Mirror, WORTH_RESUMING } from "../../lib/clients/kube/mirror.ts";
import { configMaps, namespaces } from "../../lib/model/api/core.ts";
import { sharedFleet } from "../support/index.ts";

let [admin, namespace, options] = [undefined, "", {}];
const create = (name, labels = { listed: "yes" }) =>
  admin.create(configMaps, { metadata: { namespace, name, labels } });
const edit = (name, patch) => admin.patch(configMaps, { namespace, name }, patch);
const versionsOf = (objects) =>
  Object.fromEntries(objects.map(({ metadata }) => [metadata.name, metadata.resourceVersion]));
const listed = async () => versionsOf((await admin.list(configMaps, options)).items);

beforeAll(async () => {
  [admin, namespace] = [(await sharedFleet()).workers[0].client, `t-${randomUUID()}`];
  await admin.create(namespaces, { metadata: { name: namespace } });
  options = { namespace, labelSelector: "listed" };
  await inParallel(Array(WORTH_RESUMING + 5).keys(), 8, (at) => create(`map-${at}`));
  await create("unlisted", {});
});

/** A client with a memory of its own, that counts the pages which it reads. */
function counting({ mayWatch = true } = {}) {
  const count = { pages: 0 };
  const client = new KubeClient("counting", (request) => {
    if (request.path.includes("limit=500")) count.pages++;
    const isDenied = !mayWatch && request.path.includes("watch=true");
    return admin.connection.transport({
      ...request,
      headers: { ...request.headers, ...(isDenied && { "impersonate-user": "nobody" }) },
    });
  });
  return { client, count };
}

/** With these writes, even an old etcd lets a watch get to the present version. */
const besideWrites = (work) =>
  repeatDuring(work, 100, () => edit("unlisted", { data: { at: String(Date.now()) } }).then(Boolean));

test("a long list is brought up to date by a watch, with what was added, edited, deleted or left its selector", async () => {
  const { client, count } = counting();
  await listAgain(client, configMaps, options);
  await create("added");
  await edit("map-0", { data: { is: "edited" } });
  await edit("map-1", { metadata: { labels: null } });
  await admin.delete(configMaps, { namespace, name: "map-2" });
  count.pages = 0;
  expect(versionsOf(await besideWrites(() => listAgain(client, configMaps, options)))).toEqual(await listed());
  expect(count.pages).toBe(0);
});

test.each([
  ["nothing else of its kind is written", {}],
  ["it may not watch", { mayWatch: false }],
])("it is as current when %s", async (_, rights) => {
  const { client } = counting(rights);
  await listAgain(client, configMaps, options);
  await edit("map-3", { data: { at: String(Date.now()) } });
  await admin.json("POST", `/api/v1/namespaces/${namespace}/secrets`, {
    body: { metadata: { generateName: "later-" } },
  });
  expect(versionsOf(await listAgain(client, configMaps, options))).toEqual(await listed());
});

test("a long mirror is stale after a write that it has not seen, and only then", async () => {
  const mirror = new Mirror(counting().client, configMaps, options);
  await mirror.load();
  expect(await besideWrites(() => mirror.isStale())).toBe(false);
  await edit("map-4", { data: { is: "edited" } });
  expect(await besideWrites(() => mirror.isStale())).toBe(true);
});
