import { parseXML } from "@aws-sdk/xml-builder";
import { Sha256 } from "@smithy/core/checksum";
import { SignatureV4 } from "@smithy/signature-v4";
import * as z from "zod";
import { AWS_REGION, type Ec2InstanceType, ec2InstanceType, itemsOf } from "../../../model/api/ec2.ts";
import { AwsError, type Credentials, calling } from "./calls.ts";

// EC2's own client would add about 780 kB to a function, for every cold start to parse. This is its one call.

const ALL_PAGES_MS = 20_000;

const page = z.object({
  DescribeInstanceTypesResponse: z.object({ instanceTypeSet: itemsOf(z.unknown()), nextToken: z.string().optional() }),
});

function endpointIn(region: string): URL {
  if (!AWS_REGION.test(region)) throw new AwsError("It is no region.", "InvalidRegion");
  const { AWS_ENDPOINT_URL_EC2: own, AWS_ENDPOINT_URL: any } = process.env;
  return new URL(own || any || `https://ec2.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`);
}

async function readPages(region: string, credentials: Credentials): Promise<Ec2InstanceType[]> {
  const url = endpointIn(region);
  const signer = new SignatureV4({ service: "ec2", region, credentials, sha256: Sha256 });
  const signal = AbortSignal.timeout(ALL_PAGES_MS);
  const found: Ec2InstanceType[] = [];
  for (let next: string | undefined; ; ) {
    const asked = { Action: "DescribeInstanceTypes", Version: "2016-11-15", MaxResults: "100" };
    const body = new URLSearchParams({ ...asked, ...(next && { NextToken: next }) }).toString();
    const { headers } = await signer.sign({
      method: "POST",
      protocol: url.protocol,
      hostname: url.hostname,
      path: url.pathname,
      headers: { host: url.host, "content-type": "application/x-www-form-urlencoded" },
      body,
    });
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "error" });
    const text = await response.text();
    if (!response.ok) throw new AwsError("", /<Code>([\w.]+)</.exec(text)?.[1] ?? String(response.status));
    const read = page.parse(parseXML(text)).DescribeInstanceTypesResponse;
    found.push(...read.instanceTypeSet.flatMap((each) => ec2InstanceType.safeParse(each).data ?? []));
    next = read.nextToken;
    if (!next) return found;
  }
}

export const describeInstanceTypes = (region: string, credentials: Credentials): Promise<Ec2InstanceType[]> =>
  calling(
    `list EC2's instance types in ${region}`,
    "The functions need a route to EC2, and their runtime role ec2:DescribeInstanceTypes.",
    readPages(region, credentials),
  );
