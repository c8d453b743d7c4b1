// The framework may run on a Node that cannot read TypeScript, so the plugin is compiled in memory as it loads.
const { join } = require("node:path");
const { compileFunction } = require("node:vm");
const { buildSync } = require("esbuild");

const source = join(__dirname, "plugin.ts");
const { outputFiles } = buildSync({
  entryPoints: [source],
  bundle: true,
  packages: "external",
  platform: "node",
  format: "cjs",
  target: "node20",
  write: false,
});
const compiled = { exports: {} };
compileFunction(outputFiles[0].text, ["require", "module"], { filename: source })(require, compiled);

module.exports = class Berth {
  constructor(serverless, options, tools) {
    Object.assign(this, compiled.exports.berthPlugin(serverless, options, tools, join(__dirname, "../../..")));
  }
};
