import type { TestServer } from "../support/api.ts";

/** A pool's first events, each with its id. */
export async function firstEvents({ url, token }: TestServer, pool: string, count: number) {
  const headers = { authorization: `Bearer ${token}`, "last-event-id": "0" };
  const { body } = await fetch(`${url}/v1/events?pool=${pool}`, { headers });
  let text = "";
  for await (const chunk of body!.pipeThrough(new TextDecoderStream())) {
    const blocks = (text += chunk)
      .split("\n\n")
      .slice(0, -1)
      .filter((block) => /^event: task$/m.test(block));
    if (blocks.length < count) continue;
    return blocks.slice(0, count).map((block) => ({
      id: /^id: (.*)$/m.exec(block)![1],
      ...JSON.parse(/^data: (.*)$/m.exec(block)![1]!),
    }));
  }
  throw new Error("The events ended early.");
}
