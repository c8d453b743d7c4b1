import { generate } from "selfsigned";
import { LOOPBACK } from "./loopback.ts";

const DAY_MS = 86_400_000;
const VALID_DAYS = 3650;
const NAME_TYPE = { dns: 2, ip: 7 } as const;

/** Both in PEM. The certificate is its own CA. */
export interface Certificate {
  readonly cert: string;
  readonly key: string;
}

export async function loopbackCertificate(commonName: string): Promise<Certificate> {
  const altNames = [
    { type: NAME_TYPE.ip, ip: LOOPBACK },
    { type: NAME_TYPE.dns, value: "localhost" },
  ];
  const made = await generate([{ name: "commonName", value: commonName }], {
    keyType: "ec",
    algorithm: "sha256",
    notBeforeDate: new Date(Date.now() - DAY_MS),
    notAfterDate: new Date(Date.now() + VALID_DAYS * DAY_MS),
    extensions: [
      { name: "basicConstraints", cA: true, critical: true },
      { name: "keyUsage", digitalSignature: true, keyCertSign: true, critical: true },
      { name: "subjectAltName", altNames },
    ],
  });
  return { cert: made.cert, key: made.private };
}
