/** Apart from the bundles, so that the command can offer these without building every CRD. */
export const BUNDLE_NAMES = ["kueue", "berth", "volcano", "vpa"] as const;
