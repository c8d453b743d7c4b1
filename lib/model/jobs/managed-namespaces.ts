import type { Configuration } from "../api/configuration.ts";
import type { KubeObject } from "../api/meta.ts";
import { matchesSelector, type Requirement } from "../api/selector.ts";

/** Berth never holds up a job in these. */
export const systemNamespaces = (own: string): string[] => [
  ...new Set(["kube-system", "kube-public", "kube-node-lease", own]),
];

/** Whether even a job that names no queue is held in this namespace. */
export function managesAllJobsIn({ metadata }: KubeObject, configuration: Configuration, own: string): boolean {
  if (!configuration.manageJobsWithoutQueueName || systemNamespaces(own).includes(metadata.name)) return false;
  return matchesSelector(configuration.managedJobsNamespaceSelector ?? {}, metadata.labels);
}

// An admission policy cannot read the Configuration, so its selector is kept on Berth's own Namespace in a form that CEL
// can split: `KEY OPERATOR VALUE,VALUE` for each requirement, with `;` between them. Absent, it selects no namespace.
const SELECTOR = "berth.dev/managed-namespaces";

/** Matches no label, as text with a separator in it cannot either. */
const NO_LABEL = "?";
const word = (text: string) => (/[ ,;]/.test(text) ? NO_LABEL : text);

function encodedSelector({ manageJobsWithoutQueueName, managedJobsNamespaceSelector }: Configuration) {
  if (!manageJobsWithoutQueueName) return undefined;
  const { matchLabels = {}, matchExpressions = [] } = managedJobsNamespaceSelector ?? {};
  const requirements: Requirement[] = [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] })),
    ...matchExpressions,
  ];
  const encode = ({ key, operator, values }: Requirement) =>
    [word(key), word(operator), values?.length ? values.map(word).join() : NO_LABEL].join(" ");
  return requirements.map(encode).join(";");
}

/** The patch that brings Berth's own Namespace in step with the Configuration, unless it is. */
export function selectorPatch({ metadata }: KubeObject, configuration: Configuration) {
  const wanted = encodedSelector(configuration);
  if (metadata.annotations?.[SELECTOR] === wanted) return undefined;
  return { metadata: { annotations: { [SELECTOR]: wanted ?? null } } };
}

const STORED = `params.metadata.?annotations[?'${SELECTOR}']`;
const VALUE = "namespaceObject.metadata.labels[r[0]]";
const EXISTS = "r[0] in namespaceObject.metadata.labels";
const IN = `${EXISTS} && ${VALUE} in r[2].split(',')`;
const MEETS = Object.entries({
  In: IN,
  NotIn: `!(${IN})`,
  Exists: EXISTS,
  DoesNotExist: `!(${EXISTS})`,
  Gt: `${EXISTS} && int(${VALUE}) > int(r[2].split(',')[0])`,
  Lt: `${EXISTS} && int(${VALUE}) < int(r[2].split(',')[0])`,
}).map(([operator, test]) => `(r[1] == '${operator}' && ${test})`);

/** `managesAllJobsIn` in CEL, for a policy that skips system namespaces and has Berth's own Namespace as its parameter. */
export const MANAGES_ALL_JOBS = `${STORED}.hasValue() && ${STORED}.value().split(';').filter(text, text != '').map(text, text.split(' ')).all(r, ${MEETS.join(" || ")})`;
