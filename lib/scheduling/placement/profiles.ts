import type { SchedulingProfile } from "../../model/api/berth.ts";
import { messageOf } from "../../model/api/problems.ts";
import { perObject } from "../../model/memo.ts";
import type { Config } from "./config.ts";
import { createFramework, type Framework } from "./framework.ts";
import { type Plugin, POINTS } from "./plugin.ts";
import { builtInPlugins as own } from "./plugins/index.ts";
import { Profile } from "./profile.ts";

export const DEFAULT_PROFILE = "default";

/** Every profile has these, since without them a job would go where it was told not to, or cannot. */
const REQUIRED_FILTERS: readonly Plugin[] = [own.clusterNames, own.clusterEligibility, own.cordon, own.refusals];

const builtInFilters = (added: readonly Plugin[]): Plugin[] => [
  ...[own.samePlacement, own.taintToleration, own.clusterAffinity, own.apiServed, own.dependencies],
  ...added.filter((plugin) => plugin.filter),
  ...[own.fit, own.topologySpread, own.cooldown],
];

const builtInScorers = (added: readonly Plugin[]): Plugin[] => [
  ...[own.avoidFull, own.avoidFailed, own.topologySpread, own.clusterAffinity],
  ...added.filter((plugin) => plugin.score),
  ...[own.podSetTopology, own.cost, own.fit, own.tightestDomain, own.samePlacement, own.load],
];

function pluginFinder(added: readonly Plugin[]): (name: string) => Plugin {
  const all: Plugin[] = [...Object.values(own), ...added];
  const names = all.map(({ name }) => name);
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  if (twice) throw new Error(`two plugins are named ${twice}; rename the one in berth.config.ts`);
  return (name) => {
    const plugin = all.find((each) => each.name === name);
    if (!plugin) throw new Error(`there is no plugin ${name}; the plugins are ${names.toSorted().join(", ")}`);
    return plugin;
  };
}

function toProfile(name: string, spec: SchedulingProfile["spec"], added: readonly Plugin[]): Profile {
  const find = pluginFinder(added);
  const filter = spec.filter?.map(find) ?? builtInFilters(added);
  const score = spec.score?.map(find) ?? builtInScorers(added);
  const lists = {
    postBatch: spec.postBatch?.map(find) ?? [...filter, ...score].filter((plugin) => plugin.postBatch),
    preFilter: spec.preFilter?.map(find) ?? filter.filter((plugin) => plugin.preFilter),
    filter,
    preScore: spec.preScore?.map(find) ?? score.filter((plugin) => plugin.preScore),
    score,
  };
  const profile = new Profile(name);
  for (const point of POINTS) for (const plugin of lists[point]) profile.withPlugin(point, plugin);
  for (const { name: pluginName, args } of spec.pluginConfig ?? []) {
    if (!find(pluginName).setUp) throw new Error(`plugin ${pluginName} takes no arguments`);
    profile.withArguments(pluginName, args);
  }
  return profile;
}

function withRequiredFilters(given: Profile): Profile {
  const profile = new Profile(given.name);
  const add = (point: (typeof POINTS)[number], plugin: Plugin) =>
    profile.withPlugin(point, plugin).withArguments(plugin.name, given.argumentsOf(plugin.name));
  for (const plugin of REQUIRED_FILTERS) {
    if (plugin.preFilter) add("preFilter", plugin);
    add("filter", plugin);
  }
  for (const point of POINTS) for (const plugin of given.pluginsAt(point)) add(point, plugin);
  // A gang needs its places whatever the profile. This comes last because it costs the most.
  add("preFilter", own.podSetTopology);
  add("filter", own.podSetTopology);
  return profile;
}

/** A profile that cannot be used is an Error, kept so that its plugins are not set up again for every job. */
function build(title: string, make: () => Profile): Framework | Error {
  try {
    return createFramework(withRequiredFilters(make()));
  } catch (error) {
    return new Error(`${title} cannot be used: ${messageOf(error)}`, { cause: error });
  }
}

const buildersFor = perObject(({ plugins = [] }: Config) => ({
  builtIn: build("The built-in profile", () => toProfile(DEFAULT_PROFILE, {}, plugins)),
  fromCode: perObject((profile: Profile) => build(`Profile ${profile.name}`, () => profile)),
  fromObject: perObject(({ metadata: { name }, spec }: SchedulingProfile) =>
    build(`SchedulingProfile ${name}`, () => toProfile(name, spec, plugins)),
  ),
}));

/** Throws if there is no such profile or it cannot be used. */
export function frameworkNamed(name: string, objects: readonly SchedulingProfile[], config: Config): Framework {
  const { builtIn, fromCode, fromObject } = buildersFor(config);
  const object = objects.find(({ metadata }) => metadata.name === name);
  const coded = config.profiles?.find((profile) => profile.name === name);
  if (!object && !coded && name !== DEFAULT_PROFILE) {
    throw new Error(`SchedulingProfile ${name} does not exist. Create it, or change the policy's profileName`);
  }
  const built = object ? fromObject(object) : coded ? fromCode(coded) : builtIn;
  if (built instanceof Error) throw built;
  return built;
}

/** The inner profile ranks, but the outer one's filters still apply. */
export const narrowedBy = (outer: Framework, inner: Framework): Framework =>
  outer === inner
    ? outer
    : {
        ...inner,
        postBatch: [...outer.postBatch, ...inner.postBatch],
        preFilter: [...outer.preFilter, ...inner.preFilter],
        filter: [...outer.filter, ...inner.filter],
      };
