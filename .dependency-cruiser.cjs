/** From the bottom up. A layer may import only those before it. */
const LAYERS = ["model", "scheduling", "clients", "controllers", "tools"];

const forbid = (name, from, to) => ({ name, severity: "error", from, to });
const folders = (names) => `^lib/(${names.join("|")})/`;

module.exports = {
  forbidden: [
    forbid("no-cycle", {}, { circular: true }),
    forbid("in-a-layer", {}, { path: "^lib/", pathNot: folders(LAYERS) }),
    ...LAYERS.slice(0, -1).map((layer, index) =>
      forbid(`${layer}-imports-downward`, { path: folders([layer]) }, { path: folders(LAYERS.slice(index + 1)) }),
    ),
    forbid("clients-use-the-model-alone", { path: folders(["clients"]) }, { path: folders(["scheduling"]) }),
    forbid(
      "controllers-are-independent",
      { path: "^lib/controllers/([^/]+)/" },
      { path: folders(["controllers"]), pathNot: "^lib/controllers/$1/" },
    ),
    forbid("functions-import-no-tool", { path: "^functions/" }, { path: folders(["tools"]) }),
    forbid("nothing-imports-a-function", {}, { path: "^functions/" }),
    forbid(
      "pure-layers-do-no-io",
      { path: folders(["model", "scheduling"]) },
      { path: "^(node:)?(fs|net|tls|https?|child_process|timers)|node_modules/(@aws|@kubernetes|@middy)" },
    ),
  ],
  options: { parser: "swc", tsPreCompilationDeps: true, doNotFollow: { path: "node_modules" } },
};
