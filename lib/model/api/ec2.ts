import * as z from "zod";

// An instance type as EC2's DescribeInstanceTypes gives it, under the names of its XML.

const count = z.coerce.number().nonnegative();

/** XML has no lists: one `item` looks like a field, and none like an empty text. */
export const itemsOf = <T extends z.ZodType>(item: T) =>
  z.preprocess((list) => (list && typeof list === "object" && "item" in list ? [list.item].flat() : []), z.array(item));

const devices = itemsOf(
  z.object({
    name: z.string(),
    manufacturer: z.string().default("AWS"),
    count,
    memoryInfo: z.object({ sizeInMiB: count }).optional(),
    coreInfo: z.object({ count }).optional(),
  }),
);

export const ec2InstanceType = z.object({
  instanceType: z.string(),
  processorInfo: z.object({ supportedArchitectures: itemsOf(z.string()) }),
  vCpuInfo: z.object({ defaultVCpus: count }),
  memoryInfo: z.object({ sizeInMiB: count }),
  gpuInfo: z.object({ gpus: devices }).optional(),
  neuronInfo: z.object({ neuronDevices: devices }).optional(),
  instanceStorageInfo: z.object({ totalSizeInGB: count, nvmeSupport: z.string().optional() }).optional(),
  networkInfo: z
    .object({
      maximumNetworkInterfaces: count,
      ipv4AddressesPerInterface: count,
      networkCards: itemsOf(z.object({ maximumNetworkInterfaces: count })).optional(),
      efaInfo: z.object({ maximumEfaInterfaces: count }).optional(),
    })
    .optional(),
});
export type Ec2InstanceType = z.infer<typeof ec2InstanceType>;

export const AWS_REGION = /^[a-z]{2}(-[a-z]+)+-\d+$/;
