import type {
  FilterPlugin,
  Plugin,
  PluginArguments,
  Point,
  PostBatchPlugin,
  PreFilterPlugin,
  PreScorePlugin,
  ScorePlugin,
} from "./plugin.ts";

/** Which plugins run at each extension point, in which order, with which arguments. */
export class Profile {
  readonly name: string;
  readonly #plugins: Record<Point, Plugin[]> = { postBatch: [], preFilter: [], filter: [], preScore: [], score: [] };
  readonly #arguments = new Map<string, PluginArguments>();

  constructor(name: string) {
    this.name = name;
  }

  withPostBatchPlugin<Settings>(plugin: PostBatchPlugin<Settings>): this {
    return this.withPlugin("postBatch", plugin);
  }

  withPreFilterPlugin<Settings>(plugin: PreFilterPlugin<Settings>): this {
    return this.withPlugin("preFilter", plugin);
  }

  withFilterPlugin<Settings>(plugin: FilterPlugin<Settings>): this {
    return this.withPlugin("filter", plugin);
  }

  withPreScorePlugin<Settings>(plugin: PreScorePlugin<Settings>): this {
    return this.withPlugin("preScore", plugin);
  }

  withScorePlugin<Settings>(plugin: ScorePlugin<Settings>): this {
    return this.withPlugin("score", plugin);
  }

  withPlugin(point: Point, plugin: Plugin): this {
    if (!plugin[point]) throw new Error(`plugin ${plugin.name} has no ${point} step`);
    if (!this.#plugins[point].includes(plugin)) this.#plugins[point].push(plugin);
    return this;
  }

  /** What the plugin of that name gets in `setUp`. */
  withArguments(pluginName: string, args: PluginArguments): this {
    this.#arguments.set(pluginName, args);
    return this;
  }

  pluginsAt(point: Point): readonly Plugin[] {
    return this.#plugins[point];
  }

  argumentsOf(pluginName: string): PluginArguments {
    return this.#arguments.get(pluginName) ?? {};
  }
}
