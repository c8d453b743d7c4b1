/** Each webhook's path and function. API Gateway's routes and the webhook configurations both come from here. */
export const ROUTES = {
  mutateQueue: { path: "/queues/mutate", function: "mutate-queue" },
  validateQueue: { path: "/queues/validate/{key}", function: "validate" },
  mutateSpelling: { path: "/kueue/mutate", function: "mutate-spelling" },
  validateKueue: { path: "/kueue/validate", function: "validate" },
  mutateJob: { path: "/jobs/mutate/{key}", function: "mutate-job" },
  notify: { path: "/notify/{cluster}/{key}", function: "notify" },
} as const;

export type RouteName = keyof typeof ROUTES;

/** A route that reads a cluster or publishes events takes a key. */
export const takesKey = (route: RouteName): boolean => ROUTES[route].path.includes("{key}");
