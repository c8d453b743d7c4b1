/** What `#config` means unless a `berth.config.ts` is bundled in its place. Each reader states the part that it takes. */
export default {};
