import { logRequests } from "../api/berth.ts";

export const LOG_POLICY_NAME = "berth-log-requests";

const metadata = { name: LOG_POLICY_NAME };

/** The API server checks the caller's right, so that the caller's credentials never have to reach Berth. */
export const LOG_POLICY = {
  policy: {
    metadata,
    spec: {
      failurePolicy: "Fail",
      matchConstraints: {
        resourceRules: [
          {
            apiGroups: [logRequests.group],
            apiVersions: ["*"],
            resources: [logRequests.plural],
            operations: ["CREATE"],
            // The default, stated so that a narrower one counts as an alteration.
            scope: "*",
          },
        ],
      },
      validations: [
        {
          expression:
            "authorizer.group('').resource('pods').subresource('log').namespace(request.namespace).check('get').allowed()",
          message: "To read a job's logs you need the right to get pods/log in its namespace on the manager.",
          reason: "Forbidden",
        },
      ],
    },
  },
  binding: { metadata, spec: { policyName: LOG_POLICY_NAME, validationActions: ["Deny"] } },
};
