import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { parseFile } from "../../lib/tools/insight/plan/documents.ts";
import { readSources } from "../../lib/tools/insight/plan/files.ts";
import { aFolder } from "../local/berth.ts";
import { aJob, aQueue, BASICS, onDisk, planOf, together } from "./planning.ts";

const TEXT = together(BASICS, aQueue("main", 4), aJob("first", 3), aJob("second", "1500m"));
const OBJECTS = loadAll(TEXT);
const JOBS = OBJECTS.filter(({ kind }) => kind === "Job");
const list = (items, kind = "List", apiVersion = "v1") => JSON.stringify({ apiVersion, kind, items }, undefined, "\t");
const lines = (indent) => OBJECTS.map((each) => JSON.stringify(each, undefined, indent)).join("\n");

const ANCHORED = `${together(BASICS, aQueue("main", 4))}---
apiVersion: v1
kind: List
items:
  - &job
    apiVersion: batch/v1
    kind: Job
    metadata: { name: first, labels: &labels { kueue.x-k8s.io/queue-name: main } }
    spec:
      template:
        spec: &pod
          restartPolicy: Never
          containers: [&container { name: main, image: busybox, resources: { requests: { cpu: 3 } } }]
  - <<: *job
    metadata: { name: second, labels: *labels }
    spec:
      template:
        spec: { <<: *pod, containers: [{ <<: *container, resources: { limits: { cpu: 1.5 } } }] }
`;

test.each([
  ["several documents", TEXT],
  ["CRLF", TEXT.replaceAll("\n", "\r\n")],
  ["CR alone", TEXT.replaceAll("\n", "\r")],
  ["a byte order mark", `\uFEFF${TEXT}`],
  ["UTF-16, as PowerShell redirects", Buffer.from(`\uFEFF${TEXT}`, "utf16le")],
  ["files with marks that were joined by cat", `\uFEFF${TEXT.replaceAll("---\n", "---\n\uFEFF")}`],
  ["comments and empty documents, as Helm writes", `---\n# none\n---\n${TEXT.replaceAll("---", "--- # a\n---")}...\n`],
  ["no last newline", TEXT.trimEnd()],
  ["nulls, as kubectl create writes", TEXT.replaceAll("  labels:", "  creationTimestamp: null\n  labels:")],
  ["YAML 1.1's booleans", TEXT.replaceAll("  template:", "  suspend: yes\n  template:")],
  ["a closing bracket under its key", TEXT.replaceAll(/( +)image: busybox/g, '$&\n$1args: [\n$1  "x"\n$1]')],
  ["anchors and merge keys", ANCHORED],
  ["the older API version", TEXT.replaceAll("v1beta2", "v1beta1")],
  ["a List in JSON with tabs", list(OBJECTS)],
  ["a List in a List", list([JSON.parse(list(OBJECTS))])],
  ["a JSON array", JSON.stringify(OBJECTS)],
  ["JSON lines", lines(0)],
  ["jq's output", lines(2)],
  ["jq's output with CRLF", lines(2).replaceAll("\n", "\r\n")],
  [
    "the API server's JobList",
    together(
      BASICS,
      aQueue("main", 4),
      list(
        JOBS.map(({ metadata, spec }) => ({ metadata, spec })),
        "JobList",
        "batch/v1",
      ),
    ),
  ],
])("reads %s", async (_, bytes) => {
  const { mistakes, warnings, jobs } = await planOf(...(await onDisk(bytes)));
  expect([...mistakes, ...(warnings ?? [])]).toEqual([]);
  expect(jobs).toMatchObject([
    { name: "first", outcome: "Starts", requests: { cpu: "3" } },
    { name: "second", outcome: "Waits", requests: { cpu: "1500m" } },
  ]);
});

test("a folder is read in the order of its numbers, past whatever is no manifest", async () => {
  const folder = aFolder();
  for (const each of ["jobs", ".git"]) mkdirSync(join(folder, each));
  const files = {
    "queues.YML": together(BASICS, aQueue("main", 4)),
    "jobs/10-late.yaml": aJob("late", 3),
    "jobs/9-early.yaml": aJob("early", 3),
    "service.yaml": "{ apiVersion: v1, kind: Service, metadata: { name: web } }",
    "values.yaml": "replicas: 3",
    "README.md": "# : [",
    ".git/broken.yaml": "[",
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const { outcomes, warnings, notes } = await planOf(...(await readSources(folder)));
  expect(outcomes).toEqual({ early: "Starts", late: "Waits" });
  expect(warnings).toEqual([`${folder}/values.yaml:1: This is no Kubernetes object, and is skipped.`]);
  expect(notes).toEqual(["A plan does not read Service (v1)."]);
});

test("brackets in a block of text stay where they are", () => {
  const text = "a: [\n  1\n]\nempty: |\nscript: |\n  f() {\n  }\nb: {\n  c: 2\n}\n";
  expect(parseFile({ name: "f", text }).objects[0].value).toEqual({
    a: [1],
    empty: "",
    script: "f() {\n}\n",
    b: { c: 2 },
  });
});

test("a path that gives nothing is an error", async () => {
  const folder = aFolder();
  await expect(readSources(folder)).rejects.toThrow("has no .yaml, .yml or .json file");
  await expect(readSources(join(folder, "absent"))).rejects.toThrow("absent does not exist");
  await expect(planOf("# nothing\n")).rejects.toThrow("The files hold no queue, job or cluster");
});

const QUEUE = aQueue("main", 4);
const JOB = aJob("train", 1);
const RESOURCE = "spec.resourceGroups[0].flavors[0].resources[0]";
const CONTAINER = "spec.template.spec.containers[0]";

test.each([
  [QUEUE.replace("nominalQuota", "nominalQouta"), `13: ClusterQueue main: ${RESOURCE}.nominalQouta: `, "nominalQuota?"],
  [aQueue("main", "4 cores"), `13: ClusterQueue main: ${RESOURCE}.nominalQuota: `, "4 cores"],
  [aQueue("main", "1.5"), `13: ClusterQueue main: ${RESOURCE}.nominalQuota: `, 'must be quoted: "1.5"'],
  [aQueue("main", "-1"), `13: ClusterQueue main: ${RESOURCE}.nominalQuota: `, ""],
  [aQueue("main", 4, "queueingStrategy: FIFO"), "14: ClusterQueue main: spec.queueingStrategy: ", "StrictFIFO"],
  [QUEUE.replace("kind: LocalQueue", "kind: Localqueue"), "17: Localqueue main: kind: ", "Did you mean LocalQueue?"],
  [QUEUE.replace("v1beta2", "v1"), "1: ClusterQueue main: apiVersion: ", "kueue.x-k8s.io/v1beta2"],
  [aJob("train", "2GB"), `17: Job train: ${CONTAINER}.resources.requests.cpu: `, "2GB"],
  [aJob("train", "1,5"), `17: Job train: ${CONTAINER}.resources.requests.cpu: `, "1,5"],
  [aJob("Train_1", 1), "4: Job Train_1: metadata.name: ", "lower-case letters"],
  [JOB.replace("  name: train\n", ""), "3: Job: metadata.name: ", "is required"],
  [aJob("train", 1, { label: "gpu: yes" }), "7: Job train: metadata.labels.gpu: ", "Put it in quotes"],
  [JOB.replace("  template:", '  parallelism: "2"\n  template:'), "9: Job train: spec.parallelism: ", "whole number"],
  [
    JOB.replace("            requests:", "          requests:"),
    `16: Job train: ${CONTAINER}.requests: `,
    "indentation",
  ],
  [JOB.replace("      restartPolicy", "\trestartPolicy"), "11: This is not valid YAML: ", "tab characters"],
  [JOB.replace("  labels:", "  name: again\n  labels:"), "5: This is not valid YAML: ", "duplicated mapping key"],
  [JOB.replace("busybox", "*image"), "14: This is not valid YAML: ", "image"],
  [JOB.replace("busybox", "{{ .Values.image }}"), `14: Job train: ${CONTAINER}.image: `, "must be text"],
  [JOB.replace("image: ", "image:\u00a0"), "14: This is not valid YAML: ", "no-break space"],
  [`\`\`\`json\n${list(JOBS)}`, "1: This is not valid YAML: ", "Markdown fence"],
  [`// Jobs\n${list(JOBS)}`, "1: This is not valid YAML: ", "A comment starts with #"],
  [JOB.replace("kind: Job", 'kind: " Job "'), "2: Job  train: kind: ", "ASCII letters"],
  ["a: &a [*a]", "1: This is not valid YAML: ", "circular"],
  [JOB.replace("kind: Job\n", ""), "1: This is no Kubernetes object", "kind"],
  [ANCHORED.replace("image: busybox", "imgae: busybox"), `41: Job first: ${CONTAINER}.imgae: `, "Did you mean image?"],
  [list([{ ...JOBS[0], spek: {} }]), "32: Job first: spek: ", "Did you mean spec?"],
  [together(JOB, aJob("next", "x")).replaceAll("\n", "\r\n"), `35: Job next: ${CONTAINER}.resources.requests.cpu`, ""],
])("mistake %# is reported with its place", async (text, place, words) => {
  const [mistake] = (await planOf(BASICS, text)).mistakes;
  expect(mistake).toContain(`2.yaml:${place}`);
  expect(mistake).toContain(words);
});

test("the mistakes of all files are reported at once", async () => {
  const { mistakes } = await planOf(aQueue("main", "x"), "a: [", aJob("train", "y"));
  expect(mistakes.map((line) => line.split(": ")[0])).toEqual(["1.yaml:13", "2.yaml:1", "3.yaml:17"]);
});

test("what a cluster would take in silence gets a warning", async () => {
  const slip = JOB.replace("queue-name", "queue_name");
  const { warnings, outcomes } = await planOf(together(BASICS, QUEUE), aQueue("main", 2).split("---")[0], slip, "");
  expect(warnings).toEqual([
    expect.stringMatching(/^3\.yaml:6: Job train: .*Did you mean kueue.x-k8s.io\/queue-name\?/),
    "4.yaml:1: It holds no object.",
    "2.yaml:1: ClusterQueue main: It replaces the one at 1.yaml:10.",
  ]);
  expect(outcomes).toEqual({ train: "NotQueued" });
});
