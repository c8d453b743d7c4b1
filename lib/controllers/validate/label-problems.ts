import type { ResourceFlavor } from "../../model/api/kueue.ts";
import type { LabelSelector, Labels } from "../../model/api/selector.ts";

const NAME = /^([A-Za-z0-9][\w.-]{0,61})?[A-Za-z0-9]$/;
const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const MAX_PREFIX = 253;
const NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

const isPrefix = (text: string) => text.length <= MAX_PREFIX && text.split(".").every((part) => DNS_LABEL.test(part));

export function* labelKeyProblems(path: string, key: string): Generator<string> {
  const slash = key.indexOf("/");
  if (NAME.test(key.slice(slash + 1)) && (slash < 0 || isPrefix(key.slice(0, slash)))) return;
  yield `${path}: ${JSON.stringify(key)} must be an optional domain and '/', then ${NAME_RULE}`;
}

function* labelValueProblems(path: string, value: string): Generator<string> {
  if (value && !NAME.test(value)) yield `${path}: ${JSON.stringify(value)} must be ${NAME_RULE}`;
}

function* labelProblems(path: string, labels: Labels = {}): Generator<string> {
  for (const [key, value] of Object.entries(labels)) {
    yield* labelKeyProblems(path, key);
    yield* labelValueProblems(`${path}[${key}]`, value);
  }
}

export function* selectorProblems(path: string, selector: LabelSelector): Generator<string> {
  yield* labelProblems(`${path}.matchLabels`, selector.matchLabels);
  for (const [at, { key, operator, values = [] }] of (selector.matchExpressions ?? []).entries()) {
    const term = `${path}.matchExpressions[${at}]`;
    yield* labelKeyProblems(`${term}.key`, key);
    for (const value of values) yield* labelValueProblems(`${term}.values`, value);
    if (operator === "In" || operator === "NotIn") {
      if (!values.length) yield `${term}.values: ${operator} needs at least one`;
    } else if (operator === "Exists" || operator === "DoesNotExist") {
      if (values.length) yield `${term}.values: ${operator} takes none`;
    } else yield `${term}.operator: must be In, NotIn, Exists or DoesNotExist`;
  }
}

export function* flavorProblems({ spec }: ResourceFlavor): Generator<string> {
  yield* labelProblems("spec.nodeLabels", spec.nodeLabels);
  const taints = spec.nodeTaints ?? [];
  for (const [at, { key, value = "", effect }] of taints.entries()) {
    yield* labelKeyProblems(`spec.nodeTaints[${at}].key`, key);
    yield* labelValueProblems(`spec.nodeTaints[${at}].value`, value);
    if (taints.findIndex((each) => each.key === key && each.effect === effect) < at) {
      yield `spec.nodeTaints[${at}]: ${key} with ${effect} is already listed`;
    }
  }
  for (const [at, { key }] of (spec.tolerations ?? []).entries()) {
    if (key) yield* labelKeyProblems(`spec.tolerations[${at}].key`, key);
  }
}
