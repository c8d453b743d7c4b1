const LEADING_FLAG = /^(--kubeconfig|--context|--namespace|-n)(=|$)/;

/** `--dry-run` always asks the API server. */
function respelt(word: string): string[] {
  if (/^--dry-run=(server|client|true)$/.test(word)) return ["--dry-run"];
  if (/^--dry-run=(none|false)$/.test(word)) return [];
  const [, flag, value] = /^(-[a-zA-Z])=(.*)$/s.exec(word) ?? [];
  return flag && value !== undefined ? [flag, value] : [word];
}

/**
 * Rewrites what kubectl takes and the parser does not: `-o=json`, `--dry-run=server`, and the flags that choose a
 * cluster or namespace before the command's name, where an alias puts them. A later flag still overrides those.
 */
export function withKubectlHabits(given: readonly string[]): string[] {
  const end = given.includes("--") ? given.indexOf("--") : given.length;
  const words = given.slice(0, end).flatMap(respelt);
  const leading: string[] = [];
  for (let flag = words[0]; flag && LEADING_FLAG.test(flag); flag = words[0])
    leading.push(...words.splice(0, flag.includes("=") ? 1 : 2));
  const firstFlag = words.findIndex((word) => word.startsWith("-"));
  words.splice(firstFlag < 0 ? words.length : firstFlag, 0, ...leading);
  return [...words, ...given.slice(end)];
}
