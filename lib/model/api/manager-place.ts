import * as z from "zod";

// Names go into IAM policies, so none admits a wildcard.
const NAMES = {
  eks: /^[0-9A-Za-z][\w-]{0,99}$/,
  ssm: /^([\w.-]{1,512}|\/[\w./-]{1,512})$/,
  secretsmanager: /^[\w/+=.@-]{1,512}$/,
  file: /^.+$/,
};
const FORMS = "eks:NAME, ssm:NAME or secretsmanager:NAME, with a name and not an ARN";

/** Where the manager is described. `file` is for the local host alone. */
export interface Place {
  readonly kind: keyof typeof NAMES;
  readonly name: string;
}

const isKind = (text: string): text is Place["kind"] => Object.hasOwn(NAMES, text);

function readPlace(text: string): Place | undefined {
  const [kind = "", ...rest] = text.split(":");
  const name = rest.join(":");
  return isKind(kind) && NAMES[kind].test(name) ? { kind, name } : undefined;
}

export const managerPlace = z.string().refine((text) => readPlace(text) !== undefined, `must be ${FORMS}`);

export function parsePlace(text: string | undefined): Place {
  const place = readPlace(text ?? "");
  if (!place) throw new Error(`Set the parameter manager to ${FORMS}.`);
  return place;
}
