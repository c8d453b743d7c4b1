import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { JobReport } from "../../insight/report.ts";

export function go(address: string, how: "pushState" | "replaceState" = "pushState"): void {
  history[how](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function useAddress(): URL {
  const [address, setAddress] = useState(() => new URL(location.href));
  useEffect(() => {
    const onChange = () => setAddress(new URL(location.href));
    addEventListener("popstate", onChange);
    return () => removeEventListener("popstate", onChange);
  }, []);
  return address;
}

export const jobAddress = ({ namespace, workload }: JobReport): string => `/jobs/${namespace}/${workload}`;

export function jobsAddress(filters: Readonly<Record<string, string>>): string {
  const search = new URLSearchParams(Object.entries(filters).filter(([, value]) => value)).toString();
  return search ? `/jobs?${search.replaceAll("%2C", ",")}` : "/jobs";
}

interface LinkProps {
  readonly to: string;
  readonly class?: string;
  readonly title?: string;
  readonly current?: boolean;
  readonly children: ComponentChildren;
}

export function Link({ to, current, ...rest }: LinkProps) {
  function onClick(event: MouseEvent): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(to);
  }
  return <a href={to} aria-current={current ? "page" : undefined} onClick={onClick} {...rest} />;
}
