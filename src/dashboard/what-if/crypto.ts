// The build puts this in the place of node:crypto, for the core's digests. A browser's own SHA-256 is asynchronous.
import { sha256 } from "@noble/hashes/sha2.js";

/** SHA-256 in base64url, which is all that the core asks for. */
export function hash(_algorithm: "sha256", text: string): string {
  const base64 = btoa(String.fromCharCode(...sha256(new TextEncoder().encode(text))));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
