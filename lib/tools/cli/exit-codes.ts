/** The same for every command. Success is 0. */
export const EXIT_CODE = {
  failed: 1,
  wrongUsage: 2,
  /** The command did its work, and found something wrong. */
  needsAttention: 3,
} as const;
