import type { Shortage } from "../../../model/api/capacity.ts";
import type { PoolReport } from "../../../scheduling/reports/pools.ts";
import { Age, Badge, Card, Table } from "./parts.tsx";
import { amount, counted, resourceName } from "./wording.ts";

const CAUSES: Readonly<Record<Shortage["cause"], string>> = {
  StockOut: "Out of stock",
  AccountQuota: "At the account's quota",
  BrokenPool: "Failing to launch",
};

const nodesIn = (kinds: readonly Omit<PoolReport["toLaunch"][number], "pool">[]): string =>
  kinds
    .map(({ count, capacityType, instanceType }) =>
      instanceType ? `${count} ${capacityType} ${instanceType}` : counted(count, `${capacityType} node`),
    )
    .join(", ");

const Short = ({ shortage }: { readonly shortage: Shortage }) => (
  <div>
    <p>
      <Badge state={CAUSES[shortage.cause]} tone="waiting" /> {shortage.capacityType}{" "}
      {shortage.instanceTypes?.join(", ")} for <Age since={shortage.since} />
    </p>
    <p class="muted">
      Avoided until {new Date(shortage.until).toLocaleTimeString()}. {shortage.message}
    </p>
  </div>
);

const PoolRow = ({ pool }: { readonly pool: PoolReport }) => (
  <tr>
    <th scope="row">
      {pool.name} <small>{pool.cluster}</small>
    </th>
    <td>
      <Badge state={pool.state} tone={pool.state === "NotReady" ? "bad" : undefined} />
      {pool.problem && <p class="muted">{pool.problem}</p>}
    </td>
    <td>{pool.capacityTypes.join(", ")}</td>
    <td>
      {pool.limits.map(({ resource, headroom, limit }) => (
        <p key={resource}>
          {amount(resource, headroom)} of {amount(resource, limit)} {resourceName(resource)}
        </p>
      ))}
      {!pool.limits.length && <span class="muted">No limit</span>}
    </td>
    <td>
      {pool.launching.length > 0 && <p>{nodesIn(pool.launching)}</p>}
      {pool.toLaunch.length > 0 && <p class="muted">Still to launch: {nodesIn(pool.toLaunch)}</p>}
    </td>
    <td>
      {pool.shortages.map((each) => (
        <Short key={`${each.capacityType} ${each.instanceTypes}`} shortage={each} />
      ))}
    </td>
  </tr>
);

export const Pools = ({ pools }: { readonly pools: readonly PoolReport[] }) => (
  <Card title="Pools" aside={<span class="muted">What autoscalers may add</span>}>
    <Table heads={["Pool", "State", "Capacity types", "Headroom", "Launching", "Short"]}>
      {pools.map((pool) => (
        <PoolRow key={`${pool.cluster} ${pool.autoscaler} ${pool.name}`} pool={pool} />
      ))}
    </Table>
  </Card>
);
