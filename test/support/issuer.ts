import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { exportJWK, generateKeyPair, SignJWT } from "jose";

export const AUDIENCE = "https://muster.example.com";

export const githubJob = (repository = "acme/app", ref = "refs/heads/main") => ({
  sub: `repo:${repository}:ref:${ref}`,
  repository,
  repository_owner: repository.split("/")[0],
  repository_id: "74",
  ref,
});

export async function newKey() {
  const { privateKey, publicKey } = await generateKeyPair("RS256");
  return { privateKey, jwk: { ...(await exportJWK(publicKey)), kid: randomUUID(), alg: "RS256" } };
}

/** An OpenID issuer on loopback, which also hands out tokens as GitHub's runner does. */
export async function startIssuer(nowMs = Date.now, tls?: { cert: string; key: string }) {
  const server = tls
    ? https.createServer({ cert: readFileSync(tls.cert), key: readFileSync(tls.key) })
    : http.createServer();
  server.on("request", async (request, response) => {
    const { pathname, searchParams } = new URL(request.url!, url);
    issuer.requests.push(pathname);
    const send = (body: unknown, status = 200) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (issuer.isDown) send({}, 502);
    else if (pathname === "/.well-known/openid-configuration") send(issuer.discovery);
    else if (pathname === "/keys") send({ keys: issuer.keys.map(({ jwk }) => jwk) });
    else if (request.headers.authorization !== "Bearer runner-secret" || !searchParams.has("api-version"))
      send({}, 401);
    else send({ value: await issuer.sign({ aud: searchParams.get("audience") }) });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const issuer = {
    url,
    /** The first one signs. */
    keys: [await newKey()],
    discovery: { issuer: url, jwks_uri: `${url}/keys` },
    isDown: false,
    requests: [] as string[],
    githubEnv: {
      ACTIONS_ID_TOKEN_REQUEST_URL: `${url}/token?api-version=2.0`,
      ACTIONS_ID_TOKEN_REQUEST_TOKEN: "runner-secret",
    },
    sign(claims: object = {}, key?: Awaited<ReturnType<typeof newKey>>): Promise<string> {
      const { privateKey, jwk } = key ?? issuer.keys[0]!;
      const nbf = Math.floor(nowMs() / 1000);
      return new SignJWT({ iss: url, aud: AUDIENCE, nbf, exp: nbf + 300, ...githubJob(), ...claims })
        .setProtectedHeader({ alg: "RS256", kid: jwk.kid })
        .sign(privateKey);
    },
    close: () => void server.close().closeAllConnections(),
  };
  return issuer;
}

export type Issuer = Awaited<ReturnType<typeof startIssuer>>;
