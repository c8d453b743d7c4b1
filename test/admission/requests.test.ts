import { expect, test } from "vitest";
import { DEFAULT_CONFIGURATION, parseConfiguration } from "../../lib/model/api/configuration.ts";
import { formatAmounts } from "../../lib/model/api/quantity.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { demandsOf, podRequests } from "../../lib/scheduling/requests/requests.ts";

const asking = (requests, limits, rest) => ({ name: "app", resources: { requests, limits }, ...rest });
const sidecar = (requests) => asking(requests, undefined, { restartPolicy: "Always" });
const range = (type, item) => ({ spec: { limits: [{ type, ...item }] } });
const rulesOf = (resources) => parseConfiguration(JSON.stringify({ resources })).configuration.resources;

const scheduling = { nodeSelector: { runtime: "sandbox" }, tolerations: [{ key: "gpu", operator: "Exists" }] };

function read({ spec = { containers: [] }, metadata, podSet, status, limitRanges = [], rules }) {
  const podSets = [{ template: { metadata, spec }, ...podSet }];
  const workload = workloads.schema.parse({ metadata: { name: "train" }, spec: { podSets }, status });
  const runtimeClasses = new Map([["sandbox", { overhead: { podFixed: { cpu: "250m" } }, scheduling }]]);
  return demandsOf(workload, { limitRanges, runtimeClasses, rules: rules ?? DEFAULT_CONFIGURATION.resources });
}

test.each([
  {
    title: "adds containers up",
    spec: { containers: [asking({ cpu: 0.5, memory: "1Gi" }), asking({ cpu: "2" })] },
    charged: { cpu: "2500m", memory: "1Gi" },
  },
  {
    title: "rounds up once for the pod",
    spec: { containers: [asking({ cpu: "400u" }), asking({ cpu: "400u" })] },
    charged: { cpu: "1m" },
  },
  {
    title: "takes a limit for a missing request",
    spec: { containers: [asking({ cpu: 1 }, { cpu: 4, "nvidia.com/gpu": 2 })] },
    charged: { cpu: "1", "nvidia.com/gpu": "2" },
  },
  {
    title: "takes the largest init container for each resource",
    spec: {
      initContainers: [asking({ cpu: 4, memory: "1Gi" }), asking({ cpu: 3 })],
      containers: [asking({ cpu: 1, memory: "2Gi" })],
    },
    charged: { cpu: "4", memory: "2Gi" },
  },
  {
    title: "adds to an init container only the sidecars before it",
    spec: {
      initContainers: [sidecar({ cpu: 1 }), asking({ cpu: 5 }), sidecar({ cpu: 2 })],
      containers: [asking({ cpu: 1 })],
    },
    charged: { cpu: "6" },
  },
  {
    title: "adds all sidecars to the containers",
    spec: { initContainers: [sidecar({ cpu: 1 }), sidecar({ cpu: 2 })], containers: [asking({ cpu: 4 })] },
    charged: { cpu: "7" },
  },
  {
    title: "adds the overhead of the RuntimeClass",
    spec: { runtimeClassName: "sandbox", containers: [asking({ cpu: 1 })] },
    charged: { cpu: "1250m" },
  },
  {
    title: "prefers the overhead in the template",
    spec: { runtimeClassName: "sandbox", overhead: { cpu: 1 }, containers: [asking({ cpu: 1 })] },
    charged: { cpu: "2" },
  },
  {
    title: "lets pod-level resources replace the sum, but not for devices",
    spec: {
      resources: { requests: { cpu: 8, "nvidia.com/gpu": 9 }, limits: { memory: "4Gi" } },
      containers: [asking({ cpu: 1, memory: "1Gi", "nvidia.com/gpu": 1 })],
    },
    charged: { cpu: "8", memory: "4Gi", "nvidia.com/gpu": "1" },
  },
  {
    title: "puts a container's own limit before the default request",
    spec: { containers: [asking({}, { cpu: "400m" })] },
    limitRanges: [range("Container", { defaultRequest: { cpu: "100m" } })],
    charged: { cpu: "400m" },
  },
  {
    title: "takes the first default request, and else the default limit",
    spec: { containers: [asking({})] },
    limitRanges: [
      range("Container", { defaultRequest: { cpu: 2 } }),
      range("Container", { defaultRequest: { cpu: 3 }, default: { memory: "1Gi" } }),
    ],
    charged: { cpu: "2", memory: "1Gi" },
  },
  {
    title: "replaces and retains transformed resources",
    spec: { containers: [asking({ cpu: 2, "example.com/slice": 3 })] },
    rules: rulesOf({
      transformations: [
        { input: "example.com/slice", strategy: "Replace", outputs: { credits: 10 } },
        { input: "cpu", outputs: { credits: "1500m" } },
      ],
    }),
    charged: { cpu: "2", credits: "33" },
  },
  {
    title: "multiplies outputs, but not the retained input, by another resource",
    spec: { containers: [asking({ gpu: 2, gpumem: 1024 })] },
    rules: rulesOf({ transformations: [{ input: "gpumem", multiplyBy: "gpu", outputs: { total: 1 } }] }),
    charged: { gpu: "2", gpumem: "1024", total: "2048" },
  },
  {
    title: "lets no negative output lower a request",
    spec: { containers: [asking({ cpu: 2, gpu: 1 })] },
    rules: rulesOf({ transformations: [{ input: "gpu", outputs: { cpu: -8 } }] }),
    charged: { cpu: "2", gpu: "1" },
  },
])("$title", ({ charged, ...input }) => {
  const { podSets, problem } = read(input);
  expect(problem).toBeUndefined();
  expect(formatAmounts(podSets[0].charged)).toEqual(charged);
});

test("a RuntimeClass adds its selectors and tolerations", () => {
  expect(read({ spec: { runtimeClassName: "sandbox", containers: [] } }).podSets).toMatchObject([scheduling]);
});

test.each([
  [undefined, false],
  ["default-scheduler", false],
  ["gpu-sharing", true],
])("with the schedulerName %s, hasOwnScheduler is %s", (schedulerName, hasOwnScheduler) => {
  expect(read({ spec: { schedulerName, containers: [] } }).podSets).toMatchObject([{ hasOwnScheduler }]);
});

test("an excluded resource is free of charge but still takes room", () => {
  const spec = { containers: [asking({ cpu: 1, "example.com/nic": 2 })] };
  const [demand] = read({ spec, rules: rulesOf({ excludeResourcePrefixes: ["example.com"] }) }).podSets;
  expect(demand.charged).toEqual({ cpu: 1000n });
  expect(demand.requested).toEqual({ cpu: 1000n, "example.com/nic": 2n });
  expect(podRequests(spec)).toEqual(demand.requested);
});

test.each([
  { podSet: { count: 8, minCount: 3 }, reclaimable: 2, count: 6, minCount: 3 },
  { podSet: { count: 8, minCount: 7 }, reclaimable: 2, count: 6, minCount: undefined },
  { podSet: { count: 2 }, reclaimable: 5, count: 0, minCount: undefined },
])("$podSet less $reclaimable reclaimable pods is $count", ({ podSet, reclaimable, count, minCount }) => {
  const status = { reclaimablePods: [{ name: "main", count: reclaimable }] };
  expect(read({ podSet, status }).podSets[0]).toMatchObject({ count, minCount });
});

const oneContainer = (requests, limits) => ({ containers: [asking(requests, limits)] });

test.each([
  { says: "spec.containers: Invalid input", spec: { containers: "none" } },
  { says: 'for memory, "1 GB" is not a quantity', spec: oneContainer({ memory: "1 GB" }) },
  { says: "the amount of cpu is negative (-1)", spec: oneContainer({}, { cpu: "-1" }) },
  { says: "the amount of cpu is negative (-2)", spec: { containers: [], overhead: { cpu: -2 } } },
  { says: "requests the resource pods", spec: oneContainer({ pods: 1 }) },
  { says: "container app requests 2 cpu, above its limit of 1", spec: oneContainer({ cpu: 2 }, { cpu: 1 }) },
  { says: "Name a ResourceClaimTemplate", spec: { containers: [], resourceClaims: [{ name: "gpu" }] } },
  {
    says: "kueue.x-k8s.io/podset-preferred-topology",
    metadata: {
      annotations: {
        "kueue.x-k8s.io/podset-required-topology": "rack",
        "kueue.x-k8s.io/podset-preferred-topology": "rack",
      },
    },
  },
  {
    says: "asks for 5 cpu, but the namespace's LimitRange allows at most 4",
    spec: oneContainer({ cpu: 1 }, { cpu: 5 }),
    limitRanges: [range("Container", { max: { cpu: 8 } }), range("Container", { max: { cpu: 4 } })],
  },
  {
    says: "the pod asks for 1 cpu, but the namespace's LimitRange requires at least 3",
    spec: oneContainer({ cpu: 1 }),
    limitRanges: [range("Pod", { min: { cpu: 2 } }), range("Pod", { min: { cpu: 3 } })],
  },
  {
    says: "transformation of cpu into credits",
    spec: oneContainer({ cpu: 1 }),
    rules: rulesOf({ transformations: [{ input: "cpu", outputs: { credits: "many" } }] }),
  },
])("reports: $says", ({ says, ...input }) => {
  const { podSets, problem } = read(input);
  expect(problem).toContain(says);
  expect(podSets).toHaveLength(1);
});

test("a topology that is only preferred is no obstacle", () => {
  expect(read({ podSet: { topologyRequest: { preferred: "rack", podIndexLabel: "index" } } }).problem).toBeUndefined();
});
