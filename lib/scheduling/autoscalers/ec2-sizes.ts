import { type InstanceType, SIZE_PREFIXES } from "../../model/api/capacity.ts";
import type { Ec2InstanceType } from "../../model/api/ec2.ts";
import type { Labels } from "../../model/api/selector.ts";

// Karpenter chooses a size by its own estimate of what a node will offer. This makes the same one, at its defaults.

const MIB = 2 ** 20;
const MEMORY_LEFT_BY_THE_MACHINE = 0.925;
const EVICTION_THRESHOLD_MIB = 100;
/** A node's disk is set by its node class and not by its type, so no size is ruled out for it. */
export const ANY_DISK = { "ephemeral-storage": 2 ** 46 };

const ARCHITECTURES: Labels = { x86_64: "amd64", arm64: "arm64" };
const GPU_RESOURCES: Labels = { nvidia: "nvidia.com/gpu", amd: "amd.com/gpu", habana: "habana.ai/gaudi" };

const asLabel = (text: string): string => text.toLowerCase().replaceAll(" ", "-");

/** From what follows `instance-` in a label's key. */
export const inBothSpellings = (facts: Iterable<readonly [string, string | number | undefined]>): Labels =>
  Object.fromEntries(
    [...facts].flatMap(([key, value]) =>
      value === undefined ? [] : SIZE_PREFIXES.map((prefix) => [prefix + key, String(value)]),
    ),
  );

/** 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest. */
const reservedMillicores = (cpus: number): number =>
  Math.floor(([0, 60, 70, 75][cpus] ?? 80) + Math.max(0, cpus - 4) * 2.5);

function podsOn({ networkInfo }: Ec2InstanceType): number {
  if (!networkInfo) return 110;
  const { maximumNetworkInterfaces } = networkInfo.networkCards?.[0] ?? networkInfo;
  return maximumNetworkInterfaces * (networkInfo.ipv4AddressesPerInterface - 1) + 2;
}

/** Undefined for a type that runs no Kubernetes node, such as a Mac. */
export function sizeFromEc2(type: Ec2InstanceType): InstanceType | undefined {
  const { instanceType: name, vCpuInfo, memoryInfo, instanceStorageInfo: disks } = type;
  const arch = type.processorInfo.supportedArchitectures.map((each) => ARCHITECTURES[each]).find(Boolean);
  if (!arch) return undefined;
  const [gpu, neuron] = [type.gpuInfo?.gpus[0], type.neuronInfo?.neuronDevices[0]];
  const [family, size] = name.split(".");
  const [, category, generation] = /^([a-z]+)(?:-\d+tb)?(\d+)/.exec(name) ?? [];
  const facts = {
    ...{ category, generation, family, size, cpu: vCpuInfo.defaultVCpus, memory: memoryInfo.sizeInMiB },
    "local-nvme": disks?.nvmeSupport === "unsupported" ? undefined : disks?.totalSizeInGB,
    "gpu-name": gpu && asLabel(gpu.name),
    "gpu-manufacturer": gpu && asLabel(gpu.manufacturer),
    "gpu-count": gpu?.count,
    "gpu-memory": gpu?.memoryInfo?.sizeInMiB,
    "accelerator-name": neuron && asLabel(neuron.name),
    "accelerator-manufacturer": neuron && asLabel(neuron.manufacturer),
    "accelerator-count": neuron?.count,
  };
  const pods = podsOn(type);
  const memoryMib = Math.floor(memoryInfo.sizeInMiB * MEMORY_LEFT_BY_THE_MACHINE);
  const gpuResource = gpu && GPU_RESOURCES[asLabel(gpu.manufacturer)];
  const efa = type.networkInfo?.efaInfo?.maximumEfaInterfaces;
  const capacity = {
    cpu: vCpuInfo.defaultVCpus * 1000,
    memory: memoryMib * MIB,
    pods,
    ...(gpuResource && { [gpuResource]: gpu.count }),
    ...(neuron && {
      "aws.amazon.com/neuron": neuron.count,
      "aws.amazon.com/neuroncore": neuron.count * (neuron.coreInfo?.count ?? 1),
    }),
    ...(efa && { "vpc.amazonaws.com/efa": efa }),
  };
  const allocatable = {
    ...capacity,
    ...ANY_DISK,
    cpu: capacity.cpu - reservedMillicores(vCpuInfo.defaultVCpus),
    memory: Math.max(0, memoryMib - (11 * pods + 255) - EVICTION_THRESHOLD_MIB) * MIB,
    // EKS adds it to a pod that has a security group of its own. EC2 does not say how many a type has.
    "vpc.amazonaws.com/pod-eni": pods,
  };
  const labels = { ...inBothSpellings(Object.entries(facts)), "kubernetes.io/arch": arch };
  return { name, labels, capacity, allocatable };
}
