import { ec2InstanceType } from "../../../model/api/ec2.ts";
import { sizeFromEc2 } from "../../../scheduling/autoscalers/ec2-sizes.ts";

/** Name, vCPUs, GiB, network interfaces, addresses of each, and any GPUs with their name and MiB. Smallest first. */
const CATALOGUE = [
  ["m5.xlarge", 4, 16, 4, 15],
  ["m5.4xlarge", 16, 64, 8, 30],
  ["g5.xlarge", 4, 16, 4, 15, [1, "A10G", 24576]],
  ["g5.12xlarge", 48, 192, 15, 50, [4, "A10G", 24576]],
  ["p4d.24xlarge", 96, 1152, 15, 50, [8, "A100", 40960]],
  ["p5.48xlarge", 192, 2048, 2, 50, [8, "H100", 81920]],
] as const;

const TYPES = CATALOGUE.map(([instanceType, cpus, gib, interfaces, addresses, gpus]) => ({
  instanceType,
  processorInfo: { supportedArchitectures: { item: "x86_64" } },
  vCpuInfo: { defaultVCpus: cpus },
  memoryInfo: { sizeInMiB: gib * 1024 },
  networkInfo: { maximumNetworkInterfaces: interfaces, ipv4AddressesPerInterface: addresses },
  ...(gpus && {
    gpuInfo: {
      gpus: { item: { name: gpus[1], manufacturer: "NVIDIA", count: gpus[0], memoryInfo: { sizeInMiB: gpus[2] } } },
    },
  }),
}));

export const SIZES = TYPES.flatMap((type) => sizeFromEc2(ec2InstanceType.parse(type)) ?? []);

const toXml = (value: unknown): string =>
  typeof value === "object" && value
    ? Object.entries(value)
        .flatMap(([tag, inner]) => [inner].flat().map((each) => `<${tag}>${toXml(each)}</${tag}>`))
        .join("")
    : String(value);

/** EC2's answer to DescribeInstanceTypes. */
export const INSTANCE_TYPES_XML = toXml({ DescribeInstanceTypesResponse: { instanceTypeSet: { item: TYPES } } });
