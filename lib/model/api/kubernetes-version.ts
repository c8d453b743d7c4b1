export type ClusterRole = "manager" | "worker";

/** The oldest Kubernetes that Berth supports in each role. */
export const MIN_KUBERNETES: Readonly<Record<ClusterRole, string>> = { manager: "1.32", worker: "1.30" };

/** The newest that it has been tested with. A newer one is allowed. */
const MAX_TESTED_KUBERNETES = "1.34";

const WHY_NO_OLDER: Readonly<Record<ClusterRole, string>> = {
  manager: "An older one drops a Job's managedBy, and would run the job itself as well.",
  worker: "Berth has not been tested with the Job controller and the admission API of an older one.",
};

/** Orders versions by major and minor. NaN for a text that is none. */
function rank(version: string): number {
  const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(version) ?? [];
  return Number(major) * 1000 + Number(minor);
}

export interface VersionProblem {
  /** Berth refuses what is `unsupported`, and warns of what is `untested`. */
  readonly kind: "unsupported" | "untested";
  readonly message: string;
}

/** `version` is as an API server or EKS gives it, such as `v1.30.3-eks-a18cd3a` or `1.30`. */
export function versionProblem(role: ClusterRole, version: string): VersionProblem | undefined {
  const oldest = MIN_KUBERNETES[role];
  if (rank(version) < rank(oldest)) {
    const message = `The ${role} runs Kubernetes ${version}, and Berth needs ${oldest} or later. ${WHY_NO_OLDER[role]}`;
    return { kind: "unsupported", message };
  }
  if (rank(version) <= rank(MAX_TESTED_KUBERNETES)) return undefined;
  const message = `The ${role} runs Kubernetes ${version}. Berth has been tested with ${oldest} to ${MAX_TESTED_KUBERNETES}.`;
  return { kind: "untested", message };
}
